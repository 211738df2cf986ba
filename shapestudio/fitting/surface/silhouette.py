"""A picture's figure as a flat mesh."""

import numpy as np
from scipy import ndimage

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.mesh import face_normals, without_unused_points

_SMOOTHING = 0.7  # pixels: takes the steps out of an outline
_THRESHOLD_ROUNDS = 20  # a two-tone picture settles in a few


def silhouette_surface(picture: Volume) -> Surface:
    """The largest figure in a picture, as a flat mesh that ``predict`` takes.

    Parameters
    ----------
    picture : Volume
        One slice in two tones. The background is the tone along the border.

    Returns
    -------
    Surface
        In the slice's plane, in LPS millimetres.
    """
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
    for _ in range(_THRESHOLD_ROUNDS):
        threshold = (values[values > threshold].mean() + values[values <= threshold].mean()) / 2
    return float(threshold)
