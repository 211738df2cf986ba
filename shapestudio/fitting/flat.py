"""Flat shapes: cross-sections and silhouettes."""

import numpy as np
from scipy import ndimage

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.mesh import face_normals, without_unused_points
from shapestudio.geometry.topology import boundary_edges

_FLATNESS = 1e-4  # thickness over width; it allows for 32-bit coordinates
_RIBBON_HEIGHT = 1e-3
_SMOOTHING = 0.7  # pixels: takes the steps out of an outline


def plane_normal(surface: Surface) -> Array | None:
    """The unit normal of a flat surface, on the side that its triangles face; None if it is not flat."""
    centred = surface.points - surface.points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    if variances[0] > _FLATNESS**2 * variances[2]:
        return None
    return axes[:, 0] if face_normals(surface.points, surface.faces).sum(axis=0) @ axes[:, 0] >= 0 else -axes[:, 0]


def ribbon(surface: Surface, normal: Array) -> Surface:
    """A low wall along a flat surface's outline, facing outward, so that an outline can be fitted as a surface is.

    Its points are the surface's own, twice over.
    """
    starts, ends = boundary_edges(surface.faces).T
    lift, count = normal * _RIBBON_HEIGHT * np.ptp(surface.points, axis=0).max(), len(surface.points)
    faces = np.hstack([[starts, ends, ends + count], [starts, ends + count, starts + count]]).T
    return Surface(np.vstack([surface.points - lift, surface.points + lift]), faces)


def silhouette_surface(picture: Volume) -> Surface:
    """The largest figure in a one-slice picture, as a flat mesh. The background is the tone along the border."""
    import pyvista as pv

    thin = [axis for axis, size in enumerate(picture.values.shape) if size == 1]
    if len(thin) != 1:
        raise ShapeStudioError("a silhouette must be a single slice")
    values = picture.values.squeeze().astype(float)
    if not np.ptp(values) > 0:
        raise ShapeStudioError("the silhouette is blank")
    bright = values > _two_tone_threshold(values)
    border = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]])
    pieces = ndimage.label(bright ^ (border.mean() > 0.5), np.ones((3, 3)))[0]
    figure = np.pad(pieces == 1 + np.bincount(pieces.ravel())[1:].argmax(), 2)
    grid = pv.ImageData(dimensions=(*figure.shape, 1), origin=(-2, -2, 0))
    grid["figure"] = ndimage.gaussian_filter(figure.astype(float), _SMOOTHING).ravel(order="F")
    # Just off a half, which a pixel on a diagonal edge could equal.
    cells = grid.clip_scalar(scalars="figure", invert=False, value=0.5001).triangulate()
    if not cells.n_cells:
        raise ShapeStudioError("the silhouette holds nothing but specks")
    points, faces = np.array(cells.points, float), cells.cell_connectivity.reshape(-1, 3)
    faces = np.where(face_normals(points, faces)[:, 2:] < 0, faces[:, ::-1], faces)
    return without_unused_points(Surface(picture.to_world(np.insert(points[:, :2], thin[0], 0, axis=1)), faces))


def _two_tone_threshold(values: Array) -> float:
    """Midway between the means of the two sides (Ridler and Calvard)."""
    threshold = values.mean()
    for _ in range(20):
        threshold = (values[values > threshold].mean() + values[values <= threshold].mean()) / 2
    return float(threshold)
