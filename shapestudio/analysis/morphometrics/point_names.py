"""The user's names for landmarks, as indices."""

from collections.abc import Iterable, Sequence

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import folded, listed


def point_names(cohort: Cohort) -> tuple[str, ...]:
    """The labels of its points; a point without one has its number, from 1."""
    labels = cohort.point_labels or ("",) * cohort.points.shape[1]
    return tuple(label or str(number) for number, label in enumerate(labels, 1))


def rows_by_name(names: Sequence[str]) -> dict[str, list[int]]:
    """The points that each folded name may mean. Where no name is a number, numbers from 1 serve too."""
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        rows.setdefault(folded(name), []).append(row)
    if not any(name.isdecimal() for name in names):
        rows |= {str(row + 1): [row] for row in range(len(names))}
    return rows


def index_pairs(pairs: Iterable[Sequence[str | int]], cohort: Cohort) -> list[tuple[int, int]]:
    """Pairs of names as pairs of indices of the ``cohort``'s points."""
    names = point_names(cohort)
    rows = rows_by_name(names)

    def index(label: str) -> int:
        found = rows.get(folded(label), [])
        found = [row for row in found if names[row] == label] or found
        if len(found) != 1:
            amount = "several points" if found else "no point"
            raise ShapeStudioError(f"{cohort.structure} has {amount} named '{label}'; its points are {listed(names)}")
        return found[0]

    return [(index(str(first)), index(str(second))) for first, second in pairs]
