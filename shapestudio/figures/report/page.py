"""A whole study as one HTML page that needs no other file, no network and no script."""

from collections.abc import Iterable, Sequence
from importlib import resources
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from shapestudio.core.covariates import Column
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import head_count
from shapestudio.core.words import listed
from shapestudio.figures.report.blocks import Chapter, Section, with_references
from shapestudio.figures.report.cohort import cohort_chapter, quality_rows
from shapestudio.figures.report.methods import methods_paragraphs
from shapestudio.figures.report.models import comparison_section, model_section
from shapestudio.figures.report.phases import phase_chapters
from shapestudio.figures.report.results import joined_chapters, result_chapters
from shapestudio.figures.report.statistics import answer_section
from shapestudio.figures.report.statistics_methods import statistics_methods
from shapestudio.formats.atomic import refuse_to_replace, write_bytes
from shapestudio.study.steps.report import (
    COMPARISON,
    METHODS,
    MODELS,
    PHASES,
    STATISTICS,
    Report,
    report_answers,
    report_structures,
)


def write_report(path: str | Path, report: Report, inputs: Iterable[Path] = (), progress: Progress = SILENT) -> None:
    """Write a study as one HTML page that needs no other file.

    Parameters
    ----------
    path : str or Path
    report : Report
    inputs : iterable of Path
        Files that must not be replaced.
    progress : Progress
    """
    refuse_to_replace(inputs, [path])
    write_bytes(path, report_html(report, progress).encode(errors="replace"))


def report_html(report: Report, progress: Progress = SILENT) -> str:
    """The page that ``write_report`` writes."""
    # The questions come first, so that a misspelt column is refused before the long steps.
    answers = report_answers(report, progress.part(0.0, 0.2))
    structures = report_structures(report, progress.part(0.2, 0.7))
    identities = {each.id: each for cohort in report.cohorts.values() for each in cohort.identities}
    everyone = {subject: row for row, subject in enumerate(identities)}
    table = report.covariates.join(identities.values()) if report.covariates else None

    def colouring(cohort: Cohort) -> Column | None:
        names = [name for each in answers[:1] for term in each.association.terms for name in term.variables]
        known = [column for name in names for column in (table.columns if table else ()) if column.name == name]
        return known[0].take([everyone[name] for name in cohort.subjects]) if known else None

    models = progress.part(0.7, 0.8).split(structures if report.holds(MODELS) else [])
    registered = any(row.get("surface_mean") not in (None, "") for row in quality_rows(report, structures))
    chapters = [
        *([cohort_chapter(report, structures, table)] if structures else []),
        Chapter(MODELS, [model_section(found, colouring(found.cohort), part) for found, part in models]),
        Chapter(COMPARISON, [comparison_section(found) for found in structures]),
        Chapter(STATISTICS, [answer_section(*each) for each in progress.part(0.8, 0.9).split(answers)]),
        Chapter(METHODS, [Section("", [*methods_paragraphs(structures, registered), *statistics_methods(answers)])]),
    ]
    results = [result for result in report.results if not result.kind.section or report.holds(result.kind.section)]
    unwanted = {chapter.title for chapter in chapters if not report.holds(chapter.title)}
    phases = report.phases if report.holds(PHASES) else ()
    chapters += phase_chapters(phases, report.settings.alignment, progress.quiet())
    chapters = joined_chapters([*chapters, *result_chapters(results, progress.part(0.9, 1.0))])
    chapters = [chapter for chapter in chapters if chapter.title not in unwanted]
    included = {each.id: each for found in structures for each in found.cohort.identities}
    subtitle = f"{head_count(list(included.values()))} · {listed(report.cohorts, most=8)}" if included else ""
    return page_html(report.title, subtitle, chapters)


def page_html(title: str, subtitle: str, chapters: Sequence[Chapter]) -> str:
    """A page of these chapters, with their figures, tables and references numbered."""
    files = resources.files("shapestudio_resources")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string((files / "report.html").read_text("utf-8")).render(
        title=title,
        subtitle=subtitle,
        version=version("shapestudio"),
        style=(files / "report.css").read_text("utf-8"),
        chapters=with_references([chapter for chapter in chapters if chapter.sections]),
    )
