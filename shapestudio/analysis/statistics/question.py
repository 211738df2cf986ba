"""What is asked of the shapes."""

from dataclasses import dataclass

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import listed
from shapestudio.geometry.procrustes import ALIGNMENTS, Alignment

DEFAULT_PERMUTATIONS = 5000
# With fewer, no p-value could fall below 0.05 with room to spare.
MIN_PERMUTATIONS, MAX_PERMUTATIONS = 99, 100_000


@dataclass(frozen=True)
class Question:
    """Does shape depend on the column ``variable``, beyond what the columns ``adjust`` explain?"""

    variable: str
    adjust: tuple[str, ...] = ()
    # Scale the shapes to one size, and adjust for the change of shape that comes with size.
    size: bool = False
    # The column that names the person, where one person gives several shapes.
    pair_by: str = ""
    # The groups to compare, the reference first. By default, all.
    groups: tuple[str, ...] = ()
    # Numeric columns whose numbers are codes for groups.
    categorical: tuple[str, ...] = ()
    # Conditions that a subject must meet, such as "age >= 40".
    where: tuple[str, ...] = ()
    # The structures to take together. By default, all.
    structures: tuple[str, ...] = ()
    relative_pose: bool = True
    align: Alignment = "rigid"
    permutations: int = DEFAULT_PERMUTATIONS
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("adjust", "groups", "categorical", "where", "structures"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(dict.fromkeys(value)))
        if not MIN_PERMUTATIONS <= self.permutations <= MAX_PERMUTATIONS:
            raise ShapeStudioError(
                f"choose {MIN_PERMUTATIONS} to {MAX_PERMUTATIONS:,} permutations, not {self.permutations:,}"
            )
        if self.seed < 0:
            raise ShapeStudioError(f"the seed must be 0 or more, not {self.seed}")
        if self.align not in ALIGNMENTS:
            raise ShapeStudioError(f"unknown alignment {self.align}; choose from {', '.join(ALIGNMENTS)}")

    @property
    def alignment(self) -> Alignment:
        """The alignment in effect."""
        return "similarity" if self.size and self.align == "rigid" else self.align

    @property
    def adjustments(self) -> tuple[str, ...]:
        return self.adjust + ("size",) * self.size

    def __str__(self) -> str:
        clauses = [
            f"adjusted for {listed(self.adjustments, most=20)}" if self.adjustments else "",
            f"paired by {self.pair_by}" if self.pair_by else "",
            f"where {listed(self.where, most=20)}" if self.where else "",
        ]
        return ", ".join(filter(None, [f"by {self.variable}", *clauses]))
