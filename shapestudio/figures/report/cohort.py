"""The report's chapter on the subjects and the quality of their correspondence."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from shapestudio.core.covariates import Column, Joined
from shapestudio.core.words import listed
from shapestudio.figures.report.blocks import Block, Chapter, Paragraph, Section, Table
from shapestudio.geometry.topology import is_closed, volume
from shapestudio.study.steps.report import QualityRows, Report, StructureResults

# Past these, a list is counted or folded away, so that the chapter stays readable.
_MAX_LEVELS = 12
_MAX_COVARIATES = 40
_FIT_COLUMNS = {
    "surface_mean": "Mean distance (mm)",
    "surface_p95": "95th percentile (mm)",
    "surface_max": "Largest (mm)",
    "folded_pct": "Folded edges (%)",
}


def cohort_chapter(report: Report, structures: Sequence[StructureResults], table: Joined | None) -> Chapter:
    """Who is in the study and who was left out, their covariates, and the quality of their correspondence."""
    header = ["Structure", "Shapes", "Points", "Volume (mL), mean ± SD", "Outliers"]
    blocks: list[Block] = [Table("The structures.", header, [_structure_row(found) for found in structures])]
    if report.where:
        blocks.append(Paragraph(f"Only subjects with {listed(report.where, most=20)} are included."))
    remarks = dict.fromkeys(remark for found in structures for remark in found.cohort.remarks)
    blocks += [Paragraph(remark, "note") for remark in remarks]
    if table:
        people = {each.id: each.person for found in structures for each in found.cohort.identities}
        blocks += _covariate_blocks(table, people)
    sections = [Section("", blocks)]
    if rows := quality_rows(report, structures):
        sections.append(Section("Correspondence", list(_quality_blocks(rows))))
    return Chapter("Cohort", sections)


def quality_rows(report: Report, structures: Sequence[StructureResults]) -> QualityRows:
    """The rows about the shapes in this report, and about those that were left out of its structures."""
    subjects = {found.cohort.structure: set(found.cohort.subjects) for found in structures}
    # A lone structure is named after its folder, which need not be its name in the table.
    alone = len(subjects) == len({row.get("structure") for row in report.quality}) == 1
    rows = [{**row, "structure": next(iter(subjects))} if alone else row for row in report.quality]
    return [
        row
        for row in rows
        if (known := subjects.get(str(row.get("structure"))))
        and (row.get("subject") in known or row.get("status") == "left out")
    ]


def _structure_row(found: StructureResults) -> list[str]:
    cohort, size = found.cohort, "–"
    if is_closed(cohort.faces):
        volumes = np.abs([volume(cohort.surface(subject)) for subject in cohort.subjects]) / 1000
        size = mean_and_spread(volumes.tolist())
    outliers = str(len(found.outliers.flagged)) if found.outliers else "–"
    return [cohort.structure, str(len(cohort)), f"{cohort.points.shape[1]:,}", size, outliers]


def _covariate_blocks(table: Joined, people: Mapping[str, str]) -> Iterator[Block]:
    """The covariates of the subjects that are in ``people``, which gives each one's person."""
    kept = {row: people[subject] for row, subject in enumerate(table.subjects) if subject in people}
    columns = [
        column.take(list({(person, column.texts[row]): row for row, person in kept.items()}.values()))
        for column in table.columns[:_MAX_COVARIATES]
    ]
    rows = [[column.name, _summary(column), str(column.texts.count(""))] for column in columns]
    first = f" (the first {len(columns)} of {len(table.columns)})" if len(columns) < len(table.columns) else ""
    caption = f"The covariates{first}: counts, or the mean ± SD and the range."
    if len(set(people.values())) < len(people):
        caption += " A value that a person's shapes share counts once."
    yield Table(caption, ["Covariate", "Values", "Missing"], rows, first_number=2)
    yield from (Paragraph(note, "note") for note in (table.statement, *table.notes))


def _summary(column: Column) -> str:
    if column.numbers is not None and not column.is_grouping:
        numbers = column.numbers[~np.isnan(column.numbers)]
        return f"{mean_and_spread(numbers.tolist())} ({numbers.min():g} to {numbers.max():g})"
    if len(column.levels) > _MAX_LEVELS:
        return f"{len(column.levels)} different values"
    return ", ".join(f"{level} ({column.texts.count(level)})" for level in column.levels)


def mean_and_spread(values: Sequence[float]) -> str:
    """The mean ± the standard deviation, to two digits of the latter."""
    mean, spread = np.mean(values), np.std(values, ddof=1)
    decimals = min(6, max(1, 1 - math.floor(math.log10(spread or 1))))
    return f"{mean:,.{decimals}f} ± {spread:,.{decimals}f}"


def _quality_blocks(rows: QualityRows) -> Iterator[Block]:
    by_structure: dict[str, list[Mapping[str, object]]] = {}
    for row in rows:
        by_structure.setdefault(str(row["structure"]), []).append(row)
    yield Table(
        "How closely the corresponded meshes lie on the original surfaces: the median subject, and the worst.",
        ["Structure", *_FIT_COLUMNS.values(), "Mirrored", "Left out"],
        [
            [
                structure,
                *(_median_and_worst(group, key) for key in _FIT_COLUMNS),
                str(sum(row.get("mirrored") in ("yes", True) for row in group)),
                str(sum(row.get("status") == "left out" for row in group)),
            ]
            for structure, group in by_structure.items()
        ],
    )
    keys = ("subject", "structure", "status", "notes")
    for caption, left_out in (("Shapes that were left out.", True), ("Shapes that were kept with a note.", False)):
        noted = [row for row in rows if row.get("notes") and (row.get("status") == "left out") == left_out]
        if cells := [[str(row.get(key, "")) for key in keys] for row in noted]:
            yield Table(caption, [key.title() for key in keys], cells, len(keys), len(cells) > _MAX_LEVELS)


def _median_and_worst(rows: QualityRows, key: str) -> str:
    numbers = []
    for row in rows:
        try:
            numbers.append(float(str(row.get(key))))
        except ValueError:
            continue
    return f"{np.median(numbers):.2f} ({max(numbers):.2f})" if numbers else "–"
