"""The user's names for landmarks, as indices."""

from collections.abc import Iterable, Sequence

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import folded, listed


def point_names(labels: Sequence[str], count: int) -> tuple[str, ...]:
    """The ``labels`` of ``count`` points; a point without one has its number, from 1."""
    return tuple((labels[row] if labels else "") or str(row + 1) for row in range(count))


def index_pairs(pairs: Iterable[Sequence[str | int]], names: Sequence[str], structure: str) -> list[tuple[int, int]]:
    """Pairs of labels as pairs of indices into ``names``. Where no name is a number, numbers from 1 serve too."""
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        rows.setdefault(folded(name), []).append(row)
    if not any(name.isdecimal() for name in names):
        rows |= {str(row + 1): [row] for row in range(len(names))}

    def index(label: str) -> int:
        found = rows.get(folded(label), [])
        found = [row for row in found if names[row] == label] or found
        if len(found) != 1:
            amount = "several points" if found else "no point"
            raise ShapeStudioError(f"{structure} has {amount} named '{label}'; its points are {listed(names)}")
        return found[0]

    return [(index(str(first)), index(str(second))) for first, second in pairs]
