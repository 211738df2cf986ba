"""Inputs with two readings: the refusal that offers both, and the options that settle them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shapestudio.core.errors import ShapeStudioError

SUBJECT_FOLDERS = "subject/structure"
STRUCTURE_FOLDERS = "structure/subject"
ONE_STRUCTURE = "one-structure"
LAYOUTS = (SUBJECT_FOLDERS, STRUCTURE_FOLDERS, ONE_STRUCTURE)
DROP_POINTS = "drop-points"
DROP_SPECIMENS = "drop-specimens"
ESTIMATE = "estimate"
MISSING_POINTS = (DROP_POINTS, DROP_SPECIMENS, ESTIMATE)
POINT_FRAMES = ("LPS", "RAS")


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about reading files. An empty field means that the evidence must decide.

    Each field is also a command-line option: ``subject_column`` is ``--subject-column``.

    Attributes
    ----------
    layout : {"", "subject/structure", "structure/subject", "one-structure"}
        What the names of the folders, and of the files in them, stand for. With ``one-structure`` every file is
        another subject, whatever its folder.
    subject_column : str
        The column of a table that names the subjects.
    missing : tuple of str
        Values that stand for a missing one, such as ``-999``, or ``age=99`` for one column; ``none`` if all are real.
    date_order : {"", "dmy", "mdy"}
        How to read a date such as 01/02/2024.
    missing_points : {"", "drop-points", "drop-specimens", "estimate"}
        What to do where a specimen lacks a landmark.
    point_frame : {"", "LPS", "RAS"}
        The frame of points whose file does not state one.
    series : str
        The DICOM series to read from a folder with several: its number or its UID.
    voxel_size : str
        In mm, as X,Y,Z, for an image that states none; ``pixdim`` or ``sform`` for a NIfTI header that states two.
    image_axes : str
        Where the axes of an Analyze image point, such as LAS or RAS.
    mesh_unit : str
        The unit of a glTF mesh that cannot be in metres, such as mm.
    slipped_slices : {"", "keep"}
        Whether a label map's thick slices stay where they are, although they have certainly slipped.
    """

    layout: str = ""
    subject_column: str = ""
    missing: tuple[str, ...] = ()
    date_order: str = ""
    missing_points: str = ""
    point_frame: str = ""
    series: str = ""
    voxel_size: str = ""
    image_axes: str = ""
    mesh_unit: str = ""
    slipped_slices: str = ""

    def answered(self, answers: Iterable[tuple[str, str]]) -> "ReadOptions":
        """These options with each ``(field, value)`` set. A field that holds a tuple gains the value."""
        options = self
        for name, value in answers:
            held = getattr(options, name)
            changed: dict[str, Any] = {name: (*held, value) if isinstance(held, tuple) else value}
            options = replace(options, **changed)
        return options


BY_EVIDENCE = ReadOptions()


@dataclass(frozen=True)
class Interpretation:
    """One way to read an input.

    ``option`` is the field of ``ReadOptions``, or of a statistical ``Question``, that chooses it when set to
    ``value``; a field that holds a tuple gains the value. ``preview`` is a few rows of the outcome, headings first.
    """

    option: str
    value: str
    description: str
    preview: tuple[tuple[str, ...], ...] = ()

    def __str__(self) -> str:
        value = self.value if self.value and " " not in self.value else f'"{self.value}"'
        joint = "=" if self.value.startswith("-") else " "
        return f"{self.description} (--{self.option.replace('_', '-')}{joint}{value})"


class AmbiguityError(ShapeStudioError):
    """An input that can be read in several ways. The window asks ``problem``, and offers the ``interpretations``."""

    def __init__(self, problem: str, interpretations: Sequence[Interpretation]) -> None:
        super().__init__(problem, tuple(interpretations))
        self.problem = problem
        self.interpretations = tuple(interpretations)

    def __str__(self) -> str:
        return f"{self.problem}. Say which is meant: {'; or '.join(map(str, self.interpretations))}"
