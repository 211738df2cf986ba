"""A smooth closed surface around a mask.

The mask becomes a smooth field on an even grid, whose zero level is the surface. Between thick slices the field
blends the distances to each slice's outline, so one outline turns into the next and leaves no terrace.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.contour import taubin_smoothed, zero_level
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.repair import transformed
from shapestudio.geometry.topology import area, genus, volume

# The grid's step makes about this many squares of the surface: fewer where voxels are coarse, more for thin parts.
_MIN_SQUARES, _DEFAULT_SQUARES, _MAX_SQUARES = 400, 10_000, 250_000
_FINEST_STEP_IN_VOXELS = 0.55
_STEPS_IN_A_SLICE = 5
_MAX_THIN_SHARE = 0.004
_MANY_HANDLES = 3
_BLUR_IN_STEPS = 1.4
_MIN_BLUR_IN_CELLS = 0.7
_THICK_SLICE_RATIO = 1.5
_WIDEST_RAMP_IN_SLICES = 3.0
_MIN_RING_HOLE = 0.1
_MARGIN = 3


@dataclass(frozen=True, eq=False)
class _Cells:
    """The mask in blocks of ``factors`` voxels: each block's filled share, within an empty margin."""

    shares: Array
    factors: Array
    sizes: Array
    step: float


def label_surface(mask: Volume, progress: Progress = SILENT) -> Surface:
    """The surface of the true voxels, in LPS, enclosing their volume. It is capped at the image's edge."""
    inside = mask.values.astype(bool, copy=False)
    if not inside.any():
        raise ShapeStudioError("it has no voxels")
    surface, handles = None, 0
    for cells in _resolutions(inside, mask.spacing, progress):
        finer = _contour(cells, mask.matrix)
        # Smoothing pricks holes in a thin wall. Handles that a finer step does not close are the mask's own.
        if surface and genus(finer.faces) >= handles:
            break
        surface, handles = finer, genus(finer.faces)
        if handles < _MANY_HANDLES:
            break
    if not surface or not len(surface.faces):
        raise ShapeStudioError("it is too thin or too small to have a surface")
    return _with_volume(taubin_smoothed(surface), np.count_nonzero(inside) * mask.voxel_volume)


def _resolutions(inside: Array, spacing: Array, progress: Progress) -> Iterator[_Cells]:
    """Ever finer steps, from the coarsest that keeps the thin parts."""
    sides = [np.count_nonzero(np.diff(inside, axis=axis, prepend=False, append=False)) for axis in range(3)]
    rough_area = np.dot(sides, spacing.prod() / spacing) / 1.5
    coarsest, usual, finest = np.sqrt(rough_area / np.array([_MIN_SQUARES, _DEFAULT_SQUARES, _MAX_SQUARES]))
    voxel = np.median(spacing)
    finest = max(finest, min(_FINEST_STEP_IN_VOXELS * voxel, coarsest))
    step = max(usual, min(max(voxel, spacing.max() / _STEPS_IN_A_SLICE), coarsest))
    while True:
        progress.check()
        factors = np.maximum(step // spacing, 1).astype(int)
        cells = _Cells(_pooled(inside, factors), factors, spacing * factors, step)
        kept = ndimage.maximum_filter(_smoothed(cells.shares, cells, np.ones(3)) > 0.6, 3)
        if step <= finest or cells.shares[~kept].sum() <= _MAX_THIN_SHARE * cells.shares.sum():
            yield cells
        if step <= finest:
            return
        step = max(step / 1.4, finest)


def _contour(cells: _Cells, matrix: Array) -> Surface:
    strides = cells.step / cells.sizes
    sliced = cells.sizes.max() > _THICK_SLICE_RATIO * np.median(cells.sizes) and cells.shares.max() >= 0.5
    field = _blended_outlines(cells, strides) if sliced else _smoothed(cells.shares - 0.5, cells, strides)
    to_index = np.diag([*strides * cells.factors, 1.0])
    to_index[:3, 3] = (cells.factors - 1) / 2 - _MARGIN * cells.factors
    return transformed(zero_level(field), matrix @ to_index)


def _pooled(inside: Array, factors: Array) -> Array:
    sums = np.pad(inside, [(0, -size % factor) for size, factor in zip(inside.shape, factors, strict=True)])
    for axis, factor in enumerate(factors):
        rows = np.moveaxis(sums, axis, 0)
        total = rows[::factor].astype(np.float32)
        for offset in range(1, factor):
            total += rows[offset::factor]
        sums = np.moveaxis(total / np.float32(factor), 0, axis)
    return np.pad(sums, _MARGIN)


def _blended_outlines(cells: _Cells, strides: Array) -> Array:
    thick = int(cells.sizes.argmax())

    def blended(slices: Array) -> Array:
        distances = _outline_distances(slices, np.delete(cells.sizes, thick), cells.sizes[thick])
        return np.moveaxis(_smoothed(np.moveaxis(distances, 0, thick), cells, strides), thick, 0)

    slices = np.moveaxis(cells.shares, thick, 0)
    field = blended(slices)
    # A thin ring, such as the heart's wall, tears where it narrows fast, unless its two outlines blend separately.
    gaps = (ndimage.label(plane < 0.5)[0] for plane in slices)
    holes = np.array([(gap > 0) & (gap != gap[0, 0]) for gap in gaps])
    rings = holes.sum(axis=(1, 2)) > _MIN_RING_HOLE * slices.sum(axis=(1, 2))
    below = np.minimum(np.arange(len(field)) * strides[thick], len(rings) - 2).astype(int)
    between = rings[below] & rings[below + 1]
    if between.any():
        wall = np.minimum(blended(np.maximum(slices, holes)), -blended(holes.astype(np.float32)))
        field[between] = np.maximum(field, wall)[between]
    return np.moveaxis(field, 0, thick)


def _outline_distances(slices: Array, pixel: Array, thickness: float) -> Array:
    """In each slice the distance to its outline, positive inside, levelling off far from it."""
    inside = slices >= 0.5
    areas = inside.sum(axis=(1, 2))
    drawn = np.flatnonzero(areas)
    field = np.empty(slices.shape, np.float32)
    for index in drawn:
        distances = ndimage.distance_transform_edt(ndimage.binary_erosion(inside[index]) | ~inside[index], pixel)
        field[index] = np.where(inside[index], distances, -distances)
    field[drawn] += (slices - inside + 0.5)[drawn] * pixel.mean()
    reach = min(_WIDEST_RAMP_IN_SLICES * thickness, 2 * field[drawn].max())
    field[drawn] = reach * np.tanh(field[drawn] / reach)
    for index in np.flatnonzero(areas == 0):
        last = drawn[np.abs(drawn - index).argmin()]
        depths = field[last][inside[last]]
        # The shape ends half a slice on, on average; sooner if its sections shrink fast enough to run out by then.
        shrinking = areas[last - np.sign(index - last)] / areas[last] - 1
        fall = min(max(depths.mean(), depths.max() * (shrinking - 1)), reach)
        field[index] = np.minimum(field[last], 0) - abs(index - last) * fall
    return field


def _smoothed(field: Array, cells: _Cells, strides: Array) -> Array:
    """Sampled every ``strides`` cells through a fourth-order Gaussian, which unlike a plain one does not shrink."""
    for size, stride in zip(cells.sizes, strides, strict=True):
        blur = max(_BLUR_IN_STEPS * cells.step / size, _MIN_BLUR_IN_CELLS)
        places = np.arange(np.ceil((len(field) - 1) / stride) + 1) * stride
        reach = int(4 * blur) + 1
        taps = np.round(places).astype(int)[:, None] + np.arange(-reach, reach + 1)
        squares = ((taps - places[:, None]) / blur) ** 2
        weights = (3 - squares) * np.exp(-squares / 2)
        matrix = np.zeros((len(places), len(field)), np.float32)
        rows = np.arange(len(places))[:, None]
        np.add.at(matrix, (rows, taps.clip(0, len(field) - 1)), weights / weights.sum(axis=1, keepdims=True))
        field = np.tensordot(field, matrix, (0, 1))
    return field


def _with_volume(surface: Surface, wanted: float) -> Surface:
    """Moved along its normals: by a small part of a voxel, unless the shape is only a few voxels across."""
    for _ in range(8):
        missing = wanted - volume(surface)
        if abs(missing) < 1e-3 * wanted:
            break
        normals = vertex_normals(surface.points, surface.faces)
        surface = surface.with_points(surface.points + missing / area(surface) * normals)
    return surface
