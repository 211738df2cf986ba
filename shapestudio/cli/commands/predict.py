"""Predict hidden structures from a mesh, label map or silhouette of the observed one."""

import argparse
from pathlib import Path

from shapestudio.cli.prediction_options import add_shared, summarise, write_baseline
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a file written by couple")
    parser.add_argument(
        "input",
        type=Path,
        metavar="INPUT",
        help="the observed structure: a mesh, a label map, or a silhouette for a flat one",
    )
    add_shared(parser)
    parser.add_argument("--label", metavar="LABELS", help="3, 2+3, 1:left or a segment's name, if there are several")
    parser.add_argument("--pixel-size", type=float, metavar="MM", help="the scale of a silhouette in a PNG or the like")


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.fitting.surface.predict import predict
    from shapestudio.study.steps.prediction import read_observed, write_prediction
    from shapestudio.study.storage.models import load_coupled_model

    model = load_coupled_model(args.model)
    surface = read_observed(model, args.input, args.label, args.pixel_size, progress.part(0.0, 0.5))
    try:
        prediction = predict(model, surface, args.toward, args.refine, progress.part(0.5, 1.0))
    except ShapeStudioError as error:
        raise FileError(args.input, str(error)) from None
    write_baseline(args, prediction, [args.model, args.input])
    write_prediction(args.output, prediction, args.format, [args.model, args.input])
    summarise(args, prediction)
