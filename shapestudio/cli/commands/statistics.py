"""Test whether shape differs between groups or changes with numbers, and write the tables and the map."""

import argparse
from pathlib import Path
from typing import Any

from shapestudio.analysis.statistics.allometry import size_corrected
from shapestudio.analysis.statistics.question import CENTROID_SIZE
from shapestudio.analysis.statistics.results import Association
from shapestudio.analysis.statistics.sentences import extrapolation_note
from shapestudio.cli import options
from shapestudio.cli.formula_options import asks_a_question, assignment
from shapestudio.cli.question_options import add_question, questions_of, read_study
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.formats.atomic import all_or_nothing
from shapestudio.formats.exports import exporting
from shapestudio.study.export.results import structure_folders, write_meshes
from shapestudio.study.export.statistics import EXPORT_NAME, answer_folders, write_answers
from shapestudio.study.steps.statistics import answer

_PERSON = "person"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of ``shapestudio statistics``."""
    options.add_cohort(parser)
    options.add_output(parser, "DIR", "where to write the CSV tables and map.vtp")
    add_question(parser, required=False)
    add = parser.add_argument
    add("--components", type=options.positive, metavar="L", help="for classification (default: by the cohort's size)")
    add(
        "--predict",
        type=lambda text: dict(map(assignment, options.names(text))),
        action="append",
        default=[],
        metavar="A=1,B=2",
        help="write the expected shape at these values; with --time, person=NAME follows one person; can be repeated",
    )
    add("--size-corrected", type=Path, metavar="DIR", help="write the shapes corrected for size there, as a cohort")


def run(args: argparse.Namespace, progress: Progress) -> None:
    """Answer the question for each structure, write the results, and print them in words."""
    if not asks_a_question(args):
        raise ShapeStudioError("say what to test, with --compare COLUMN, --formula TERMS or --time COLUMN")
    cohorts, covariates, inputs = read_study(args, progress.part(0.0, 0.1))
    questions = questions_of(args, cohorts, covariates)
    answers = [
        answer(cohorts, covariates, question, args.method, args.components, part)
        for question, part in progress.part(0.1, 1.0).split(questions)
    ]
    corrected = [size_corrected(cohorts, covariates, each) for each in questions if args.size_corrected]
    with all_or_nothing():
        with exporting(args.output, EXPORT_NAME, inputs):
            write_answers(args.output, answers, inputs)
            for folder, found in zip(answer_folders(args.output, answers), answers, strict=True):
                _write_plots(folder, found.association)
                _write_predictions(folder, found.association, args.predict, inputs)
        if corrected:
            _write_cohorts(args.size_corrected, corrected, inputs)
    for found in answers:
        show("\n".join(found.sentences))


def _write_cohorts(folder: Path, cohorts: list[Cohort], inputs: list[Path]) -> None:
    with exporting(folder, "size-corrected shapes", inputs):
        places = structure_folders(folder, [cohort.structure for cohort in cohorts])
        for cohort, place in zip(cohorts, places.values(), strict=True):
            write_meshes(place, {subject: cohort.surface(subject) for subject in cohort.subjects}, inputs=inputs)


def _write_plots(folder: Path, found: Association) -> None:
    """Those of allometry and growth; the report draws all the others."""
    plotted = (CENTROID_SIZE, found.growth.time) if found.growth else (CENTROID_SIZE,)
    charts: dict[str, Any] = {}
    for term in found.terms:
        if term.scores is not None and term.variables[0] in plotted:
            from shapestudio.figures.canvas import save_chart
            from shapestudio.figures.charts.statistics import trend_chart

            chart = trend_chart(found, term.name)
            if charts.setdefault(chart.name, chart) is chart:
                save_chart(folder / f"{chart.name}.png", chart)


def _write_predictions(folder: Path, found: Association, settings: list[dict[str, str]], inputs: list[Path]) -> None:
    """Shapes go to files named after their values, and a single measurement is printed."""
    shapes = {}
    for setting in settings:
        name, values = ", ".join(map("=".join, setting.items())), dict(setting)
        person = "" if _PERSON in found.variables else values.pop(_PERSON, "")
        if note := extrapolation_note(found, found.setting(values)):
            say(note)
        if found.is_shape:
            shapes[name] = found.predicted_shape(person, **values)
        elif found.has_map:
            raise ShapeStudioError(f"--predict gives a shape or one measurement, not the {found.response}")
        else:
            show(f"The expected {found.response} at {name} is {found.predict(person, **values):.6g}.")
    write_meshes(folder / "predicted", shapes, inputs=inputs)
