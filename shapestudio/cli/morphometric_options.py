"""The options that ``asymmetry`` and ``cluster`` share."""

import argparse
from pathlib import Path

from shapestudio.cli import options
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.procrustes import ALIGNMENTS


def add_shared(parser: argparse.ArgumentParser) -> None:
    """The cohort, the output, and how the shapes are aligned, drawn and written."""
    options.add_cohort(parser)
    options.add_output(parser, "DIR", "where to write the tables, shapes and pictures")
    add = parser.add_argument
    add("--structure", type=options.names, action="extend", metavar="A,B", help="only these structures")
    add("--align", choices=ALIGNMENTS, default="rigid", help="Procrustes alignment (default: rigid)")
    add("--seed", type=int, default=0, metavar="N", help="for the random draws (default: 0)")
    add("--links", type=Path, metavar="CSV", help="pairs of landmarks to join by lines in the pictures")
    add("--no-pictures", action="store_true", help="write only the tables and shapes, which is quicker")
    options.add_mesh_format(parser)


def chosen_cohorts(args: argparse.Namespace, progress: Progress) -> tuple[dict[str, Cohort], list[Path]]:
    """The cohorts that the options of ``add_shared`` ask for, and every file that was read."""
    from shapestudio.analysis.morphometrics.links import with_links
    from shapestudio.study.loading.cohorts import one_cohort
    from shapestudio.study.loading.point_pairs import read_pairs

    cohorts, inputs = options.cohorts_of(args, progress)
    cohorts = {name: one_cohort(cohorts, name) for name in args.structure or cohorts}
    if not args.links:
        return cohorts, inputs
    return {name: with_links(each, read_pairs(args.links, each)) for name, each in cohorts.items()}, [
        *inputs,
        args.links,
    ]
