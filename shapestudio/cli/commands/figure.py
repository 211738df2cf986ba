"""Draw a model's modes as a figure for a journal, or as an animation."""

import argparse
from pathlib import Path

from shapestudio.cli import options
from shapestudio.cli.terminal import show
from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import format_of
from shapestudio.core.progress import Progress
from shapestudio.figures.canvas import CHART_FORMATS, DEFAULT_STYLE, FigureStyle, save_chart
from shapestudio.figures.rendering.animation import ANIMATION_STYLE, save_animation
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.scenes.model import DEFAULT_MODES, mode_scene
from shapestudio.figures.scenes.scene import VIEWS
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.pictures import ANIMATION_FORMATS
from shapestudio.models.coupled.shared_modes import shared_modes
from shapestudio.study.storage.models import load_coupled_model, open_model

_MAX_DEVIATIONS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a shape model or a coupled model")
    options.add_output(parser, "FILE", "*.png, *.svg or *.pdf; or *.mp4 or *.gif for an animation")
    parser.add_argument("--modes", type=options.counts, metavar="1,2,3", help=f"(default: the first {DEFAULT_MODES})")
    parser.add_argument(
        "--sd", type=_deviations, default=2.0, metavar="X", help="how far to go either way (default: 2)"
    )
    parser.add_argument(
        "--views",
        type=options.names,
        metavar="A,B",
        help=f"from {', '.join(VIEWS).lower()} (default: the one that shows most of the shape)",
    )
    parser.add_argument(
        "--display",
        choices=("colour", "plain", "arrows"),
        help="(default: colour, for inward and outward; arrows for landmarks; plain for several structures)",
    )
    parser.add_argument("--see-through", action="store_true", help="make every surface see-through")
    parser.add_argument("--width", type=float, metavar="MM", help="on the page (default: 178)")
    parser.add_argument(
        "--dpi", type=int, metavar="N", help=f"(default: {DEFAULT_STYLE.dpi}; for an animation {ANIMATION_STYLE.dpi})"
    )
    parser.add_argument("--transparent", action="store_true", help="a clear background in place of white")


def run(args: argparse.Namespace, progress: Progress) -> None:
    kind = args.output.suffix[1:].lower()
    if kind not in (kinds := [*CHART_FORMATS, *ANIMATION_FORMATS]):
        raise FileError(args.output, f"is not a figure format ({', '.join(kinds)})")
    refuse_to_replace([args.model], [args.output])
    usual = DEFAULT_STYLE if kind in CHART_FORMATS else ANIMATION_STYLE
    style = FigureStyle(args.width, usual.dpi if args.dpi is None else args.dpi, args.transparent)
    coupled = format_of(args.model, "coupled model")
    model = shared_modes(load_coupled_model(args.model)) if coupled else open_model(args.model)
    modes = args.modes and [mode - 1 for mode in args.modes]
    views = [view.capitalize() for view in args.views or [widest_view(model.mean)]]
    if kind in CHART_FORMATS:
        scene = mode_scene(model, modes, args.display, args.sd, args.see_through, shares=not coupled)
        save_chart(args.output, scene_chart(scene, views, progress, style), style)
    else:
        save_animation(args.output, model, modes, views, args.display, args.sd, args.see_through, style, progress)
    show(f"Wrote {args.output}")


def _deviations(text: str) -> float:
    if not 0 < float(text) <= _MAX_DEVIATIONS:
        raise argparse.ArgumentTypeError(f"'{text}' is not above 0 and at most {_MAX_DEVIATIONS}")
    return float(text)
