"""Scenes of landmarks, and of a region of interest."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import to_rgba_array

from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.arrays import Array
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Region, Surface
from shapestudio.figures.colours import MISSING_COLOUR, SERIES
from shapestudio.figures.scenes.gallery import gallery_framing, light_cells
from shapestudio.figures.scenes.scene import Cell, Layer, Scene
from shapestudio.geometry.anatomy.regions import RegionOutline
from shapestudio.geometry.mesh import finite_part
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.vectors import radius_of, unit

_USUAL, _CHOSEN = SERIES[:2]
_PLANE_OPACITY, _CHOSEN_PLANE_OPACITY = 0.15, 0.35
# A plane is drawn this much wider than the shape is near it, which is within this share of the shape's radius.
_PLANE_OVERHANG, _PLANE_DEPTH = 1.3, 0.3


def landmark_cell(
    surface: Surface, marks: Mapping[str, Array], colour: str, chosen: str = "", label: str = "", named: bool = True
) -> Cell:
    """A shape with its landmarks, of which the ``chosen`` one stands out. Its key is its ``label``."""
    shape = Layer(surface, colour)
    if not marks:
        return Cell((shape,), label, key=label)
    colours = _bytes([_CHOSEN if name == chosen else _USUAL for name in marks])
    dots = Layer(Surface(np.array(list(marks.values()))), values=colours, names=tuple(marks) if named else ())
    return Cell((shape, dots), label, Cell((shape,)).pivot(), label)


def aligned_gallery(
    subjects: Mapping[str, tuple[Surface, Array, Mapping[str, Array]]],
    mean: AnatomicalFrame,
    colour: str,
    chosen: str = "",
    progress: Progress = SILENT,
) -> Scene:
    """Each subject's surface and landmarks, turned so that its corresponded points (M, 3) lie on the ``mean``."""
    cells = []
    for subject, (surface, fit, marks) in progress.track(subjects.items()):
        pose, surface = best_pose(fit, mean.points), finite_part(surface)
        turned = {name: pose.apply(point) for name, point in marks.items()}
        shown = surface.with_points(pose.apply(surface.points))
        cells.append(landmark_cell(shown, turned, colour, chosen, subject, named=len(subjects) == 1))
    drawn = light_cells(cells, progress)
    return Scene(drawn, framing=gallery_framing(drawn), anatomical=mean.anatomical)


def outline_cell(outline: RegionOutline, colour: str, chosen_plane: int | None = None) -> Cell:
    """The mean, grey where it is not in the region, with the cutting planes."""
    mean = Layer(outline.mean, values=_bytes([MISSING_COLOUR, colour])[outline.kept.astype(int)])
    planes = (
        Layer(_square(outline.mean, *plane), _USUAL, _CHOSEN_PLANE_OPACITY if index == chosen_plane else _PLANE_OPACITY)
        for index, plane in enumerate(outline.planes)
    )
    return Cell((mean, *planes), centre=Cell((mean,)).pivot())


def region_cell(region: Region, colour: str) -> Cell:
    """The whole mean, grey where it is not in the region."""
    kept = np.zeros(len(region.whole.points), int)
    kept[region.corners[region.weights.max(axis=1) == 1, 0]] = 1
    return Cell((Layer(region.whole, values=_bytes([MISSING_COLOUR, colour])[kept]),))


def _bytes(colours: Sequence[str]) -> Array:
    return (255 * to_rgba_array(colours)[:, :3]).astype(np.uint8)


def _square(shape: Surface, point: Array, normal: Array) -> Surface:
    """A piece of a plane that spans the shape there. It has two faces, since a see-through back is not drawn."""
    across = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin()]))
    axes = np.array([across, np.cross(normal, across)])
    depths = np.abs((shape.points - point) @ normal)
    near = (shape.points[depths <= depths.min() + _PLANE_DEPTH * radius_of(shape.points)] - point) @ axes.T
    middle, half = (near.min(axis=0) + near.max(axis=0)) / 2, _PLANE_OVERHANG * np.ptp(near, axis=0) / 2
    corners = point + (middle + half * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])) @ axes
    return Surface(np.tile(corners, (2, 1)), np.array([[0, 1, 2], [0, 2, 3], [4, 6, 5], [4, 7, 6]]))
