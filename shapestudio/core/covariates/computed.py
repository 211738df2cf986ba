"""Covariates that were computed from the shapes, beside those of the user's table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from shapestudio.core.covariates.column import Column
from shapestudio.core.covariates.table import Covariates, Joined
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.subject import Subject
from shapestudio.core.words import folded

# In a file, a column of groups that were made from shape has a companion with this ending, which says "shape".
MADE_FROM, SHAPE = "_made_from", "shape"


@dataclass(frozen=True, eq=False)
class ComputedColumn(Column):
    """A measurement, a score or a grouping that comes from the shapes.

    Attributes
    ----------
    subjects : tuple of str
        Whose each value is, by the exact names of the cohort.
    circular : bool
        Whether it groups the subjects by their shape, as clusters do. Such groups differ in shape by construction, so
        testing shape, or anything computed from shape, against them is refused.
    """

    subjects: tuple[str, ...] = ()
    circular: bool = False

    @classmethod
    def by_subject(
        cls, name: str, subjects: Iterable[str], values: Iterable[Any], circular: bool = False
    ) -> "ComputedColumn":
        """From a number or a group's name for each of the ``subjects``. None and NaN are missing."""
        column = replace(cls.of(name, values), subjects=tuple(subjects), circular=circular)  # type: ignore[call-arg]
        assert isinstance(column, ComputedColumn)
        if len(column.subjects) != len(column.texts):
            raise ShapeStudioError(f"{name} has {len(column.texts)} values for {len(column.subjects)} subjects")
        return column

    def take(self, rows: Sequence[int]) -> "ComputedColumn":
        """These rows, in this order. Row -1 gives a missing value."""
        taken, subjects = super().take(rows), (*self.subjects, "")
        assert isinstance(taken, ComputedColumn)
        return replace(taken, subjects=tuple(subjects[row] for row in rows))

    def of_subjects(self, subjects: Iterable[str]) -> "ComputedColumn":
        """In the order of ``subjects``, with a missing value for each one that it does not know."""
        rows = {subject: row for row, subject in enumerate(self.subjects)}
        return self.take([rows.get(subject, -1) for subject in subjects])


@dataclass(frozen=True, eq=False)
class ExtendedCovariates(Covariates):
    """A table with ``computed`` columns, which ``join`` puts after the table's own. ``with_columns`` makes it."""

    computed: tuple[ComputedColumn, ...] = ()

    def join(self, subjects: Iterable[str | Subject]) -> Joined:
        """As for any table. Where the table has a column of the same name, the computed one is ``computed NAME``."""
        joined = super().join(subjects)
        columns = list(joined.columns)
        for column in self.computed:
            is_taken = folded(column.name) in {folded(each.name) for each in columns}
            name = f"computed {column.name}" if is_taken else column.name
            columns.append(replace(column.of_subjects(joined.subjects), name=name))
        return replace(joined, columns=tuple(columns))


def with_columns(covariates: Covariates | None, *columns: ComputedColumn) -> Covariates:
    """A table with further columns that were computed from the shapes.

    Parameters
    ----------
    covariates : Covariates or None
        The user's table, if there is one.
    *columns : ComputedColumn

    Returns
    -------
    Covariates
    """
    if covariates is None:
        subjects = dict.fromkeys(subject for column in columns for subject in column.subjects)
        covariates = replace(Covariates.of(subject=subjects), subject_column="subject")
    earlier = covariates.computed if isinstance(covariates, ExtendedCovariates) else ()
    own = {field.name: getattr(covariates, field.name) for field in fields(Covariates)}
    return ExtendedCovariates(**own, computed=(*earlier, *columns))


def is_circular(table: Joined, column: Column) -> bool:
    """Whether this column of the ``table`` groups the subjects by their shape, be it computed or read from a file."""
    if isinstance(column, ComputedColumn):
        return column.circular
    return any(folded(each.name) == folded(column.name + MADE_FROM) and SHAPE in each.texts for each in table.columns)
