"""The cross-section of a surface."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.topology import edge_keys, half_edges, linked_groups


@dataclass(frozen=True, eq=False)
class CrossSection:
    """The ``area`` inside an outline, less its holes; the outline's length; and all their ``segments`` (S, 2, 3)."""

    area: float
    girth: float
    segments: Array


def cross_section(surface: Surface, origin: Array, normal: Array) -> CrossSection | None:
    """Where a plane cuts a surface. Of several separate outlines, the one around or nearest to ``origin`` counts.

    None if the plane misses the surface, or if that outline runs into an opening and so encloses nothing.
    """
    heights = (surface.points - origin) @ normal
    above = heights > 0
    corners_above = above[surface.faces].sum(axis=1)
    sides = half_edges(surface.faces[(corners_above == 1) | (corners_above == 2)])
    if not len(sides):
        return None
    # Each cut triangle has one side that leads down through the plane and one that leads up, which orients its segment.
    starts_above, ends_above = above[sides].T
    cut = np.stack([sides[starts_above & ~ends_above], sides[~starts_above & ends_above]], axis=1).reshape(-1, 2)
    shares = (heights[cut[:, 0]] / (heights[cut[:, 0]] - heights[cut[:, 1]]))[:, None]
    segments = ((1 - shares) * surface.points[cut[:, 0]] + shares * surface.points[cut[:, 1]]).reshape(-1, 2, 3)
    _, nodes, uses = np.unique(edge_keys(cut), return_inverse=True, return_counts=True)
    links = nodes.reshape(-1, 2)
    loops = linked_groups(links, len(uses))[links[:, 0]]
    areas = np.bincount(loops, np.cross(segments[:, 0] - origin, segments[:, 1] - origin) @ normal / 2)
    areas *= np.sign(areas[np.abs(areas).argmax()])  # the largest is an outline, and holes run the other way

    def encloses(loop: int, point: Array) -> bool:
        starts, ends = (segments[loops == loop] - point).transpose(1, 0, 2)
        return bool(abs(np.arctan2(np.cross(starts, ends) @ normal, (starts * ends).sum(axis=1)).sum()) > np.pi)

    def remoteness(loop: int) -> tuple[bool, float]:
        return not encloses(loop, origin), float(lengths(segments[loops == loop] - origin).min())

    outline = min(np.flatnonzero(areas >= 0).tolist(), key=remoteness)
    if (uses[links[loops == outline]] != 2).any():
        return None
    holes = [hole for hole in np.flatnonzero(areas < 0).tolist() if encloses(outline, segments[loops == hole][0, 0])]
    girth = lengths(np.diff(segments[loops == outline], axis=1)).sum()
    return CrossSection(
        float(areas[[outline, *holes]].sum()), float(girth), segments[np.isin(loops, [outline, *holes])]
    )
