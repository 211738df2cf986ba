"""Which labels make a structure: ``3``, ``2+3``, a segment's name, ``1:left``."""

from collections.abc import Sequence
from dataclasses import dataclass

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import listed
from shapestudio.formats.volumes.label_maps import Segment

PIECES = ("left", "right", "largest")


@dataclass(frozen=True)
class LabelChoice:
    """The part of a label map that makes one structure.

    Attributes
    ----------
    labels : str
        Values or segments' names, joined by ``+``. Empty for all that a file holds.
    piece : {"", "left", "right", "largest"}
        Empty for all of the labels' pieces.
    """

    labels: str = ""
    piece: str = ""

    def __str__(self) -> str:
        return f"{self.labels}:{self.piece}" if self.piece else self.labels

    @classmethod
    def parse(cls, text: str) -> "LabelChoice":
        """Read a choice such as ``2+3`` or ``1:left``. Raises ``ShapeStudioError`` if it names nothing."""
        labels, colon, piece = (part.strip() for part in text.rpartition(":"))
        if colon and labels.replace("+", "").isdigit() and piece.lower() not in PIECES:
            raise ShapeStudioError(f"'{text}' names no piece; after the colon comes {listed(PIECES, 'or')}")
        choice = cls(labels, piece.lower()) if colon and piece.lower() in PIECES else cls(text.strip())
        if not choice.labels.split("+")[0].strip():
            raise ShapeStudioError(f"'{text}' names no labels; write them as 3, 2+3, 1:left or a segment's name")
        return choice

    def among(self, segments: Sequence[Segment]) -> tuple[tuple[Segment, ...], list[str]]:
        """The chosen segments, and those terms of a sum that the file lacks. Raises if it has none of them."""
        if not segments:
            raise ShapeStudioError("its label map is empty")
        whole = _matching(self.labels, segments) if self.labels else list(segments)
        terms = {self.labels: whole} if whole else {t: _matching(t, segments) for t in self.labels.split("+")}
        found = tuple(dict.fromkeys(segment for matched in terms.values() for segment in matched))
        if not found:
            held = listed((segment.key for segment in segments), most=12)
            raise ShapeStudioError(f"it has no label {self.labels}, only {held}")
        return found, [term.strip() for term, matched in terms.items() if not matched]


def named_labels(text: str) -> tuple[str, str]:
    """``liver=1`` as its name and its labels."""
    name, _, labels = (part.strip() for part in text.partition("="))
    if not (name and labels):
        raise ShapeStudioError(f"'{text.strip()}' is not NAME=LABELS, such as liver=1")
    return name, labels


def chosen_structures(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """The labels by name. A repeated name is refused, or its first labels would be dropped unseen."""
    if len(dict(pairs)) < len(pairs):
        raise ShapeStudioError("two structures have the same name")
    return dict(pairs)


def same_name(first: str, second: str) -> bool:
    """Whether two names differ at most in letter case and outer spaces."""
    return first.strip().casefold() == second.strip().casefold()


def _matching(term: str, segments: Sequence[Segment]) -> list[Segment]:
    if named := [segment for segment in segments if segment.name and same_name(segment.name, term)]:
        return named
    numbered = [segment for segment in segments if str(segment.value) == term.strip().lstrip("0")]
    if len(numbered) > 1:
        names = listed((segment.name for segment in numbered), "or")
        raise ShapeStudioError(f"several of its layers have a label {term}; choose {names} by name")
    return numbered
