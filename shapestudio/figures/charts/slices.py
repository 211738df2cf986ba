"""Slices of a scan with outlines, as a figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.colours import Theme, structure_colour
from shapestudio.figures.scenes.model import scale_bar_length
from shapestudio.geometry.slicing import VIEWS, Plane, View, contour, plane_bounds, resampled, view_plane

# A slice shows this many times the outlines' extent.
_FIELD = 1.7
# The greys span these percentiles, so that a few extreme voxels do not wash the picture out.
_GREY_PERCENTILES = (0.5, 99.5)
_SCALE_BAR_SHARE = 0.12
_MAX_SAMPLES_ACROSS = 1500
_LEGEND_COLUMNS = 4


def slice_chart(
    image: Volume,
    outlines: Mapping[str, Surface],
    point: ArrayLike | None = None,
    views: Sequence[View] = tuple(VIEWS),
    colours: Mapping[str, str] | None = None,
    greys: tuple[float, float] | None = None,
    dashed: Sequence[str] = (),
) -> Chart:
    """Slices through a scan at one scale, with the outlines of surfaces on them.

    Parameters
    ----------
    image : Volume
    outlines : mapping of str to Surface
        By name, in LPS millimetres. The slices show their surroundings; without any, the whole scan.
    point : array (3,), optional
        The slices pass through it. By default, through the middle of the first surface.
    views : sequence of {"axial", "sagittal", "coronal"}
    colours : mapping of str to str, optional
        Of the outlines.
    greys : (float, float), optional
        The values that show as black and as white. By default those that suit the slices.
    dashed : sequence of str
        The outlines to draw with dashes, such as those of a reference.

    Returns
    -------
    Chart
    """
    middle = next((each.points.mean(axis=0) for each in outlines.values()), view_plane(image, "axial").origin)
    planes = [view_plane(image, view).through(middle if point is None else point) for view in views]
    boxes = [_box(image, plane, outlines) for plane in planes]
    side = max(float(np.ptp(box, axis=0).max()) for box in boxes)
    bounds = [box.mean(axis=0) + np.array([[-0.5], [0.5]]) * side for box in boxes]
    styles: dict[str, dict[str, Any]] = {
        name: {
            "color": (colours or {}).get(name) or structure_colour(name, index),
            "linestyle": "--" if name in dashed else "-",
        }
        for index, name in enumerate(outlines)
    }

    def draw(figure: Figure, _: Theme) -> list[ClickablePoint]:
        samples = min(round(figure.bbox.width / len(views)), _MAX_SAMPLES_ACROSS)
        pictures = [resampled(image, *each, (samples, samples)) for each in zip(planes, bounds, strict=True)]
        finite = np.extract(np.isfinite(pictures), pictures)
        black, white = greys or np.percentile(finite if finite.size else [0], _GREY_PERCENTILES)
        panels = figure.subplots(1, len(views), squeeze=False)[0]
        for axes, view, plane, (low, high), picture in zip(panels, views, planes, bounds, pictures, strict=True):
            extent = (low[0], high[0], high[1], low[1])
            axes.imshow(np.nan_to_num(picture, nan=black), "gray", vmin=black, vmax=white, extent=extent)
            for name, surface in outlines.items():
                axes.add_collection(
                    LineCollection(_joined(contour(surface, plane)), linewidth=1.1, **styles[name]), autolim=False
                )
            axes.set_title(view.capitalize())
            axes.set_axis_off()
            _draw_guides(axes, plane, side)
        lines = [Line2D([], [], **style) for style in styles.values()]
        if lines:
            figure.legend(lines, list(styles), loc="outside lower center", ncols=_LEGEND_COLUMNS)
        return []

    width = min(7.0, 3.5 * len(views))
    return Chart("slices", draw, (width, width / len(views) + 0.25 + 0.22 * -(-len(outlines) // _LEGEND_COLUMNS)))


def _box(image: Volume, plane: Plane, outlines: Mapping[str, Surface]) -> Array:
    if not outlines:
        return plane_bounds(image, plane)
    places = plane.to_plane(np.concatenate([each.points for each in outlines.values()]))
    low, high = places.min(axis=0), places.max(axis=0)
    return (low + high) / 2 + np.array([[-0.5], [0.5]]) * _FIELD * (high - low)


def _joined(segments: Array) -> list[Array]:
    """Line segments (S, 2, 2) as long lines, along which dashes can run."""
    import pyvista as pv

    if not len(segments):
        return []
    lines = pv.line_segments_from_points(np.pad(segments.reshape(-1, 2), [(0, 0), (0, 1)]))
    strips = lines.clean(tolerance=1e-6).strip(join=True)
    return [np.array(cell.points[:, :2]) for cell in strips.cell]


def _draw_guides(axes: Axes, plane: Plane, side: float) -> None:
    """A scale bar, and the letters of the sides to the left and at the top."""
    halo = [withStroke(linewidth=2, foreground="black")]
    words = {"color": "white", "transform": axes.transAxes, "path_effects": halo}
    length = scale_bar_length(_SCALE_BAR_SHARE * side)
    axes.add_artist(Line2D([0.04, 0.04 + length / side], [0.04, 0.04], solid_capstyle="butt", **words))  # type: ignore[arg-type]
    axes.text(0.04, 0.065, f"{length:g} mm", size="small", **words)  # type: ignore[arg-type]
    for direction, (x, y) in ((-plane.right, (0.04, 0.5)), (-plane.down, (0.5, 0.95))):
        axis = int(np.abs(direction).argmax())
        axes.text(x, y, ("RL", "AP", "IS")[axis][int(direction[axis] > 0)], ha="center", va="center", **words)  # type: ignore[arg-type]
