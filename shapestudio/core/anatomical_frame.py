"""Which way a mean shape stands, and whether its directions have anatomical names."""

from dataclasses import dataclass
from typing import Literal

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError

# "scanner": the files state the patient's axes, and the subjects agree in them. "shared": they agree, in unnamed axes.
FrameSource = Literal["landmarks", "user", "scanner", "shared", "principal axes", "unknown"]

_SENTENCES: dict[FrameSource, str] = {
    "landmarks": "The anatomical frame was set by landmarks.",
    "user": "The anatomical frame was set on the mean shape.",
    "scanner": "The mean shape has the subjects' average orientation in the patient axes that their files state.",
    "shared": "The mean shape has the subjects' average orientation; their files do not name its directions.",
    "principal axes": "The subjects share no frame, so the mean shape stands on its principal axes.",
    "unknown": "The anatomical directions of the mean shape are not known.",
}


def is_anatomical(source: FrameSource) -> bool:
    """Whether +x, +y and +z are known to be left, posterior and superior. Only then may a view be named so."""
    return source in ("landmarks", "user", "scanner")


def frame_sentence(source: FrameSource) -> str:
    """How the mean shape came to stand as it does, for a caption or a report."""
    return _SENTENCES[source]


@dataclass(frozen=True, eq=False)
class AnatomicalFrame:
    """A cohort's mean shape, turned so that +x is left, +y posterior and +z superior.

    Attributes
    ----------
    points : array (M, 3)
        In mm, and in the cohort's correspondence.
    faces : array (F, 3)
    source : FrameSource
        How it came to stand so. With "shared", "principal axes" or "unknown", the axes have no anatomical names.
    """

    points: Array
    faces: Array
    source: FrameSource = "user"

    @property
    def anatomical(self) -> bool:
        """Whether the directions have anatomical names."""
        return is_anatomical(self.source)

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", frozen(self.points))
        if self.points.ndim != 2 or self.points.shape[1] != 3:
            raise ShapeStudioError(f"a frame's points must have the shape (M, 3), not {self.points.shape}")
