"""The surfaces of a label map's segments."""

from collections.abc import Sequence

from shapestudio.core.progress import Progress
from shapestudio.formats.label_maps import LabelMap, Segment
from shapestudio.geometry.label_surface import label_surface
from shapestudio.geometry.mask_pieces import solid_pieces
from shapestudio.geometry.pieces import joined, split
from shapestudio.study.mending import Piece, removal_doubts
from shapestudio.study.shapes import Doubt

# In a file cropped to its labels every tip touches the edge; only a section this wide there is a cut.
_CUT_IN_A_CROPPED_FILE = 0.6


def label_pieces(label_map: LabelMap, segments: Sequence[Segment], progress: Progress) -> list[Piece]:
    """The sizeable pieces of the segments' union, largest first."""
    solids, islands = solid_pieces(label_map.mask(segments), progress)
    pieces = []
    for solid in solids:
        # Parts that touch only at a corner come apart here.
        parts = split(label_surface(solid.mask, progress))
        doubts = removal_doubts([*islands, *parts.islands], [solid.cavity_share, *parts.cavities])
        cut = max(solid.edge_shares, default=0.0)
        if cut and (cut > _CUT_IN_A_CROPPED_FILE or not label_map.cropped_to_labels):
            message = f"touches the image's edge with {max(cut, 0.01):.0%} of its widest section, and is capped there"
            doubts += (Doubt("cut off", message, cut),)
        pieces += [Piece(part, doubts) for part in parts.sizeable]
    return pieces


def all_pieces(pieces: Sequence[Piece]) -> Piece:
    doubts = dict.fromkeys(doubt for piece in pieces for doubt in piece.doubts)
    return Piece(joined(piece.surface for piece in pieces), tuple(doubts))
