"""Options of the commands that put raw shapes in correspondence."""

import argparse

from shapestudio.cli import options
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import DEFAULT_POINTS
from shapestudio.study.loading.labels import named_labels


def add_points_and_structures(parser: argparse.ArgumentParser) -> None:
    """``args.structure`` is for ``chosen_structures``."""
    usual = f"(default: {DEFAULT_POINTS}, or more for an intricate shape)"
    parser.add_argument("--points", type=options.positive, metavar="N", help=usual)
    parser.add_argument(
        "--structure",
        action="append",
        default=[],
        type=_structure,
        metavar="NAME=LABELS",
        help="3, 2+3, a segment's name, 1:left, 1:right or 1:largest",
    )


def _structure(text: str) -> tuple[str, str]:
    try:
        return named_labels(text)
    except ShapeStudioError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
