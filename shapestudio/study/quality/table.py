"""``quality.csv``: what a correspondence found about each shape, so that later steps know it too."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.core.errors import FileError
from shapestudio.core.subject import LeftOut
from shapestudio.formats.atomic import checksum
from shapestudio.formats.discovery import in_natural_order
from shapestudio.formats.exports import QUALITY_TABLE
from shapestudio.formats.tables.delimited import read_table
from shapestudio.study.shapes import ISSUE_KINDS, Loaded, QualityIssue, Shape

if TYPE_CHECKING:
    from shapestudio.study.steps.correspondence import CorrespondenceResult

_MEASURES = ("surface_mean", "surface_p95", "surface_max", "folded_pct", "sliver_pct", "volume", "area")
QUALITY_HEADER = ("subject", "structure", "status", *_MEASURES, "mirrored", "scale", "notes", "file", "checksum")
_BETWEEN_NOTES = " | "

Key = tuple[str, str]


def quality_rows(result: "CorrespondenceResult", files: Mapping[Key, tuple[str, str]]) -> Iterator[list[object]]:
    """One row for each subject and structure, the left-out ones too. ``files`` has each mesh's name and checksum."""
    shapes = {shape.key: shape for shape in result.shapes}
    issues: dict[Key, list[QualityIssue]] = {key: [] for key in shapes}
    for finding in result.full_check.findings:
        issues.setdefault(finding.key, []).append(finding.issue)
    ranks = {subject: rank for rank, subject in enumerate(in_natural_order({subject for subject, _ in issues}))}
    for key in sorted(issues, key=lambda key: ranks[key[0]]):
        fit, shape = result.registered.quality.get(key), shapes.get(key)
        status = "ok" if key in files else "left out"
        if shape and key in files and any(issue.is_doubt for issue in issues[key]):
            status = "included" if shape.decision == "included" else "doubtful"
        measures = [getattr(fit, name, "") for name in _MEASURES]
        adjustments = ["yes" if shape.mirrored else "no", shape.scale] if shape else ["", ""]
        notes = _BETWEEN_NOTES.join(map(str, issues[key]))
        yield [*key, status, *measures, *adjustments, notes, *files.get(key, ("", ""))]


def quality_table(result: "CorrespondenceResult") -> list[dict[str, object]]:
    """The rows of ``quality.csv`` by its headings, for a cohort that is not written."""
    kept = {(subject, name) for name, cohort in result.registered.cohorts.items() for subject in cohort.subjects}
    return [dict(zip(QUALITY_HEADER, row, strict=True)) for row in quality_rows(result, dict.fromkeys(kept, ("", "")))]


def read_quality_rows(path: Path) -> list[dict[str, str]]:
    """The rows by their headings; none if the file is some other table of that name."""
    table = read_table(path)
    if not {"subject", "structure", "status"} <= set(table.header):
        return []
    columns = [table.texts(column) for column in range(len(table.header))]
    return [dict(zip(table.header, row, strict=True)) for row in zip(*columns, strict=True)]


def with_recorded_quality(loaded: Loaded) -> Loaded:
    """Meshes that ``correspond`` wrote get back their doubts, and their cohort the subjects that it left out.

    A mesh is known by its checksum, so a doubt follows it through a change of name, and ends when it is replaced.
    """
    shapes, left_out = list(loaded.shapes), list(loaded.left_out)
    folders: dict[Path, list[int]] = {}
    for index, shape in enumerate(shapes):
        folders.setdefault(shape.source.parent, []).append(index)
    for folder, indices in folders.items():
        rows = _rows_about(folder)
        marked = {row.get("checksum"): row for row in rows if row["status"] != "left out" and _doubts(row)}
        for index in indices if marked else ():
            if row := marked.get(checksum(shapes[index].source)):
                shapes[index] = _with_doubts(shapes[index], row)
        present, structure = {shapes[index].subject for index in indices}, shapes[indices[0]].structure
        absent = (row for row in rows if row["status"] == "left out" and row["subject"] not in present)
        left_out += [LeftOut(row["subject"], structure, _first_message(row)) for row in absent]
    return replace(loaded, shapes=tuple(shapes), left_out=tuple(left_out))


def _rows_about(folder: Path) -> list[dict[str, str]]:
    """The table lies among the meshes, or beside their folder if each structure has its own."""
    for table, place in ((folder / QUALITY_TABLE, Path()), (folder.parent / QUALITY_TABLE, Path(folder.name))):
        try:
            rows = read_quality_rows(table) if table.is_file() else []
        except FileError as error:
            raise FileError(table, f"{error.cause}; it says which shapes are doubtful, so mend or remove it") from None
        structures = {row["structure"] for row in rows if row.get("file") and Path(row["file"]).parent == place}
        if structures:
            return [row for row in rows if row["structure"] in structures]
    return []


def _doubts(row: Mapping[str, str]) -> tuple[QualityIssue, ...]:
    """By the notes, since the first release called a shape doubtful for any note at all."""
    notes = (note.partition(": ") for note in row.get("notes", "").split(_BETWEEN_NOTES))
    issues = [QualityIssue(known, message) for kind, _, message in notes for known in ISSUE_KINDS if known == kind]
    if not issues and row["status"].casefold() == "doubtful":
        return (QualityIssue("poor fit", f"is marked as doubtful in {QUALITY_TABLE}"),)
    return tuple(issue for issue in issues if issue.is_doubt)


def _with_doubts(shape: Shape, row: Mapping[str, str]) -> Shape:
    let_in = row["status"].casefold() in ("included", "ok")
    return replace(shape, issues=(*shape.issues, *_doubts(row)), decision="included" if let_in else "")


def _first_message(row: Mapping[str, str]) -> str:
    return row.get("notes", "").split(_BETWEEN_NOTES)[0].partition(": ")[2] or "it could not be used"
