"""The chapters that a study's results add to its report, each through the ``report`` that its kind declares."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pkgutil import resolve_name
from typing import Any

from shapestudio.core.progress import Progress
from shapestudio.figures.report.blocks import Chapter, Section
from shapestudio.study.results.kind import CurrentResult
from shapestudio.study.steps.report import METHODS


def result_chapters(results: Sequence[CurrentResult[Any, Any]], progress: Progress) -> Iterator[Chapter]:
    """The chapters of these results, of which those of one kind stand together."""
    by_kind = [(kind, list(own)) for kind, own in groupby(results, lambda result: result.kind) if kind.report]
    for (kind, own), part in progress.split(by_kind):
        yield from resolve_name(kind.report)(own, part)


def joined_chapters(chapters: Iterable[Chapter]) -> list[Chapter]:
    """One chapter for each title. That on methods comes last, and says no paragraph twice."""
    sections: dict[str, list[Section]] = {}
    for chapter in chapters:
        sections.setdefault(chapter.title, []).extend(chapter.sections)
    blocks = [block for section in sections.pop(METHODS, ()) for block in section.blocks]
    once = [block for index, block in enumerate(blocks) if block not in blocks[:index]]
    return [*(Chapter(*each) for each in sections.items()), Chapter(METHODS, [Section("", once)])]
