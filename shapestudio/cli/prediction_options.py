"""The options and the output that ``predict`` and ``segment`` share."""

import argparse
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.cli import options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import FileError

if TYPE_CHECKING:
    from shapestudio.fitting.inversion import Prediction


def add_shared(parser: argparse.ArgumentParser) -> None:
    # Otherwise argparse takes the point in `--toward -12.5,40,7` for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    options.add_output(parser, "DIR", "where to write each structure, and uncertainty.csv")
    parser.add_argument(
        "--toward", type=point, metavar="X,Y,Z", help="near the middle of the first hidden structure, in LPS mm"
    )
    parser.add_argument(
        "--baseline", type=Path, metavar="DIR", help="also write the hidden mean shapes, in the same pose"
    )
    parser.add_argument(
        "--refine",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="after the model's fit, move the structures on toward the data (default: yes)",
    )
    options.add_mesh_format(parser)


def point(text: str) -> tuple[float, ...]:
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        values = ()
    if len(values) != 3 or not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a point such as -12.5,40,7")
    return values


def write_baseline(args: argparse.Namespace, prediction: "Prediction", inputs: list[Path]) -> None:
    from shapestudio.formats.exports import exporting
    from shapestudio.study.export.results import write_meshes

    if args.baseline:
        if args.baseline.resolve() == args.output.resolve():
            raise FileError(args.baseline, "will hold the prediction; choose another folder for the baseline")
        with exporting(args.baseline, "baseline", inputs):
            write_meshes(args.baseline, prediction.baseline, args.format, inputs)


def summarise(args: argparse.Namespace, prediction: "Prediction") -> None:
    observed, *hidden = prediction.surfaces
    if args.toward and hidden and not (prediction.used_toward or prediction.labels):
        from shapestudio.analysis.evaluation.coupled import unused_click_note

        say(unused_click_note(observed, hidden[0]))
    clicked = f", with the click in {hidden[0]}" if prediction.used_toward else ""
    spreads = ", ".join(f"{name} {values.mean():.1f} mm" for name, values in prediction.uncertainty.items())
    show(f"Mean uncertainty{clicked}: {spreads}: {args.output}")
