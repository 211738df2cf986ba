"""The outer envelope of a scan that has inner surfaces and a tangle of handles, such as a skull or a spongy bone.

Space counts as solid where few straight lines lead out of it. That fills cavities and seals foramina, but leaves open
the space under an arch, which a closing or a convex hull would fill.
"""

from itertools import pairwise, product

import numpy as np
from scipy import ndimage

from shapestudio.core.arrays import Array
from shapestudio.core.pose import Pose
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import point_tree
from shapestudio.geometry.contour import taubin_smoothed, zero_level
from shapestudio.geometry.mesh import vertex_normals, without_unused_points
from shapestudio.geometry.sampling import surface_samples
from shapestudio.geometry.topology import area, face_areas, genus, neighbour_mean, piece_labels
from shapestudio.geometry.vectors import dots, principal_frame

# A skull has hundreds of handles and half of its area inside. A sacrum, whose canal is worth keeping, has 20 handles
# and a sixth inside; a heart's wall has much of its area inside, but only a few pinholes.
MIN_TANGLED_HANDLES = 12
_MIN_HIDDEN_SHARE = 0.3

_CELLS = 1_000_000  # in the box around the shape: 0.14 mm on a mouse skull, 1.5 mm on a human one
_MAX_CELLS_ALONG = 600  # for a flat or slender box
_MARGIN = 4  # empty cells on every side
_MAX_SPECK_SHARE = 0.01  # of the largest piece's area
_SPECK_REACH = 0.7  # from the middle of the large pieces, in their greatest extent
_FRAME_SAMPLES = 20_000
_SAMPLES_PER_CELL = 4  # of the surface's area; the few gaps that are left let single lines through, which do no harm
_MAX_SAMPLES = 3_000_000
_MAX_VIEWS = 3  # a cell that sees out in no more of the 26 directions is solid
_BLUR = 0.8  # in cells
_SOLID_LEVEL = 0.4  # below a half, so that a plate of one cell's thickness survives the blur
_SNAP_REACH = 2.0  # in cells; farther from the scan, the envelope spans an opening
_SNAP_SMOOTHING_ROUNDS = 2


def outer_envelope(surface: Surface, progress: Progress = SILENT) -> tuple[Surface, float] | None:
    """Wrap a scan in the surface that is seen from outside, if it is too tangled to be registered as it is.

    Parameters
    ----------
    surface : Surface
        With finite points, in any pose and unit. It need not be closed.
    progress : Progress

    Returns
    -------
    envelope : Surface
        Closed and wound outward, in the same frame. It lies on the scan, except where it spans an opening.
    hidden_share : float
        The share of the scan's area that lies inside it.

    None is returned if the scan has few handles, or little of it is hidden.
    """
    if genus(surface.faces) < MIN_TANGLED_HANDLES or not 0 < area(surface) < np.inf:
        return None
    surface = _without_far_specks(surface)
    to_grid = _grid_pose(surface)
    on_grid = surface.with_points(to_grid.apply(surface.points))
    samples = surface_samples(on_grid, min(int(_SAMPLES_PER_CELL * area(on_grid)), _MAX_SAMPLES))[0]
    cells = tuple(np.rint(samples).astype(np.intp).T)
    wall = np.zeros(np.ceil(on_grid.points.max(axis=0)).astype(int) + _MARGIN + 1, bool)
    wall[cells] = True
    progress.check()
    outside = _views(wall) > _MAX_VIEWS
    exposed = ndimage.maximum_filter(outside, 3)[cells]
    hidden_share = float(1 - exposed.mean())
    if hidden_share < _MIN_HIDDEN_SHARE:
        return None
    progress.check()
    shell = taubin_smoothed(zero_level(ndimage.gaussian_filter((~outside).astype(np.float32), _BLUR) - _SOLID_LEVEL))
    shell = taubin_smoothed(_snapped(shell, samples[exposed]))
    return shell.with_points(to_grid.inverse().apply(shell.points)), hidden_share


def _without_far_specks(surface: Surface) -> Surface:
    """Loose teeth and ossicles stay, but a speck outside the box of the large pieces would only coarsen the grid."""
    labels = piece_labels(surface.faces)
    areas = np.bincount(labels, face_areas(surface))
    large = surface.points[surface.faces[areas[labels] >= _MAX_SPECK_SHARE * areas.max(), 0]]
    low, high = large.min(axis=0), large.max(axis=0)
    near = (np.abs(surface.points - (low + high) / 2) <= _SPECK_REACH * (high - low).max()).all(axis=1)
    return (
        surface
        if near.all()
        else without_unused_points(Surface(surface.points, surface.faces[near[surface.faces].all(axis=1)]))
    )


def _grid_pose(surface: Surface) -> Pose:
    """To the indices of a grid on the shape's own axes, so that its pose has no effect."""
    axes = principal_frame(surface_samples(surface, _FRAME_SAMPLES)[0])
    along = surface.points @ axes
    extents = np.ptp(along, axis=0)
    step = max(np.cbrt(extents.prod() / _CELLS), extents.max() / _MAX_CELLS_ALONG)
    return Pose(axes.T, _MARGIN - along.min(axis=0) / step, float(1 / step))


def _views(wall: Array) -> Array:
    """For each cell, in how many of the 26 directions no ``wall`` lies between it and the grid's empty border."""
    views = np.zeros(wall.shape, np.uint8)
    for axis in range(3):
        free = np.ascontiguousarray(np.moveaxis(~wall, axis, 0))
        _, rows, columns = free.shape
        for direction in product((-1, 0, 1), repeat=3):
            if direction[axis] and not any(direction[:axis]):  # each is swept along its first moving axis
                down, right = np.delete(direction, axis)
                lit = free.copy()
                for before, here in pairwise(lit[:: direction[axis]]):
                    here[1:-1, 1:-1] &= before[1 + down : rows - 1 + down, 1 + right : columns - 1 + right]
                views += np.moveaxis(lit, 0, axis)
    return views


def _snapped(shell: Surface, samples: Array) -> Surface:
    """Moved along its normals onto the scan's ``samples``, from about half a cell outside them."""
    normals = vertex_normals(shell.points, shell.faces)
    distances, nearest = point_tree(samples).query(shell.points, eps=0.2, distance_upper_bound=_SNAP_REACH)
    near = np.isfinite(distances)
    moves = np.zeros_like(normals)
    moves[near] = dots(samples[nearest[near]] - shell.points[near], normals[near])[:, None] * normals[near]
    neighbours = neighbour_mean(shell.faces, len(moves))
    for _ in range(_SNAP_SMOOTHING_ROUNDS):
        moves = (moves + neighbours @ moves) / 2
    return shell.with_points(shell.points + moves)
