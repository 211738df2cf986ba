"""Approximate shapes with a model, or complete fragments, each in its own frame."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shapestudio.cli import options
from shapestudio.cli.read_options import add_read_options, read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.shapes import Shape


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a file written by fit")
    parser.add_argument("shapes", type=Path, nargs="+", metavar="SHAPE", help="meshes or label maps; files or folders")
    options.add_output(parser, "DIR", "where to write <subject>.ply")
    parser.add_argument("--components", type=options.positive, metavar="L", help="(default: all of the model's)")
    parser.add_argument("--label", metavar="LABELS", help="the structure in label maps: 3, 2+3, a name or 1:left")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--errors", type=Path, metavar="CSV", help="also write each shape's errors")
    kind.add_argument(
        "--partial",
        action="store_true",
        help="complete fragments, cut-off organs or landmarks, and write <subject>_uncertainty.csv too",
    )
    parser.add_argument(
        "--samples", type=options.positive, default=0, metavar="N", help="with --partial, also write N alternatives"
    )
    options.add_mesh_format(parser)
    add_read_options(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.study.loading.cohorts import sources_of
    from shapestudio.study.loading.inputs import load_shapes
    from shapestudio.study.storage.models import open_model

    if args.samples and not args.partial:
        raise ShapeStudioError("--samples draws alternative completions, so it needs --partial")
    model = open_model(args.model)
    model = model.truncated(args.components) if args.components else model
    loaded = load_shapes(
        args.shapes, {model.structure: args.label} if args.label else None, progress.part(0.0, 0.2), read_options(args)
    )
    loaded.require_shapes()
    inputs = [args.model, *sources_of(loaded.shapes)]
    (_complete if args.partial else _reconstruct)(args, model, loaded.shapes, inputs, progress.part(0.2, 1.0))
    given = {shape.subject for shape in loaded.shapes}
    for item in loaded.left_out:
        if item.subject not in given:
            say(str(item))


def _reconstruct(
    args: argparse.Namespace, model: ShapeModel, shapes: Sequence[Shape], inputs: list[Path], progress: Progress
) -> None:
    from shapestudio.study.export.results import write_reconstruction_errors, write_reconstructions
    from shapestudio.study.steps.reconstruction import reconstruct_shapes

    refuse_to_replace(inputs, filter(None, [args.errors]))
    found = reconstruct_shapes(model, shapes, progress.part(0.0, 0.9))
    write_reconstructions(args.output, found, args.format, inputs, progress.part(0.9, 1.0))
    if args.errors:
        write_reconstruction_errors(args.errors, found)
    error = np.mean([reconstruction.errors.mean() for reconstruction in found.values()])
    show(
        f"{counted(len(found), 'shape')} by {model.method.label} with {counted(model.components, 'component')}, "
        f"mean error {error:.3g} mm: {args.output}"
    )


def _complete(
    args: argparse.Namespace, model: ShapeModel, shapes: Sequence[Shape], inputs: list[Path], progress: Progress
) -> None:
    from shapestudio.study.steps.completion import complete_shapes, summary, write_completions

    found = complete_shapes(model, shapes, args.samples, progress=progress.part(0.0, 0.9))
    write_completions(args.output, found, args.format, inputs, progress.part(0.9, 1.0))
    for subject, completion in found.items():
        show(f"{subject}: {summary(completion)}")
    show(f"{counted(len(found), 'shape')} completed: {args.output}")
