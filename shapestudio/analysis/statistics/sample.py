"""The subjects that can answer a question, with their shapes and their covariates as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.analysis.statistics.comparisons import MAX_GROUPS
from shapestudio.analysis.statistics.formula import Factor, Term, others_than, parse_formula
from shapestudio.analysis.statistics.model_matrix import ModelMatrix, Variable
from shapestudio.analysis.statistics.phases import in_phases
from shapestudio.analysis.statistics.question import CENTROID_SIZE, SHAPE, SIZE, Question
from shapestudio.analysis.statistics.response import Response
from shapestudio.core.anatomical_frame import FrameSource
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Column, Covariates, Joined
from shapestudio.core.covariates.computed import ComputedColumn, is_circular
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import Subject
from shapestudio.core.words import counted, folded, listed
from shapestudio.geometry.anatomy.frames import upright
from shapestudio.geometry.procrustes import Alignment, align_shapes
from shapestudio.models.combined import CombinedPart, combine, parts_of, without_relative_pose

Cohorts = Cohort | Mapping[str, Cohort]

_MIN_SUBJECTS = 5


@dataclass(frozen=True, eq=False)
class Sample:
    """The N subjects of one question, in the order of their names.

    Attributes
    ----------
    question : Question
    cohort : Cohort
    parts : tuple of CombinedPart
    response : Response or None
        None if the shapes are the response.
    alignment : {"rigid", "similarity", "none"}
        The one in effect: where size is in the model, the shapes are scaled.
    matrix : ModelMatrix
    adjustments : tuple of Term
        The matrix's first terms, which are not tested.
    time : str
        The variable in which each person has a slope, if any.
    people : tuple of str
        Each subject's person.
    left_out : dict of str to str
        The reason for each subject that is not here.
    joined_on : str
        The table's column that names the subjects; empty without a table.
    remarks : tuple of str
        Sentences on how the files and the table were read.
    frame : FrameSource
        What settled how the shapes stand.
    """

    question: Question
    cohort: Cohort
    parts: tuple[CombinedPart, ...]
    response: Response | None
    alignment: Alignment
    matrix: ModelMatrix
    adjustments: tuple[Term, ...]
    time: str
    people: tuple[str, ...]
    left_out: dict[str, str]
    joined_on: str
    remarks: tuple[str, ...]
    frame: FrameSource

    @property
    def persons(self) -> Array:
        """(N,) the people, counted from 0 in the order of their names."""
        return np.unique(self.people, return_inverse=True)[1]

    @property
    def tested(self) -> tuple[Term, ...]:
        """The terms after the adjustments."""
        return self.matrix.terms[len(self.adjustments) :]

    @property
    def variable(self) -> Variable:
        """That of a question about one variable."""
        return self.matrix.variables[self.tested[0][0].variable]

    def given(self, term: Term) -> tuple[Term, ...]:
        """The terms that the test of ``term`` is adjusted for."""
        terms = self.matrix.terms
        return terms[: terms.index(term)] if self.question.sums == "sequential" else others_than(term, terms)

    def shapes(self, training: Array | slice = slice(None)) -> Array:
        """(N, M, 3). If the relative pose is to go, the rows ``training`` settle where each structure is put."""
        points = self.cohort.points
        if self.question.relative_pose or len(self.parts) == 1:
            return points
        return without_relative_pose(points, points[training], self.parts, self.alignment)


def sample_for(data: Cohorts | Response, covariates: Covariates | None, question: Question) -> Sample:
    """Join the table to the subjects, and keep those that have all that the question needs.

    Parameters
    ----------
    data : Cohort, mapping of str to Cohort, or Response
    covariates : Covariates or None
        Without a table, a question can use only ``size``, and the subjects' ``side`` and ``phase``.
    question : Question

    Returns
    -------
    Sample

    Raises
    ------
    AmbiguityError
        If a column that is used can be read in two ways.
    """
    response = data if isinstance(data, Response) else None
    chosen = [data.cohort] if isinstance(data, Response) else _structures(data, question)
    whole, parts = combine(chosen), parts_of(chosen)
    whole = whole.select(sorted(whole.subjects))
    points, frame = upright(whole, question.align)
    whole = whole if points is whole.points else replace(whole, points=points)
    identities = {each.id: each for cohort in reversed(chosen) for each in cohort.identities}
    # Sorted, so that the folds do not depend on the order of the files.
    names = sorted(identities)
    table = joined_table(covariates, [identities[name] for name in names])
    adjustments, tested = _terms(table, question)
    factors = [factor for term in (*adjustments, *tested) for factor in term if factor.variable != CENTROID_SIZE]
    used = list(dict.fromkeys(factor.variable for factor in factors))
    is_given = not question.response or (response and response.name == question.response)
    outcome = "" if is_given else table.column(question.response).name
    _refuse_circular(table, tested, outcome)
    if outcome and (response or outcome in used):
        cause = "another is given" if response else "it is in the model"
        raise ShapeStudioError(f"{outcome} cannot be the response, since {cause}")
    levels = _chosen_levels(table, question)
    needed = [*used, *filter(None, [outcome, question.pair_by])]
    person_of = (
        table.people(question.pair_by) if question.pair_by else {name: identities[name].person for name in names}
    )
    ends, left_out = dict(zip(names, names, strict=True)), _without_response(whole, response)
    if question.phases:
        everyone = [identities[name] for name in names]
        ends, lacking = in_phases(table, question.phase_column, question.phases, everyone, person_of)
        left_out = lacking | {name: left_out[name] for name in left_out.keys() - (set(names) - {*ends, *ends.values()})}
    subjects, left_out = _usable_subjects(table, ends, left_out, question, needed, levels, outcome)

    time = table.column(question.time).name if question.time else ""
    coded = [*question.categorical, *levels, *(each.variable for each in factors if each.transform == "groups")]
    coded += [name for name, _ in question.reference]
    numeric = [*question.numeric, *(each.variable for each in factors if each.transform not in ("", "groups"))]
    numeric += filter(None, [time, outcome])
    columns = {name: table.resolve(name, subjects, categorical=coded, numeric=numeric) for name in used}
    references = {table.column(name).name: group for name, group in question.reference}
    variables = {name: _variable(columns[name], levels.get(name, ()), references.get(name)) for name in used}

    cohort = whole.select(subjects)
    # For a change, each subject's later shape follows all the earlier ones.
    observed = [*subjects, *(ends[name] for name in subjects if question.is_change)]
    if outcome:
        columns[outcome] = table.resolve(outcome, observed, categorical=coded, numeric=numeric)
        response = Response(whole.select(observed), np.asarray(columns[outcome].numbers), outcome)
    elif response:
        rows = {subject: row for row, subject in enumerate(response.cohort.subjects)}
        values = response.values[[rows[subject] for subject in observed]]
        response = replace(response, cohort=whole.select(observed), values=values)
    sizes = _sizes(cohort, parts, question, (*adjustments, *tested))
    in_model = {factor.variable for term in (*adjustments, *tested) for factor in term}
    adjustments += tuple((Factor(name, "log"),) for name in sizes if name not in in_model)
    notes = [note for column in columns.values() for note in column.notes]
    sample = Sample(
        question=question,
        cohort=cohort,
        parts=parts,
        response=response,
        alignment="similarity" if sizes and question.align == "rigid" else question.align,
        matrix=ModelMatrix((*adjustments, *tested), variables | sizes),
        adjustments=adjustments,
        time=time,
        people=tuple(person_of[subject] for subject in subjects),
        left_out=left_out,
        joined_on=table.key if covariates else "",
        remarks=(*whole.notes, *([table.statement] if covariates else []), *notes),
        frame=frame,
    )
    _check_groups(sample, {table.column(name).name for name in coded})
    return _as_change(sample, whole.select(observed)) if question.is_change else sample


def joined_table(covariates: Covariates | None, subjects: Sequence[Subject]) -> Joined:
    """The table's row for each subject. With no table, the only columns are the subjects' sides and phases."""
    bare = replace(Covariates.of(subject=[each.id for each in subjects]), subject_column="subject")
    return (covariates or bare).join(subjects)


def _as_change(sample: Sample, both: Cohort) -> Sample:
    """With the later values less the earlier as the response. Shapes are aligned first, all to one mean."""
    cohort, response = sample.cohort, sample.response
    if response is None:
        shapes = align_shapes(replace(sample, cohort=both).shapes(), sample.alignment)
        cohort, response = replace(cohort, points=shapes[: len(cohort)]), Response(both, shapes, SHAPE, "mm", True)
    earlier, later = np.split(response.values, 2)
    change = replace(response, cohort=cohort, values=later - earlier, name=f"change in {response.name}")
    return replace(sample, cohort=cohort, response=change)


def _structures(cohorts: Cohorts, question: Question) -> list[Cohort]:
    named = {cohorts.structure: cohorts} if isinstance(cohorts, Cohort) else cohorts
    for name in question.structures:
        if name not in named:
            raise ShapeStudioError(f"there is no structure named {name}; choose from {listed(named, most=20)}")
    return [named[name] for name in question.structures or named]


def _terms(table: Joined, question: Question) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """The adjustments and the tested terms, with the table's own names for their variables."""

    def named(factor: Factor) -> Factor:
        name = folded(factor.variable)
        if name in (SIZE, CENTROID_SIZE) and not any(
            folded(each.name).partition(" (")[0] == name for each in table.columns
        ):
            return replace(factor, variable=CENTROID_SIZE, transform=factor.transform or "log")
        return replace(factor, variable=table.column(factor.variable).name)

    tested = parse_formula(question.formula) if question.formula else ()
    if question.variable:
        tested = ((Factor(question.variable),),)
    tested = tuple(dict.fromkeys(tuple(dict.fromkeys(map(named, term))) for term in tested))
    names = {factor.variable for term in tested for factor in term}
    time = Factor(table.column(question.time).name) if question.time else None
    if time and time.variable not in names:
        tested = (*tested, (time,), (*tested[0], time)) if question.variable else ((time,), *tested)
        names.add(time.variable)
    adjustments = tuple(dict.fromkeys((named(Factor(name)),) for name in question.adjust))
    person = [table.column(question.pair_by).name] if question.pair_by else []
    if twice := names & {*person, *(term[0].variable for term in adjustments)}:
        role = "the variable" if question.has_one_variable else "in the formula"
        raise ShapeStudioError(f"{min(twice)} is {role}, so it cannot also be adjusted for or paired by")
    return adjustments, tested


def _refuse_circular(table: Joined, tested: Sequence[Term], outcome: str) -> None:
    """Groups that were made from shape may explain a column of the user's table, and nothing else."""
    if outcome and not isinstance(table.column(outcome), ComputedColumn):
        return
    names = {factor.variable for term in tested for factor in term}
    for column in table.columns:
        if column.name in names and is_circular(table, column):
            raise ShapeStudioError(
                f"the groups of {column.name} were made from the shapes, so testing {outcome or 'shape'} against them "
                "is circular: they would differ even in pure noise. Test them against something that is not shape, "
                "such as age, as the response"
            )


def _chosen_levels(table: Joined, question: Question) -> dict[str, tuple[str, ...]]:
    asked = [*question.levels, (question.variable, question.groups)]
    columns = [(table.column(name), groups) for name, groups in asked if groups]
    return {column.name: tuple(dict.fromkeys(map(column.level, groups))) for column, groups in columns}


def _without_response(whole: Cohort, response: Response | None) -> dict[str, str]:
    """The reason for each subject that has no shape, or no value of the response."""
    left_out = {each.subject: each.reason for each in reversed(whole.left_out) if each.subject not in whole.subjects}
    if response:
        unknown = ~np.isfinite(response.values.reshape(len(whole), -1)).all(axis=1)
        left_out |= dict.fromkeys(np.array(response.cohort.subjects)[unknown].tolist(), f"no value for {response.name}")
    return left_out


def _usable_subjects(
    table: Joined,
    ends: Mapping[str, str],
    unusable: Mapping[str, str],
    question: Question,
    needed: Sequence[str],
    levels: Mapping[str, tuple[str, ...]],
    outcome: str,
) -> tuple[list[str], dict[str, str]]:
    """``ends`` holds the candidates, each with its later shape for a change, and otherwise with itself."""
    selected, absent = set(table.where(*question.where)), set(table.absent)
    columns = [table.column(name) for name in dict.fromkeys([*needed, *levels])]
    outcomes = dict(zip(table.subjects, table.column(outcome).texts, strict=True)) if outcome else {}
    subjects, left_out = [], dict(unusable)
    for row, subject in enumerate(table.subjects):
        missing = [column.name for column in columns if not column.texts[row]]
        if subject in left_out or subject not in ends:
            continue
        if subject in absent and (missing or subject not in selected):
            left_out[subject] = "no row in the table"
        elif subject not in selected:
            left_out[subject] = f"outside the filter {listed(question.where)}"
        elif missing:
            left_out[subject] = f"no value for {listed(missing, 'or')}"
        elif any(column.texts[row] not in levels[column.name] for column in columns if column.name in levels):
            left_out[subject] = "in another group"
        elif ends[subject] in unusable or outcomes.get(ends[subject]) == "":
            left_out[subject] = "no value in the later phase"
        else:
            subjects.append(subject)
    if len(subjects) < _MIN_SUBJECTS:
        reasons = f" (left out: {'; '.join(dict.fromkeys(left_out.values()))})" if left_out else ""
        raise ShapeStudioError(f"statistics need at least {_MIN_SUBJECTS} subjects, not {len(subjects)}{reasons}")
    return subjects, dict(sorted(left_out.items()))


def _variable(column: Column, levels: tuple[str, ...], reference: str | None) -> Variable:
    if column.numbers is not None:
        return Variable(column.name, np.asarray(column.numbers), dates=column.dates)
    groups = levels or column.levels
    if reference is not None:
        groups = tuple(dict.fromkeys([column.level(reference), *groups]))
    indices = {group: index for index, group in enumerate(groups)}
    return Variable(column.name, np.array([indices[text] for text in column.texts]), groups)


def _sizes(
    cohort: Cohort, parts: Sequence[CombinedPart], question: Question, terms: Sequence[Term]
) -> dict[str, Variable]:
    """The centroid sizes, in mm, that the model needs. Structures that are each scaled on their own have one each."""
    spans = {CENTROID_SIZE: slice(None)} if any(f.variable == CENTROID_SIZE for term in terms for f in term) else {}
    if question.size and spans:
        raise ShapeStudioError("size is in the model already, so it cannot also be adjusted for")
    if question.size and not question.relative_pose and len(parts) > 1:
        spans = {f"{CENTROID_SIZE} of {part.structure}": part.span for part in parts}
    elif question.size:
        spans = {CENTROID_SIZE: slice(None)}
    if spans and not cohort.points.size:
        raise ShapeStudioError("there are no shapes, so their size is not known")
    return {
        name: Variable(name, np.sqrt([points.var(axis=0).sum() * len(points) for points in cohort.points[:, span]]))
        for name, span in spans.items()
    }


def _check_groups(sample: Sample, coded: set[str]) -> None:
    """Refuse a variable that does not vary, or whose groups look like a slip in the table."""
    tested, persons = {factor.variable for term in sample.tested for factor in term}, sample.persons
    for name, variable in sample.matrix.variables.items():
        count = len(variable.groups)
        if name in tested and not np.ptp(variable.values):
            value = variable.text(variable.values[0]).removeprefix(f"{name} = ")
            raise ShapeStudioError(f"{name} is {value} for every subject, so there is nothing to compare")
        if count > MAX_GROUPS and name in tested and sample.question.has_one_variable:
            raise ShapeStudioError(f"{name} has {count} groups, and at most {MAX_GROUPS} can be compared")
        if count > MAX_GROUPS and name not in coded:
            raise ShapeStudioError(
                f"{name} is text with {count} different values, such as '{variable.groups[0]}'; "
                "write it as numbers, or mark it as categorical to allow for each value"
            )
        for index, group in enumerate(variable.groups if name in tested else ()):
            if (people := len(set(persons[variable.values == index]))) < 2:
                advice = "correct the table, or choose the groups to compare"
                if count == persons.max() + 1 < len(persons):
                    advice = "each person's shapes are already kept together, so leave it out"
                raise ShapeStudioError(
                    f"the group '{group}' of {name} has {counted(people, 'subject')}, and needs at least 2; {advice}"
                )
