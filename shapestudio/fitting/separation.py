"""Fitted structures kept apart, or one inside the other, as they were in every training subject."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import KDTree

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.slicing import values_at
from shapestudio.geometry.topology import is_closed
from shapestudio.geometry.vectors import dots, unit
from shapestudio.geometry.voxelise import grid_around, voxelise
from shapestudio.models.relations import APART, INSIDE, Relation

_VOXELS_ACROSS = 48  # of the mask that says which points are worth a closer look
_NEIGHBOURS = 3
_ROUNDS = 2


def separated(surfaces: Mapping[str, Surface], relations: Sequence[Relation], firm: str = "") -> dict[str, Surface]:
    """Move the points that break a relation back to the other surface.

    Parameters
    ----------
    surfaces : mapping of str to Surface
    relations : sequence of Relation
    firm : str, optional
        A structure that stays as it is. Two others meet halfway.

    Returns
    -------
    dict of str to Surface
    """
    moved = dict(surfaces)
    for _ in range(_ROUNDS):
        before = dict(moved)
        for first, kind, second in relations:
            # The first lies outside the second if they are apart; the second lies outside the first either way.
            steps = [(first, second, 1.0 if kind == APART else -1.0), (second, first, 1.0)]
            shares = [(steps[first == firm], 1.0)] if firm in (first, second) else [(steps[0], 0.5), (steps[1], 1.0)]
            for (own, other, side), share in shares:
                moves = _moves_to_side(moved[own].points, moved[other], side)
                if moves.any():
                    moved[own] = moved[own].with_points(moved[own].points + share * moves)
        if all(moved[name] is before[name] for name in moved):
            break
    return moved


def masks_of(surfaces: Mapping[str, Surface], relations: Sequence[Relation], grid: Volume) -> dict[str, Volume]:
    """The closed surfaces as masks that keep the relations to the voxel, on the part of ``grid`` that holds them."""
    closed = {name: surface for name, surface in surfaces.items() if is_closed(surface.faces)}
    indices = grid.to_index(np.vstack([surface.points for surface in surfaces.values()]))
    last = np.array(grid.values.shape) - 1
    low, high = (end.clip(0, last).astype(int) for end in (indices.min(axis=0), indices.max(axis=0) + 1))
    box = grid.with_values(np.broadcast_to(False, high - low + 1), low)
    masks = {name: voxelise(surface, box).values.copy() for name, surface in closed.items()}
    for first, kind, second in relations:
        if kind == INSIDE:
            masks[second] |= masks[first]
    for first, kind, second in relations:
        if kind == APART:
            masks[second] &= ~masks[first]
    for first, kind, second in relations:
        if kind == INSIDE:
            masks[first] &= masks[second]
    return {name: box.with_values(mask) for name, mask in masks.items()}


def on_whole_grid(part: Volume, grid: Volume) -> Volume:
    """A box of ``grid``, such as one of `masks_of`, with zeros around it."""
    low = np.rint(grid.to_index(part.matrix[:3, 3])).astype(int)
    values = np.zeros(grid.values.shape, part.values.dtype, order="F")
    values[tuple(map(slice, low, low + part.values.shape))] = part.values
    return grid.with_values(values)


def _moves_to_side(points: Array, surface: Surface, side: float) -> Array:
    """(P, 3) the shortest moves that put ``points`` outside a closed surface (``side`` 1) or inside it (-1)."""
    voxel = np.ptp(surface.points, axis=0).max() / _VOXELS_ACROSS
    inside = values_at(voxelise(surface, grid_around(surface.points, voxel)), points)
    inside = np.nan_to_num(inside)
    suspects = np.flatnonzero(inside > 0 if side > 0 else inside < 1)
    moves = np.zeros_like(points)
    if len(suspects):
        distances, nearest = KDTree(surface.points).query(points[suspects], _NEIGHBOURS)
        weights = 1 / (distances[..., None] + 1e-9) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        normals = side * unit((weights * vertex_normals(surface.points, surface.faces)[nearest]).sum(axis=1))
        depths = dots((weights * surface.points[nearest]).sum(axis=1) - points[suspects], normals)
        moves[suspects] = depths.clip(0)[:, None] * normals
    return moves
