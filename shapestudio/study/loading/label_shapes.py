"""The surfaces of a label map's segments."""

from collections.abc import Sequence

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.formats.volumes.label_maps import LabelMap, Segment
from shapestudio.geometry.label_surface import label_surface
from shapestudio.geometry.mask_pieces import solid_pieces
from shapestudio.geometry.pieces import joined, split
from shapestudio.geometry.topology import face_areas
from shapestudio.geometry.vectors import dots
from shapestudio.study.quality.pieces import Piece, removal_issues
from shapestudio.study.shapes import QualityIssue

# In a file cropped to its labels every tip touches the edge; only a section this wide there is a cut.
_CUT_IN_A_CROPPED_FILE = 0.6
_EDGE_SLACK = 0.25  # voxels; smoothing can pull a small cap inside the last slice
_THICK_SLICES = 1.5


def label_pieces(label_map: LabelMap, segments: Sequence[Segment], progress: Progress) -> list[Piece]:
    """The sizeable pieces of the segments' union, largest first."""
    solids, islands = solid_pieces(label_map.tight_mask(segments), progress)
    pieces = []
    for solid in solids:
        # Parts that touch only at a corner come apart here.
        parts = split(label_surface(solid.mask, progress))
        issues = removal_issues([*islands, *parts.islands], [solid.cavity_share, *parts.cavities])
        cut = max(solid.edge_shares, default=0.0)
        if cut and (cut > _CUT_IN_A_CROPPED_FILE or not label_map.cropped_to_labels):
            message = f"touches the image's edge with {max(cut, 0.01):.0%} of its widest section, and is capped there"
            issues += (QualityIssue("cut off", message, cut),)
        pieces += [Piece(part, issues) for part in parts.sizeable]
    return pieces


def all_pieces(pieces: Sequence[Piece]) -> Piece:
    issues = dict.fromkeys(issue for piece in pieces for issue in piece.issues)
    return Piece(joined(piece.surface for piece in pieces), tuple(issues))


def cut_directions(surface: Surface, label_map: LabelMap) -> Array:
    """(C, 3) outwards through the ends at which a label map stops short, each one slice long.

    Between thick slices a cap comes out domed, and its form alone no longer tells it from anatomy.
    """
    grid = label_map.layers[0]
    # Heights in voxels towards each of the grid's six sides.
    sides = np.vstack([np.eye(3), -np.eye(3)])
    heights = grid.to_index(surface.points) @ sides.T
    tops = heights.max(axis=0)
    edges = np.append(np.subtract(label_map.shape, label_map.corner) - 1, label_map.corner)
    cut = (tops > edges - _EDGE_SLACK) & (not label_map.cropped_to_labels)
    if not cut.any() and grid.spacing.max() > _THICK_SLICES * grid.spacing.min():
        # The labels stop within the image, and so at the blunter of their two end slices.
        bluntness = face_areas(surface) @ (heights[surface.faces[:, 0]] > tops - 0.5)
        cut[np.argmax(bluntness * (np.arange(6) % 3 == grid.spacing.argmax()))] = True
    slopes = sides[cut] @ np.linalg.inv(grid.matrix[:3, :3])
    return slopes / dots(slopes, slopes)[:, None]
