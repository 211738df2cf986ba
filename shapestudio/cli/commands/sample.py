"""Make a virtual cohort: synthetic shapes drawn from a model."""

import argparse
from pathlib import Path

from shapestudio.cli import options
from shapestudio.cli.given_options import add_given, given_values
from shapestudio.cli.terminal import show
from shapestudio.core.progress import Progress
from shapestudio.formats.meshes.files import MESH_FORMATS
from shapestudio.models.virtual.cohort import DEFAULT_LIMIT, virtual_cohort
from shapestudio.study.export.scores import format_for, write_virtual_cohort
from shapestudio.study.storage.models import open_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file written by fit, or a Statismo model")
    add("-n", "--count", type=options.positive, required=True, metavar="COUNT", help="how many shapes")
    options.add_output(parser, "DIR", "where to write the meshes and coefficients.csv")
    add("--points", type=options.positive, metavar="N", help="on each surface (default: the model's own)")
    add("--seed", type=int, default=0, metavar="N", help="the same seed gives the same shapes (default: 0)")
    add("--limit", type=float, default=DEFAULT_LIMIT, metavar="SD", help="for every mode (default: %(default)g)")
    add_given(parser, "a covariate or a measurement of the model, such as head_diameter=48")
    add("--components", type=options.positive, metavar="L", help="(default: all of the model's)")
    add("--tetrahedra", action="store_true", help="fill the shapes, all with one connectivity; needs pytetwild")
    add("--allow-intersections", action="store_true", help="leave every shape as it was drawn")
    add("--format", type=str.lower, choices=MESH_FORMATS, help="(default: ply; tetrahedra: vtu)")


def run(args: argparse.Namespace, progress: Progress) -> None:
    mesh_format, model = format_for(args.tetrahedra, args.format), open_model(args.model)
    cohort = virtual_cohort(
        model.truncated(args.components) if args.components else model,
        args.count,
        args.seed,
        args.limit,
        given_values(args),
        args.points,
        args.tetrahedra,
        args.allow_intersections,
        progress.part(0.0, 0.7),
    )
    write_virtual_cohort(args.output, cohort, mesh_format, [args.model], progress.part(0.7, 1.0))
    show(" ".join([cohort.summary, *cohort.notes, f"Written to {args.output}"]))
