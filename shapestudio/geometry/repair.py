"""Mending of raw meshes, where that is safe.

No point is moved and an open mesh stays open, unless it is so tangled that only its outer envelope can be used.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import counted
from shapestudio.geometry.envelope import MIN_TANGLED_HANDLES, outer_envelope
from shapestudio.geometry.mesh import finite_part, without_unused_points
from shapestudio.geometry.pieces import Pieces, piece_volumes, split
from shapestudio.geometry.topology import (
    boundary_edges,
    edge_keys,
    face_areas,
    faces_on_edge,
    half_edges,
    linked_groups,
    piece_labels,
)
from shapestudio.geometry.triangles import interior_edges

# As shares of the mesh's extent, of a triangle's longest side, and of the mesh's area.
_SAME_PLACE = 1e-6
_NO_HEIGHT = 1e-6
_LARGEST_FLAP = 0.02
# An open sheet has an inside only if it holds this much, against its area to the power 1.5; a half sphere holds 0.07.
_MIN_ENCLOSED = 0.005


@dataclass(frozen=True, eq=False)
class Repaired:
    """A mesh after ``repair_mesh``.

    Attributes
    ----------
    pieces : Pieces
    repairs : tuple of str
        What was done, in words, apart from the removal of the islands and cavities in ``pieces``.
    hidden_share : float
        Above zero if the pieces are the mesh's outer envelope: the share of its area that lay inside.
    """

    pieces: Pieces
    repairs: tuple[str, ...]
    hidden_share: float = 0.0


def repair_mesh(surface: Surface, progress: Progress = SILENT) -> Repaired:
    """Make a raw triangle mesh fit to be registered.

    Parameters
    ----------
    surface : Surface
    progress : Progress

    Returns
    -------
    Repaired

    Raises
    ------
    ShapeStudioError
        If no surface is left.
    """
    # A closed mesh of one piece has 2 V - 4 faces, and four more for each handle.
    if len(surface.faces) < 2 * len(surface.points) - 4 + 4 * MIN_TANGLED_HANDLES and _is_sound(surface):
        return Repaired(Pieces((surface,)), ())
    surface, repairs = _after((_finite, _welded), surface, progress)
    if wrapped := outer_envelope(surface, progress):
        return Repaired(Pieces(split(wrapped[0]).sizeable), repairs, wrapped[1])
    steps = _distinct_faces, _without_flaps, _unpinched, _wound_outward, _without_flat_faces
    surface, more = _after(steps, surface, progress)
    return Repaired(split(surface), repairs + more)


def _after(
    steps: Iterable[Callable[[Surface], tuple[Surface, str]]], surface: Surface, progress: Progress
) -> tuple[Surface, tuple[str, ...]]:
    """The surface after each of the ``steps``, and the reports of those that changed it."""
    repairs = []
    for step in steps:
        progress.check()
        surface, repair = step(surface)
        repairs += [repair] if repair else []
        if not len(surface.faces):
            raise ShapeStudioError("it has no triangles with any area")
    return surface, tuple(repairs)


def transformed(surface: Surface, matrix: Array) -> Surface:
    """Moved by a (4, 4) matrix. Where that mirrors, the winding is reversed, so the outside stays outside."""
    faces = surface.faces[:, ::-1] if np.linalg.det(matrix) < 0 else surface.faces
    return Surface(surface.points @ matrix[:3, :3].T + matrix[:3, 3], faces)


def _is_sound(surface: Surface) -> bool:
    """The usual case, told in a fraction of the time: one closed piece, wound outward, with nothing to mend."""
    count, corners = len(surface.points), surface.faces.ravel()
    if not len(corners) or not np.isfinite(surface.points).all() or not np.bincount(corners, minlength=count).all():
        return False
    starts, ends = half_edges(surface.faces).astype(np.int64).T
    forth, back = starts * count + ends, ends * count + starts
    order, twins = np.argsort(forth), np.argsort(back)
    if not np.array_equal(forth[order], back[twins]) or not np.diff(forth[order]).all():
        return False
    fans = linked_groups(np.stack([order, _next(twins)], axis=1), len(corners)).max() + 1
    if fans != count or _flat(surface).any():
        return False
    labels = piece_labels(surface.faces)
    return not labels.any() and piece_volumes(surface, labels)[0] > 0


def _report(count: int, noun: str, deed: str) -> str:
    return f"{counted(int(count), noun)} {deed}" if count else ""


def _finite(surface: Surface) -> tuple[Surface, str]:
    kept = finite_part(surface)
    lost = counted(len(surface.faces) - len(kept.faces), "triangle")
    report = _report(len(surface.points) - len(kept.points), "non-finite point", f"dropped, with {lost}")
    return without_unused_points(kept), report


def _welded(surface: Surface) -> tuple[Surface, str]:
    """Only seams and edges of no length: welding two closed sheets that touch would tangle them."""
    points, faces = surface.points, surface.faces
    sides = half_edges(faces)
    links = [sides[(points[sides[:, 0]] == points[sides[:, 1]]).all(axis=1)]]
    rim = np.flatnonzero(np.bincount(boundary_edges(faces).ravel()))
    if len(rim):
        rim = rim[np.lexsort(points[rim].T)]
        repeats = np.append(False, (points[rim[1:]] == points[rim[:-1]]).all(axis=1))
        links.append(np.stack([rim[repeats], np.roll(rim, 1)[repeats]], axis=1))
        rim = rim[~repeats]
        reach = _SAME_PLACE * np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0).max()
        links.append(rim[KDTree(points[rim]).query_pairs(reach, output_type="ndarray")])
    _, first, merged = np.unique(
        linked_groups(np.concatenate(links), len(points)), return_index=True, return_inverse=True
    )
    return Surface(points[first], merged[faces]), _report(len(points) - len(first), "repeated point", "welded")


def _distinct_faces(surface: Surface) -> tuple[Surface, str]:
    corners = np.sort(surface.faces, axis=1)
    order = np.lexsort(corners.T)
    dropped = (np.diff(corners, axis=1) == 0).any(axis=1)
    dropped[order[1:]] |= (corners[order[1:]] == corners[order[:-1]]).all(axis=1)
    # One that closes the mesh would leave a crack; it is dealt with once the winding is known.
    dropped |= _flat(surface) & (faces_on_edge(surface.faces).reshape(-1, 3) == 1).any(axis=1)
    return _without(surface, dropped), _report(dropped.sum(), "zero-area or repeated triangle", "dropped")


def _without_flaps(surface: Surface) -> tuple[Surface, str]:
    """A flap is a small sheet with a free rim that hangs on an edge which is shared already."""
    shared = faces_on_edge(surface.faces).reshape(-1, 3)
    if shared.max() <= 2:
        return surface, ""
    sheets = linked_groups(interior_edges(surface.faces) // 3, len(surface.faces))
    hanging, free = (np.bincount(sheets, sides.any(axis=1)) > 0 for sides in (shared > 2, shared == 1))
    areas = np.bincount(sheets, face_areas(surface))
    small = (areas < _LARGEST_FLAP * areas.sum()) | (np.bincount(sheets) == 1)
    dropped = (hanging & free & small)[sheets]
    return _without(surface, dropped), _report(dropped.sum(), "triangle", "on non-manifold edges dropped")


def _unpinched(surface: Surface) -> tuple[Surface, str]:
    """Each fan of triangles around a point gets a point of its own, unless that would tear the mesh open."""
    corners = surface.faces.ravel()
    one, other = interior_edges(surface.faces).T
    ends = np.stack([other, _next(other)])
    ends = np.where(corners[one] == corners[other], ends, ends[::-1])
    links = np.stack([np.concatenate([one, _next(one)]), ends.ravel()], axis=1)
    _, first, fans = np.unique(linked_groups(links, len(corners)), return_index=True, return_inverse=True)
    added = len(first) - len(surface.points)
    parted = fans.reshape(-1, 3)
    reports = []
    if added and len(boundary_edges(parted)) <= len(boundary_edges(surface.faces)):
        surface = Surface(surface.points[corners[first]], parted)
        reports.append(_report(added, "non-manifold point", "parted"))
    tangled = half_edges(surface.faces)[faces_on_edge(surface.faces) > 2]
    reports.append(_report(len(np.unique(edge_keys(tangled))), "non-manifold edge", "left, as no mending is safe"))
    return surface, "; ".join(filter(None, reports))


def _wound_outward(surface: Surface) -> tuple[Surface, str]:
    count = len(surface.faces)
    hinged = interior_edges(surface.faces)
    one, other = hinged.T // 3
    clash = np.equal(*surface.faces.ravel()[hinged.T])
    # Node f is the face as it is and node f + count the face turned over; windings that agree are linked.
    links = np.block([[one, one + count], [other + count * clash, other + count * ~clash]]).T
    as_is, turned = linked_groups(links, 2 * count).reshape(2, count)
    sheets = np.unique(np.minimum(as_is, turned), return_inverse=True)[1]
    turn = as_is > turned
    areas = face_areas(surface)
    sheet_areas = np.bincount(sheets, areas)
    turn ^= (np.bincount(sheets, areas * turn) > sheet_areas / 2)[sheets]
    closed = np.bincount(sheets, minlength=len(sheet_areas)) * 3 == 2 * np.bincount(sheets[one], None, len(sheet_areas))
    least = np.where(closed, 0, _MIN_ENCLOSED * sheet_areas**1.5)
    turn ^= (piece_volumes(_turned(surface, turn), sheets) < -least)[sheets]
    report = "turned right side out" if turn.all() else _report(turn.sum(), "triangle", "turned to face outward")
    return _turned(surface, turn), report


def _without_flat_faces(surface: Surface) -> tuple[Surface, str]:
    """A triangle whose corners lie on one line goes by cutting its neighbour in two at the middle corner."""
    flat = _flat(surface)
    if flat.all():
        return _without(surface, flat), ""
    if not flat.any():
        return surface, ""
    corners = surface.faces.ravel()
    hinged = interior_edges(surface.faces)
    twins = np.full(len(corners), -1)
    twins[hinged] = hinged[:, ::-1]
    own = (3 * np.arange(len(flat)) + _side_lengths(surface).argmax(axis=1))[flat]
    own = own[(twins[own] >= 0) & ~flat[twins[own] // 3]]
    own = own[np.unique(twins[own] // 3, return_index=True)[1]]
    start, end, middle, far = corners[[own, _next(own), _next(_next(own)), _next(_next(twins[own]))]]
    free = ~np.isin(edge_keys(np.stack([middle, far], axis=1)), edge_keys(half_edges(surface.faces)))
    faces = surface.faces.copy()
    faces[own[free] // 3] = np.stack([start, far, middle], axis=1)[free]
    faces[twins[own[free]] // 3] = np.stack([far, end, middle], axis=1)[free]
    return Surface(surface.points, faces), _report(free.sum(), "zero-area triangle", "merged into the mesh")


def _side_lengths(surface: Surface) -> Array:
    corners = surface.points[surface.faces]
    return lengths(corners[:, [1, 2, 0]] - corners)


def _flat(surface: Surface) -> Array:
    return 2 * face_areas(surface) <= _NO_HEIGHT * _side_lengths(surface).max(axis=1) ** 2


def _next(corners: Array) -> Array:
    return corners - corners % 3 + (corners + 1) % 3


def _without(surface: Surface, dropped: Array) -> Surface:
    return without_unused_points(Surface(surface.points, surface.faces[~dropped])) if dropped.any() else surface


def _turned(surface: Surface, turn: Array) -> Surface:
    return Surface(surface.points, np.where(turn[:, None], surface.faces[:, ::-1], surface.faces))
