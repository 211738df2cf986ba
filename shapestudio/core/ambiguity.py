"""Inputs with two readings: the refusal that offers both, and the options that settle them."""

from collections.abc import Sequence
from dataclasses import dataclass

from shapestudio.core.errors import ShapeStudioError


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about reading files. An empty field means that the evidence must decide.

    Each field is also a command-line option: ``subject_column`` is ``--subject-column``.

    Attributes
    ----------
    layout : str
        Which level of the folders is the subject and which the structure.
    subject_column : str
        The column of a table that names the subjects.
    missing : tuple of str
        Values that stand for a missing one, such as ``-999``.
    date_order : {"", "dmy", "mdy"}
        How to read a date such as 01/02/2024.
    missing_points : {"", "drop-points", "drop-specimens"}
        What to leave out where a specimen lacks a landmark.
    point_frame : {"", "LPS", "RAS"}
        The frame of points whose file does not state one.
    """

    layout: str = ""
    subject_column: str = ""
    missing: tuple[str, ...] = ()
    date_order: str = ""
    missing_points: str = ""
    point_frame: str = ""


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
