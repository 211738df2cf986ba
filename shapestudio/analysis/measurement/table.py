"""A cohort's measurements, with a row for each subject."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.covariates.computed import ComputedColumn
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.subject import Subject
from shapestudio.core.words import Displayed, folded, listed


@dataclass(frozen=True, eq=False)
class MeasuredColumn:
    """One measurement of every subject.

    Attributes
    ----------
    name, unit : str
    values : array (N,)
        NaN where a subject has none.
    meaning : str
        Its definition in words.
    kind : str
        That of its definition, or "stroke volume" or "ejection fraction".
    """

    name: str
    unit: str
    values: Array
    meaning: str
    kind: str

    @property
    def heading(self) -> str:
        """The name, with the unit unless that is part of it."""
        return heading_of(self.name, self.unit)

    @property
    def spans_phases(self) -> bool:
        """Whether it is of a person's whole cycle, and so is the same in each of the phases."""
        return self.kind in ("stroke volume", "ejection fraction")


@dataclass(frozen=True, eq=False)
class MeasurementTable(Displayed):
    """What ``measure`` gives. ``table["name"]`` is a measurement's values (N,).

    Attributes
    ----------
    identities : tuple of Subject
    columns : tuple of MeasuredColumn
    notes : tuple of str
        Sentences on values that are missing, or that need care.
    """

    identities: tuple[Subject, ...]
    columns: tuple[MeasuredColumn, ...]
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Array:
        return self.column(name).values

    @property
    def subjects(self) -> tuple[str, ...]:
        return tuple(each.id for each in self.identities)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.columns)

    @property
    def phases(self) -> tuple[str, ...]:
        """In order of time; none unless there are several."""
        phases = tuple(dict.fromkeys(each.phase for each in self.identities if each.phase))
        return phases if len(phases) > 1 else ()

    def column(self, name: str) -> MeasuredColumn:
        """The column of this name. The refusal lists the choices."""
        if name not in self.names:
            raise ShapeStudioError(f"there is no measurement named {name}; choose {listed(self.names, 'or', most=20)}")
        return self.columns[self.names.index(name)]

    def as_covariates(self) -> list[ComputedColumn]:
        """For ``with_columns``, which puts them beside a table's own covariates."""
        return [ComputedColumn.by_subject(each.name, self.subjects, each.values) for each in self.columns]

    def curves(self, name: str) -> tuple[tuple[Subject, ...], Array]:
        """The P people, or sides of people, and a measurement (P, T) through their ``phases``."""
        people, rows = self.rows_by_phase()
        return people, np.append(self[name], np.nan)[rows]

    def by_person(self) -> "MeasurementTable":
        """A row for each person and side, and a column ``NAME_PHASE`` for each measurement and phase."""
        if not self.phases:
            return self
        columns = []
        for column in self.columns:
            curves = self.curves(column.name)[1]
            if column.spans_phases:
                columns.append(replace(column, values=curves[:, 0]))
                continue
            for phase, values in zip(self.phases, curves.T, strict=True):
                named = replace(column, name=f"{column.name}_{phase}", meaning=f"{column.meaning} at {phase}")
                columns.append(replace(named, values=values))
        return MeasurementTable(self.rows_by_phase()[0], tuple(columns), self.notes)

    def with_ejection(self) -> "MeasurementTable":
        """With the stroke volume and the ejection fraction of each volume, from its largest and smallest phase."""
        rows, added, lacking = self.rows_by_phase()[1], [], dict[str, None]()
        for volume in (each for each in self.columns if each.kind == "volume"):
            people, curves = self.curves(volume.name)
            stroke = np.ptp(curves, axis=1)
            partly = np.isnan(stroke) & ~np.isnan(curves).all(axis=1)
            lacking |= dict.fromkeys(each.id for each, lacks in zip(people, partly, strict=True) if lacks)
            stem = volume.name.removesuffix("volume_mm3") if volume.name.endswith("volume_mm3") else f"{volume.name}_"
            meaning, share = f"the range of {volume.meaning} over the phases", 100 * stroke / curves.max(axis=1)
            for name, unit, kind, values, words in (
                ("stroke_volume_mm3", "mm³", "stroke volume", stroke, meaning),
                ("ejection_fraction_pct", "%", "ejection fraction", share, f"{meaning}, as a share of the largest"),
            ):
                of_rows = np.full(len(self.identities) + 1, np.nan)
                of_rows[rows] = values[:, None]
                if np.isfinite(values).any() and folded(stem + name) not in map(folded, self.names):
                    added.append(MeasuredColumn(stem + name, unit, of_rows[:-1], words, kind))
        notes = [f"No ejection fraction, for lack of a phase: {everyone(lacking)}."] if lacking else []
        return replace(self, columns=(*self.columns, *added), notes=(*self.notes, *notes))

    def rows_by_phase(self) -> tuple[tuple[Subject, ...], Array]:
        """The P people and sides, and their rows (P, T); -1 for a phase that one lacks."""
        phases, rows = self.phases, dict[tuple[str, str], dict[str, int]]()
        for row, each in enumerate(self.identities):
            if each.phase in phases:
                rows.setdefault((each.person, each.side), {})[each.phase] = row
        firsts = (self.identities[next(iter(own.values()))] for own in rows.values())
        people = tuple(replace(each, id=_name_without_phase(each), phase="") for each in firsts)
        table = [[own.get(phase, -1) for phase in phases] for own in rows.values()]
        return people, np.array(table, int).reshape(len(people), len(phases))


def _name_without_phase(subject: Subject) -> str:
    shorter = subject.id.removesuffix(f"_{subject.phase}")
    return shorter if shorter != subject.id else "_".join(filter(None, (subject.person, subject.side)))


def everyone(subjects: Iterable[str]) -> str:
    """All of them by name, as a result must list those that it leaves out."""
    names = list(subjects)
    return listed(names, most=len(names))


def joined_tables(tables: Sequence[MeasurementTable]) -> MeasurementTable:
    """The rows of several tables, one under another."""
    own: list[Mapping[str, MeasuredColumn]] = [dict(zip(each.names, each.columns, strict=True)) for each in tables]
    columns = {name: column for each in own for name, column in each.items()}

    def values(name: str) -> Array:
        parts = (table[name] if name in table.names else np.full(len(table.identities), np.nan) for table in tables)
        return np.concatenate(list(parts))

    return MeasurementTable(
        tuple(each for table in tables for each in table.identities),
        tuple(replace(column, values=values(name)) for name, column in columns.items()),
        tuple(dict.fromkeys(note for table in tables for note in table.notes)),
    )


def heading_of(name: str, unit: str) -> str:
    """A measurement's name, with its unit unless that is part of it."""
    return name if name.endswith(("_mm3", "_mm2", "_pct")) else f"{name} ({unit})"


def value_text(value: float, unit: str = "") -> str:
    """To about four digits, with its unit if one is given; a dash if it is missing."""
    if np.isnan(value):
        return "–"
    decimals = int(np.clip(3 - np.floor(np.log10(abs(value) or 1000)), 0, 6))
    return f"{value:,.{decimals}f}{unit if unit in ('', '°', '%') else f' {unit}'}"
