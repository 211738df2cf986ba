"""A whole study as one HTML page that needs no other file, no network and no script."""

from collections.abc import Iterable
from importlib import resources
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from shapestudio.core.covariates import Column
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import head_count
from shapestudio.core.words import listed
from shapestudio.figures.report.blocks import Chapter
from shapestudio.figures.report.cohort import cohort_chapter, quality_rows
from shapestudio.figures.report.methods import methods_chapter
from shapestudio.figures.report.models import comparison_section, model_section
from shapestudio.figures.report.statistics import answer_section
from shapestudio.formats.atomic import refuse_to_replace, write_bytes
from shapestudio.study.steps.report import Report, report_answers, report_structures


def write_report(path: str | Path, report: Report, inputs: Iterable[Path] = (), progress: Progress = SILENT) -> None:
    refuse_to_replace(inputs, [path])
    write_bytes(path, report_html(report, progress).encode(errors="replace"))


def report_html(report: Report, progress: Progress = SILENT) -> str:
    # The questions come first, so that a misspelt column is refused before the long steps.
    answers = report_answers(report, progress.part(0.0, 0.2))
    structures = report_structures(report, progress.part(0.2, 0.7))
    names = dict.fromkeys(subject for cohort in report.cohorts.values() for subject in cohort.subjects)
    everyone = {subject: row for row, subject in enumerate(names)}
    table = report.covariates.join(everyone) if report.covariates else None

    def colouring(cohort: Cohort) -> Column | None:
        if not (table and report.questions):
            return None
        return table.column(report.questions[0].variable).take([everyone[name] for name in cohort.subjects])

    models = progress.part(0.7, 0.8).split(structures)
    registered = any(row.get("surface_mean") not in (None, "") for row in quality_rows(report, structures))
    chapters = [
        cohort_chapter(report, structures, table),
        Chapter("Shape models", [model_section(found, colouring(found.cohort), part) for found, part in models]),
        Chapter("Method comparison", [comparison_section(found) for found in structures]),
        Chapter("Statistics", [answer_section(*each) for each in progress.part(0.8, 1.0).split(answers)]),
        methods_chapter(structures, answers, registered),
    ]
    included = {subject for found in structures for subject in found.cohort.subjects}
    files = resources.files("shapestudio_resources")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string((files / "report.html").read_text("utf-8")).render(
        title=report.title,
        subtitle=f"{head_count(list(included))} · {listed(report.cohorts, most=8)}",
        version=version("shapestudio"),
        style=(files / "report.css").read_text("utf-8"),
        chapters=[chapter for chapter in chapters if chapter.sections],
    )
