"""A mesh's connected pieces: which are organs, which are islands, and which line a cavity."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals, without_unused_points
from shapestudio.geometry.topology import face_areas, piece_labels
from shapestudio.geometry.vectors import dots, sums_by

# A piece with less than this share of the largest one's volume is an island.
SIZEABLE = 0.1
_MAX_TESTED_FOR_CAVITY = 16


@dataclass(frozen=True, eq=False)
class Pieces:
    """``sizeable`` has the largest first. The others are given by their share of the largest piece's volume."""

    sizeable: tuple[Surface, ...]
    islands: tuple[float, ...] = ()
    cavities: tuple[float, ...] = ()


def split(surface: Surface) -> Pieces:
    labels = piece_labels(surface.faces)
    if labels.max() == 0:
        return Pieces((without_unused_points(surface),))
    areas = np.bincount(labels, face_areas(surface))
    volumes = np.abs(piece_volumes(surface, labels))
    # A sheet has no volume, so it is judged by what its area could hold.
    by_area = (areas / areas.max()) ** 1.5
    shares = np.maximum(by_area, volumes / max(volumes.max(), 1e-3 * areas.max() ** 1.5))
    faces = np.split(surface.faces[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels)))
    sizeable: list[Surface] = []
    islands, cavities = [], []
    for rank, label in enumerate(np.argsort(-by_area - shares, kind="stable")):
        piece = Surface(surface.points, faces[label])
        if rank < _MAX_TESTED_FOR_CAVITY and any(_lies_inside(piece, outer) for outer in sizeable):
            cavities.append(float(shares[label]))
        elif shares[label] >= SIZEABLE:
            sizeable.append(without_unused_points(piece))
        else:
            islands.append(float(shares[label]))
    return Pieces(tuple(sizeable), tuple(islands), tuple(cavities))


def joined(pieces: Iterable[Surface]) -> Surface:
    pieces = list(pieces)
    starts = np.cumsum([0, *(len(piece.points) for piece in pieces[:-1])])
    faces = [piece.faces + start for piece, start in zip(pieces, starts, strict=True)]
    return Surface(np.concatenate([piece.points for piece in pieces]), np.concatenate(faces))


def piece_volumes(surface: Surface, labels: Array) -> Array:
    """The signed volume that each group of faces encloses, as seen from its own middle."""
    corners = surface.points[surface.faces[:, 0]]
    counts = np.bincount(labels)
    middles = sums_by(labels, corners, len(counts)) / counts[:, None]
    return np.bincount(labels, dots(corners - middles[labels], face_normals(surface.points, surface.faces))) / 6


def left_and_right(first: Surface, second: Surface) -> tuple[int, int] | None:
    """Which of the two is on the patient's left and which on the right; None unless they lie side by side."""
    (low, high), (other_low, other_high) = ((x.min(), x.max()) for x in (first.points[:, 0], second.points[:, 0]))
    apart = (low + high - other_low - other_high) / 2
    if abs(apart) < (high - low + other_high - other_low) / 4:
        return None
    return (0, 1) if apart > 0 else (1, 0)


def _lies_inside(inner: Surface, outer: Surface) -> bool:
    points = inner.points[inner.faces.ravel()]
    if (points.min(axis=0) < outer.points.min(axis=0)).any() or (points.max(axis=0) > outer.points.max(axis=0)).any():
        return False
    probes = points[[*points.argmin(axis=0), *points.argmax(axis=0)]]
    return all(abs(_winding_number(outer, probe)) > 0.95 for probe in probes)


def _winding_number(surface: Surface, point: Array) -> float:
    """The share of all directions from ``point`` in which the surface lies (Van Oosterom and Strackee's formula)."""
    a, b, c = (surface.points - point)[surface.faces.T]
    la, lb, lc = lengths(a), lengths(b), lengths(c)
    below = la * lb * lc + dots(a, b) * lc + dots(b, c) * la + dots(c, a) * lb
    return float(np.arctan2(dots(a, np.cross(b, c)), below).sum() / (2 * np.pi))
