"""Find thickness, curvature or other values at every point, and test where they differ."""

import argparse
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from shapestudio.analysis.measurement.surface_values import SurfaceValues
from shapestudio.cli import options
from shapestudio.cli.formula_options import asks_a_question
from shapestudio.cli.question_options import add_question, questions_of, read_study
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import left_out_sentences
from shapestudio.formats.exports import exporting
from shapestudio.study.export.measurements import SURFACE_EXPORT, write_surface_values
from shapestudio.study.export.statistics import write_answers
from shapestudio.study.loading.cohorts import one_cohort
from shapestudio.study.steps.statistics import answer
from shapestudio.study.steps.surface_values import Quantity, surface_values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of ``shapestudio surface``."""
    options.add_cohort(parser)
    options.add_output(parser, "DIR", "where to write mean.vtp, means.csv, subjects/ and statistics/")
    add = parser.add_argument_group("values", "give one or more").add_argument
    add("--on", metavar="STRUCTURE", help="whose surface carries the values, if there are several structures")
    add("--thickness", nargs="?", const="", metavar="OUTER", help="to an outer structure; or across the structure")
    add("--gap", action="append", default=[], metavar="NEIGHBOUR", help="the distance to it, negative inside it")
    add("--curvature", nargs="?", const="mean", choices=("mean", "gaussian"), help="(default: mean)")
    add("--displacement", type=_two_phases, metavar="A,B", help="from one phase to another")
    add("--outward-displacement", type=_two_phases, metavar="A,B", help="only its part along the surface's normal")
    add("--images", type=Path, metavar="DIR", help="grey values, from an image named after each subject")
    add("--depth", type=float, default=0.0, metavar="MM", help="average grey values this far inward (default: 0)")
    add("--array", action="append", default=[], metavar="NAME", help="a point array of the meshes")
    add("--meshes", type=Path, metavar="DIR", help="the original meshes that hold it (default: the cohort's own)")
    add_question(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    """Write the values, and with a question also each one's test."""
    if args.together or args.response:
        raise ShapeStudioError(f"--{'together' if args.together else 'response'} does not apply to surface values")
    cohorts, covariates, inputs = read_study(args, progress.part(0.0, 0.2))
    cohort = _carrier(args, cohorts)
    quantities = list(_quantities(args, cohort.structure))
    if not quantities:
        raise ShapeStudioError(
            "say what to find, with --thickness, --gap, --curvature, --displacement, --images or --array"
        )
    found = [
        surface_values(cohorts, quantity, {}, part, read_options(args))
        for quantity, part in progress.part(0.2, 0.6).split(quantities)
    ]
    questions = questions_of(args, {cohort.structure: cohort}, covariates) if asks_a_question(args) else ()
    asked = [(each, replace(question, response="")) for each in found for question in questions]
    answers = [
        answer(each.response(cohort), covariates, question, progress=part)
        for (each, question), part in progress.part(0.6, 0.9).split(asked)
    ]
    with exporting(args.output, SURFACE_EXPORT, inputs):
        write_surface_values(args.output, cohort, found, inputs, progress.part(0.9, 1.0))
        if answers:
            write_answers(args.output / "statistics", answers, inputs)
    for each in found:
        _say(each)
    for each_answer in answers:
        show("\n".join(each_answer.sentences))


def _carrier(args: argparse.Namespace, cohorts: Mapping[str, Cohort]) -> Cohort:
    """The structure that ``--on`` names, or the only one that is not a neighbour or an outer surface."""
    rest = [name for name in cohorts if name not in (args.thickness, *args.gap)]
    if args.on is None and len(rest) > 1:
        raise ShapeStudioError(f"there are several structures; add --on with one of {', '.join(rest)}")
    return one_cohort(cohorts, args.on or next(iter(rest), None))


def _quantities(args: argparse.Namespace, structure: str) -> Iterator[Quantity]:
    if args.thickness is not None:
        yield Quantity("wall thickness" if args.thickness else "thickness", structure, args.thickness)
    yield from (Quantity("gap", structure, neighbour) for neighbour in dict.fromkeys(args.gap))
    if args.curvature:
        yield Quantity("mean curvature" if args.curvature == "mean" else "Gaussian curvature", structure)
    for kind, phases in (("displacement", args.displacement), ("outward displacement", args.outward_displacement)):
        if phases:
            yield Quantity(kind, structure, phases=phases)
    if args.images:
        yield Quantity("grey value", structure, paths=(args.images,), depth=args.depth)
    meshes = (args.meshes or args.cohort,)
    yield from (Quantity("point array", structure, name, paths=meshes) for name in dict.fromkeys(args.array))


def _two_phases(text: str) -> tuple[str, ...]:
    if len(phases := options.names(text)) != 2:
        raise argparse.ArgumentTypeError(f"'{text}' is not two phases, such as ED,ES")
    return tuple(phases)


def _say(found: SurfaceValues) -> None:
    for note in (*found.notes, *left_out_sentences(found.left_out)):
        say(note)
    show(found.summary)
