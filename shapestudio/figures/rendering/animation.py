"""A model's modes in motion, painted in software."""

from collections.abc import Sequence
from pathlib import Path

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.figures.canvas import FigureStyle, chart_pixels
from shapestudio.figures.rendering.plates import View, scene_charts, widest_view
from shapestudio.figures.scenes.model import Display, ModelScenes, checked_modes
from shapestudio.formats.pictures import animation_format, write_animation
from shapestudio.models.shape_model import ShapeModel

ANIMATION_STYLE = FigureStyle(dpi=150)
_FRAMES = 48
# That of a 4K screen.
_MAX_FRAME_PIXELS = 3840 * 2160


def save_animation(
    path: str | Path,
    model: ShapeModel,
    modes: Sequence[int] | None = None,
    views: Sequence[View] | None = None,
    display: Display | None = None,
    deviations: float = 2.0,
    see_through: bool = False,
    style: FigureStyle = ANIMATION_STYLE,
    progress: Progress = SILENT,
) -> None:
    """Write a film in which a model's modes swing side by side, on white. This needs no display.

    Parameters
    ----------
    path : str or Path
        Ends in ``.mp4`` or ``.gif``.
    model : ShapeModel
    modes, display, deviations, see_through
        As for ``mode_scene``.
    views : sequence of str, optional
        As for ``scene_chart``. By default, the one that shows most of the shape.
    style : FigureStyle
        Its width and resolution give the frames' size.
    progress : Progress
    """
    animation_format(path)
    if style.transparent:
        raise ShapeStudioError("an animation cannot have a clear background")
    chosen, source = checked_modes(model, modes), ModelScenes(model, None, see_through)
    # The way back shows the shapes of the way out, so half of the swing is painted.
    phases = [step / _FRAMES - 0.25 for step in range(_FRAMES // 2 + 1)]
    scenes = [source.swing(chosen, phase, display, deviations) for phase in phases]
    frames = []
    for chart in scene_charts(scenes, views or [widest_view(model.mean)], progress.part(0.0, 0.9), style):
        if chart.inches[0] * chart.inches[1] * style.dpi**2 > _MAX_FRAME_PIXELS:
            raise ShapeStudioError("the frames would be larger than a 4K screen; lower their width or resolution")
        frames.append(chart_pixels(chart, style))
    write_animation(path, frames + frames[-2:0:-1], progress.part(0.9, 1.0))
