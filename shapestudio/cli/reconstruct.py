"""Approximate shapes with a model, each in its own frame."""

import argparse
from pathlib import Path

import numpy as np

from shapestudio.cli import options
from shapestudio.cli.terminal import show
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.study.cohorts import read_shapes, sources_of
from shapestudio.study.exports import write_meshes, write_reconstruction_errors
from shapestudio.study.model_files import load_model
from shapestudio.study.reconstructing import reconstruct_shapes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a file written by fit")
    parser.add_argument("shapes", type=Path, nargs="+", metavar="SHAPE", help="files or folders")
    options.add_output(parser, "DIR", "where to write <subject>.ply")
    parser.add_argument("--components", type=options.positive, metavar="L", help="(default: all of the model's)")
    parser.add_argument("--errors", type=Path, metavar="CSV", help="also write each shape's errors")
    options.add_mesh_format(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    model = load_model(args.model)
    model = model.truncated(args.components) if args.components else model
    shapes = read_shapes(args.shapes, progress=progress.part(0.0, 0.2))
    inputs = [args.model, *sources_of(shapes)]
    refuse_to_replace(inputs, filter(None, [args.errors]))
    found = reconstruct_shapes(model, shapes, progress.part(0.2, 0.9))
    surfaces = {subject: reconstruction.surface for subject, reconstruction in found.items()}
    write_meshes(args.output, surfaces, args.format, inputs, progress.part(0.9, 1.0))
    if args.errors:
        write_reconstruction_errors(args.errors, found)
    error = np.mean([reconstruction.errors.mean() for reconstruction in found.values()])
    show(
        f"{counted(len(found), 'shape')} by {model.method.label} with {counted(model.components, 'component')}, "
        f"mean error {error:.3g} mm: {args.output}"
    )
