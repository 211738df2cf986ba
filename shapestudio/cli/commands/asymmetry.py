"""Measure how the left differs from the right: within one object, or between two."""

import argparse
from pathlib import Path

from shapestudio.analysis.morphometrics.asymmetry import Asymmetry, measure_asymmetry
from shapestudio.analysis.morphometrics.pairing import NoTwoSidesError
from shapestudio.analysis.morphometrics.sides import comparisons
from shapestudio.analysis.statistics.question import DEFAULT_PERMUTATIONS
from shapestudio.cli import options
from shapestudio.cli.morphometric_options import add_shared, chosen_cohorts
from shapestudio.cli.people_options import say_new
from shapestudio.cli.prediction_options import point
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.formats.exports import exporting
from shapestudio.formats.tables.covariates import read_covariates
from shapestudio.study.export.morphometrics import ASYMMETRY_EXPORT, write_asymmetry
from shapestudio.study.export.results import structure_folders
from shapestudio.study.loading.cohorts import one_cohort
from shapestudio.study.loading.point_pairs import read_pairs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of ``shapestudio asymmetry``."""
    add_shared(parser)
    add = parser.add_argument
    add("--pairs", type=Path, metavar="CSV", help="the landmarks that mirror each other (default: found)")
    add("--across", type=point, default=(), metavar="X,Y,Z", help="the direction from side to side (default: found)")
    add("--sides", type=options.names, metavar="LEFT,RIGHT", help="two structures (default: paired by their names)")
    add("--covariates", type=Path, metavar="TABLE", help="gives each shape's individual and side, if its name does not")
    add("--individual", default="", metavar="COLUMN", help="the table's column of individuals (default: individual)")
    add("--side", default="", metavar="COLUMN", help="the table's column of sides (default: side)")
    add(
        "--permutations",
        type=options.positive,
        default=DEFAULT_PERMUTATIONS,
        metavar="N",
        help="(default: %(default)s)",
    )


def run(args: argparse.Namespace, progress: Progress) -> None:
    """Compare the sides of each structure or pair of structures, write the results, and print them in words."""
    cohorts, inputs = chosen_cohorts(args, progress.part(0.0, 0.1))
    inputs += filter(None, [args.pairs, args.covariates])
    results, refusals = [], []
    for sides, part in progress.part(0.1, 0.8).split(_comparisons(cohorts, args.sides)):
        try:
            results.append(_measure(args, sides, part))
        except NoTwoSidesError as error:
            refusals.append((sides[0].structure, error))
    if refusals and (args.structure or not results):
        raise refusals[0][1]
    for structure, _ in refusals:
        say(f"{structure} is left out: it is not its own mirror image, and no structure is named as its other side.")
    write_asymmetry(args.output, results, args.format, inputs)
    folders = structure_folders(args.output, [found.structure for found in results])
    for found, part in progress.part(0.8, 1.0).split(results):
        if not args.no_pictures:
            with exporting(args.output, ASYMMETRY_EXPORT, inputs):
                _write_pictures(folders[found.structure], found, part)
        say_new(found.remarks, cohorts.values())
        show("\n".join(found.sentences))


def _comparisons(cohorts: dict[str, Cohort], sides: list[str] | None) -> list[list[Cohort]]:
    """A left and a right cohort, or one alone."""
    if sides is not None:
        if len(sides) != 2 or sides[0] == sides[1]:
            raise ShapeStudioError("--sides needs two structures, as LEFT,RIGHT")
        return [[one_cohort(cohorts, name) for name in sides]]
    return [[cohorts[name] for name in names] for names in comparisons(cohorts)]


def _measure(args: argparse.Namespace, sides: list[Cohort], progress: Progress) -> Asymmetry:
    subjects = {each.id: each for cohort in sides for each in cohort.identities}
    return measure_asymmetry(
        *sides,
        pairs=read_pairs(args.pairs, sides[0]) if args.pairs else (),
        across=args.across,
        covariates=args.covariates and read_covariates(args.covariates, subjects.values(), read_options(args)),
        individual=args.individual,
        side=args.side,
        align=args.align,
        permutations=args.permutations,
        seed=args.seed,
        progress=progress,
    )


def _write_pictures(folder: Path, found: Asymmetry, progress: Progress) -> None:
    from shapestudio.figures.canvas import PAGE_STYLE, save_chart
    from shapestudio.figures.charts.morphometrics import asymmetry_chart
    from shapestudio.figures.report.morphometrics import asymmetry_picture

    save_chart(folder / "subjects.png", asymmetry_chart(found))
    save_chart(folder / "directional.png", asymmetry_picture(found, "directional", progress.part(0, 0.5)), PAGE_STYLE)
    save_chart(folder / "fluctuating.png", asymmetry_picture(found, "fluctuating", progress.part(0.5, 1)), PAGE_STYLE)
