"""The subjects that can answer a question, with their shapes and their covariates as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.analysis.statistics.question import Question
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Column, Covariates, Joined
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import repeated_people
from shapestudio.core.words import counted, listed
from shapestudio.models.combined import CombinedPart, combine, parts_of, without_relative_pose

Cohorts = Cohort | Mapping[str, Cohort]

MAX_GROUPS = 20
_MIN_SUBJECTS = 5


@dataclass(frozen=True, eq=False)
class Sample:
    """``values`` (N,) is the variable, or the index into ``groups`` if there are any. ``persons`` (N,) count from 0.

    ``nuisance`` holds the columns (N, k) of each adjustment. ``left_out`` gives the reason for each subject.
    """

    question: Question
    cohort: Cohort
    parts: tuple[CombinedPart, ...]
    groups: tuple[str, ...]
    values: Array
    persons: Array
    nuisance: dict[str, Array]
    left_out: dict[str, str]

    def shapes(self, training: Array | slice = slice(None)) -> Array:
        """(N, M, 3). If the relative pose is to go, the rows ``training`` settle where each structure is put."""
        points = self.cohort.points
        if self.question.relative_pose or len(self.parts) == 1:
            return points
        return without_relative_pose(points, points[training], self.parts, self.question.alignment)


def sample_for(cohorts: Cohorts, covariates: Covariates, question: Question) -> Sample:
    chosen = _structures(cohorts, question)
    whole = combine(chosen)
    # Sorted, so that the permutations and the folds do not depend on the order of the files.
    table = covariates.join(sorted({subject for cohort in chosen for subject in cohort.subjects}))
    variable = table.column(question.variable)
    adjustments = [table.column(name) for name in question.adjust]
    person = [table.column(question.pair_by)] if question.pair_by else []
    if variable in (*adjustments, *person):
        raise ShapeStudioError(f"{variable.name} is the variable, so it cannot also be adjusted for or paired by")
    coded = [table.column(name) for name in question.categorical]
    wanted = tuple(dict.fromkeys(map(variable.level, question.groups)))
    rows, left_out = _usable_rows(table, whole, question, [variable, *adjustments, *person], wanted)
    for column in (variable, *adjustments):
        if column.problem and column not in coded and not (wanted and column is variable):
            raise ShapeStudioError(column.problem)

    kept = variable.take(rows)
    if len(kept.levels) < 2:
        raise ShapeStudioError(f"{variable.name} is {kept.levels[0]} for every subject, so there is nothing to compare")
    groups = (wanted or kept.levels) if wanted or variable in coded or variable.is_grouping else ()
    people = person[0].take(rows).texts if person else repeated_people([table.subjects[row] for row in rows])
    persons = np.unique(people, return_inverse=True)[1] if people else np.arange(len(rows))
    values = _group_indices(kept, groups, persons) if groups else np.asarray(kept.numbers)
    cohort = whole.select(table.subjects[row] for row in rows)
    parts = parts_of(chosen)
    nuisance = {column.name: _as_numbers(column.take(rows), column in coded) for column in adjustments}
    if question.size:
        spans = [slice(None)] if question.relative_pose else [part.span for part in parts]
        nuisance["centroid size"] = np.stack([_log_size(cohort.points[:, span]) for span in spans], axis=1)
    return Sample(question, cohort, parts, groups, values, persons, nuisance, left_out)


def _structures(cohorts: Cohorts, question: Question) -> list[Cohort]:
    named = {cohorts.structure: cohorts} if isinstance(cohorts, Cohort) else cohorts
    for name in question.structures:
        if name not in named:
            raise ShapeStudioError(f"there is no structure named {name}; choose from {listed(named, most=20)}")
    return [named[name] for name in question.structures or named]


def _usable_rows(
    table: Joined, whole: Cohort, question: Question, needed: list[Column], groups: tuple[str, ...]
) -> tuple[list[int], dict[str, str]]:
    selected, complete, absent = set(table.where(*question.where)), set(whole.subjects), set(table.absent)
    rows, left_out = [], {}
    for row, subject in enumerate(table.subjects):
        missing = [column.name for column in needed if not column.texts[row]]
        if subject in absent:
            left_out[subject] = "no row in the table"
        elif subject not in selected:
            left_out[subject] = f"outside the filter {listed(question.where)}"
        elif missing:
            left_out[subject] = f"no value for {listed(missing, 'or')}"
        elif groups and needed[0].texts[row] not in groups:
            left_out[subject] = "in another group"
        elif subject not in complete:
            left_out[subject] = "a structure is missing"
        else:
            rows.append(row)
    if len(rows) < _MIN_SUBJECTS:
        reasons = f" (left out: {'; '.join(dict.fromkeys(left_out.values()))})" if left_out else ""
        raise ShapeStudioError(f"statistics need at least {_MIN_SUBJECTS} subjects, not {len(rows)}{reasons}")
    return rows, left_out


def _group_indices(column: Column, groups: tuple[str, ...], persons: Array) -> Array:
    if len(groups) > MAX_GROUPS:
        raise ShapeStudioError(f"{column.name} has {len(groups)} groups, and at most {MAX_GROUPS} can be compared")
    indices = np.array([groups.index(text) for text in column.texts])
    for index, group in enumerate(groups):
        if (count := len(set(persons[indices == index]))) < 2:
            raise ShapeStudioError(
                f"the group '{group}' of {column.name} has {counted(count, 'subject')}, and needs at least 2; "
                "correct the table, or choose the groups to compare"
            )
    return indices


def _as_numbers(column: Column, coded: bool) -> Array:
    if column.numbers is not None and not coded:
        return column.numbers[:, None]
    if len(column.levels) > MAX_GROUPS and not coded:
        raise ShapeStudioError(
            f"{column.name} is text with {len(column.levels)} different values, such as '{column.levels[0]}'; "
            "write it as numbers, or mark it as categorical to adjust for each value"
        )
    return (np.array(column.texts)[:, None] == np.array(column.levels[1:], str)).astype(float)


def _log_size(shapes: Array) -> Array:
    return np.log(np.maximum(shapes.var(axis=1).sum(axis=1), 1e-300)) / 2
