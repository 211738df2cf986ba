"""What is asked of the shapes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import folded, listed
from shapestudio.geometry.procrustes import ALIGNMENTS, Alignment

Sums = Literal["sequential", "marginal"]
SUMS: tuple[Sums, ...] = get_args(Sums)

DEFAULT_PERMUTATIONS = 5000
# With fewer, no p-value could fall below 0.05 with room to spare.
MIN_PERMUTATIONS, MAX_PERMUTATIONS = 99, 100_000
# Unless the table has such a column, the first in a question stands for the variable that has the second name.
SIZE, CENTROID_SIZE = "size", "centroid size"
# The name of the response, unless another is given.
SHAPE = "shape"


@dataclass(frozen=True)
class Question:
    """What shape, or another response, may depend on: one ``variable``, or the terms of a ``formula``.

    Attributes
    ----------
    variable : str
        A column of groups or numbers.
    adjust : tuple of str
        Columns that are allowed for first, and not tested.
    size : bool
        Scale the shapes to one size, and adjust for the logarithm of centroid size.
    pair_by : str
        The column that names the person, where one person gives several shapes. By default, ``Cohort.people``.
    groups : tuple of str
        The groups of ``variable`` to compare, the reference first. By default, all.
    categorical, numeric : tuple of str
        Columns whose numbers are codes for groups, and those whose numbers are quantities.
    where : tuple of str
        Conditions that a subject must meet, such as ``"age >= 40"``.
    structures : tuple of str
        The structures to take together. By default, all.
    relative_pose : bool
        Whether several structures keep their places relative to each other.
    align : {"rigid", "similarity", "none"}
    permutations, seed : int
        The number of random draws behind each p-value, and their seed.
    formula : str
        In place of ``variable``, such as ``"species * site + spline(age)"``. Every term is tested.
    sums : {"sequential", "marginal"}
        Whether a term is tested given those before it, or given all others that do not contain it.
    levels : mapping of str to sequence of str
        For any column, the groups to compare, the reference first.
    reference : mapping of str to str
        For any column, the group that the others are compared with.
    time : str
        The column of the visits' times. Each person then has an own intercept and slope, and ``variable`` stands for
        the formula ``variable * time``.
    response : str
        A numeric column to explain in place of the shape.
    phases : tuple of str
        One phase to test alone; or two, to test each person's change from the first to the second.
    phase_column : str
        The column that has those phases. By default what the names say, or a column named phase or visit.
    """

    variable: str = ""
    adjust: tuple[str, ...] = ()
    size: bool = False
    pair_by: str = ""
    groups: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    structures: tuple[str, ...] = ()
    relative_pose: bool = True
    align: Alignment = "rigid"
    permutations: int = DEFAULT_PERMUTATIONS
    seed: int = 0
    numeric: tuple[str, ...] = ()
    formula: str = ""
    sums: Sums = "sequential"
    levels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    reference: tuple[tuple[str, str], ...] = ()
    time: str = ""
    response: str = ""
    phases: tuple[str, ...] = ()
    phase_column: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.phases, str) and len(self.phases) > min(len(set(self.phases)), 2):
            raise ShapeStudioError("choose one phase, or two different ones for the change between them")
        for name in ("adjust", "groups", "categorical", "numeric", "where", "structures", "phases"):
            object.__setattr__(self, name, _distinct(getattr(self, name)))
        levels: Mapping[str, tuple[str, ...]] = dict(self.levels)
        object.__setattr__(self, "levels", tuple((name, _distinct(groups)) for name, groups in levels.items()))
        object.__setattr__(self, "reference", tuple((name, str(group)) for name, group in dict(self.reference).items()))
        if self.variable and self.formula:
            raise ShapeStudioError("give a variable to compare or a formula, not both")
        if not (self.variable or self.formula or self.time):
            raise ShapeStudioError("a question needs a variable to compare, a formula or a time")
        if self.groups and not self.variable:
            raise ShapeStudioError("with a formula, choose each column's groups with --levels COLUMN=A,B")
        if not MIN_PERMUTATIONS <= self.permutations <= MAX_PERMUTATIONS:
            raise ShapeStudioError(
                f"choose {MIN_PERMUTATIONS} to {MAX_PERMUTATIONS:,} permutations, not {self.permutations:,}"
            )
        if self.seed < 0:
            raise ShapeStudioError(f"the seed must be 0 or more, not {self.seed}")
        if self.align not in ALIGNMENTS:
            raise ShapeStudioError(f"unknown alignment {self.align}; choose from {', '.join(ALIGNMENTS)}")
        if self.sums not in SUMS:
            raise ShapeStudioError(f"unknown sums of squares {self.sums}; choose from {', '.join(SUMS)}")

    @property
    def has_one_variable(self) -> bool:
        """Whether ``variable`` is all that is tested."""
        return bool(self.variable) and not self.time

    @property
    def is_change(self) -> bool:
        """Whether the change between two phases is tested."""
        return len(self.phases) == 2

    @property
    def phases_text(self) -> str:
        """Such as "at es" or "from visit 1 to visit 3"; empty if all phases are tested."""
        names = [f"{self.phase_column or 'phase'} {phase}" if phase[:1].isdigit() else phase for phase in self.phases]
        return "from {} to {}".format(*names) if self.is_change else "".join(f"at {name}" for name in names)

    @property
    def alignment(self) -> Alignment:
        """``align``, but with scaling where size is adjusted for."""
        return "similarity" if self.size and self.align == "rigid" else self.align

    @property
    def adjustments(self) -> tuple[str, ...]:
        """The names of all that is adjusted for."""
        return (*self.adjust, SIZE) if self.size else self.adjust

    def mentions(self, column: str) -> bool:
        """Whether the question may use the column of this name."""
        names = (self.variable, self.formula, self.pair_by, self.time, self.response, *self.adjust, *self.where)
        return any(mentions(text, column) for text in (*names, *dict(self.levels)))

    def __str__(self) -> str:
        subject = self.variable or self.formula
        clauses = [
            " ".join(filter(None, [subject and f"by {subject}", self.time and f"over {self.time}"])),
            self.phases_text,
            f"adjusted for {listed(self.adjustments, most=20)}" if self.adjustments else "",
            f"paired by {self.pair_by}" if self.pair_by else "",
            f"where {listed(self.where, most=20)}" if self.where else "",
        ]
        return ", ".join(filter(None, clauses))


def mentions(text: str, column: str) -> bool:
    """Whether a formula or a condition has a column's name. It may leave off the unit of ``Age (years)``."""
    return bool(re.search(rf"(?<!\w){re.escape(folded(column).partition(' (')[0])}(?!\w)", folded(text)))


def _distinct(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(map(str, names)))
