"""The chapters that a study's results add to its report, each through the ``report`` that its kind declares."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pkgutil import resolve_name
from typing import Any

from shapestudio.analysis.evaluation.coupled import CoupledEvaluation
from shapestudio.analysis.evaluation.coupled_significance import coupled_verdict
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.words import listed
from shapestudio.figures.charts.coupled import coupled_chart
from shapestudio.figures.report.blocks import Block, Chapter, Paragraph, Section, picture
from shapestudio.study.results.kind import CurrentResult


def with_result_chapters(
    chapters: Sequence[Chapter], results: Sequence[CurrentResult[Any, Any]], progress: Progress = SILENT
) -> list[Chapter]:
    """Add the results' chapters to a report's own.

    Parameters
    ----------
    chapters : sequence of Chapter
        The last one, on methods, stays last.
    results : sequence of CurrentResult
        Those of one kind stand together.
    progress : Progress

    Returns
    -------
    list of Chapter
        Chapters with one title are joined.
    """
    by_kind = [(kind, list(own)) for kind, own in groupby(results, lambda result: result.kind) if kind.report]
    sections = {chapter.title: list(chapter.sections) for chapter in chapters}
    for (kind, own), part in progress.split(by_kind):
        for chapter in resolve_name(kind.report)(own, part):
            sections.setdefault(chapter.title, []).extend(chapter.sections)
    titles = sorted(sections, key=lambda title: title == chapters[-1].title)
    return [Chapter(title, sections[title]) for title in titles]


def coupled_chapters(results: Sequence[CurrentResult[bool, CoupledEvaluation]], _: Progress) -> Iterator[Chapter]:
    """The comparison of the coupled methods."""
    for found in (result.value for result in results):
        blocks: list[Block] = [Paragraph(coupled_verdict(found, name), "finding") for name in found.hidden]
        blocks.append(picture("Errors of the predictions for held-out subjects.", coupled_chart(found)))
        blocks += [Paragraph(note, "note") for note in found.notes]
        yield Chapter("Coupled models", [Section(f"{listed(found.hidden)} from {found.observed}", blocks)])
