"""One phase, or the change between two, as the subject of a test."""

from collections.abc import Mapping, Sequence

from shapestudio.core.covariates import Column, Joined
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.subject import Subject
from shapestudio.core.words import folded, listed

# The columns that tell a person's shapes apart, the likeliest first. The first is what the subjects' names say, where
# the table has a column "phase" too.
_HEADINGS = ("shape phase", "phase", "visit", "session", "timepoint", "time point")


def phase_column(columns: Sequence[Column]) -> Column | None:
    """The column of the phases or visits, if one has a usual name."""
    return next((column for heading in _HEADINGS for column in columns if folded(column.name) == heading), None)


def in_phases(
    table: Joined, column_name: str, phases: Sequence[str], identities: Sequence[Subject], people: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Find each person's shapes in one or two phases. The two sides of a person are followed apart.

    Parameters
    ----------
    table : Joined
    column_name : str
        The column of the phases; if empty, the one with a usual name.
    phases : sequence of one or two str
    identities : sequence of Subject
        In the order of the table's subjects.
    people : mapping of str to str
        Each subject's person.

    Returns
    -------
    ends : dict of str to str
        For each subject in the first phase, the same person's subject in the last.
    left_out : dict of str to str
        The reason for each subject of a person who lacks one of the phases.
    """
    column = table.column(column_name) if column_name else phase_column(table.columns)
    if column is None:
        raise ShapeStudioError("the subjects' names show no phases, and the table has no column named phase or visit")
    wanted = [column.level(phase) for phase in phases]
    series: dict[tuple[str, str], dict[str, list[str]]] = {}
    for subject, phase in zip(identities, column.texts, strict=True):
        side = "" if folded(phase) == subject.side else subject.side
        series.setdefault((people[subject.id] or subject.id, side), {}).setdefault(phase, []).append(subject.id)
    ends, left_out = dict[str, str](), dict[str, str]()
    for own in series.values():
        if lacking := [phase for phase in wanted if phase not in own]:
            reason = f"no shape of the same person with {column.name} {listed(lacking, 'or')}"
            left_out |= {name: reason for names in own.values() for name in names}
        elif len(wanted) == 1:
            ends |= {name: name for name in own[wanted[0]]}
        elif twins := [own[phase] for phase in wanted if len(own[phase]) > 1]:
            raise ShapeStudioError(f"{listed(twins[0])} are one person's in the same {column.name}; keep one of them")
        else:
            ends[own[wanted[0]][0]] = own[wanted[1]][0]
    if not ends:
        raise ShapeStudioError(
            f"nobody has a shape in both {listed(wanted)}; if the names do not show whose each shape is, "
            "pair them by the column that does"
        )
    return ends, left_out
