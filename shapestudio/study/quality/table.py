"""``quality.csv``: what a correspondence found about each shape, so that later steps know it too."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shapestudio.core.arrays import Array, frozen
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
_ORIGINS = ("adjustment", "oriented", "labels", "colour")
QUALITY_HEADER = (
    "subject",
    "structure",
    "status",
    *_MEASURES,
    "mirrored",
    "scale",
    "notes",
    "file",
    "checksum",
    *_ORIGINS,
)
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
        yield [*key, status, *measures, *adjustments, notes, *files.get(key, ("", "")), *_origin_cells(shape)]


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


def with_recorded_quality(loaded: Loaded, as_originals: bool = False) -> Loaded:
    """Meshes that ``correspond`` wrote get back their doubts, and their cohort the subjects that it left out.

    A mesh is known by its checksum, so a doubt follows it through a change of name, and ends when it is replaced.
    Its ``adjustment`` leads from the file that it was made from, unless the meshes are read ``as_originals``.
    """
    shapes, left_out = list(loaded.shapes), list(loaded.left_out)
    folders: dict[Path, list[int]] = {}
    for index, shape in enumerate(shapes):
        folders.setdefault(shape.source.parent, []).append(index)
    for folder, indices in folders.items():
        rows = _rows_about(folder)
        written = {row.get("checksum"): row for row in rows if row["status"] != "left out"}
        for index in indices if written else ():
            if row := written.get(checksum(shapes[index].source)):
                shape = _with_origin(shapes[index], row, as_originals)
                shapes[index] = _with_doubts(shape, row) if _doubts(row) else shape
        present, structure = {shapes[index].subject for index in indices}, shapes[indices[0]].structure
        absent = (row for row in rows if row["status"] == "left out" and row["subject"] not in present)
        left_out += [LeftOut(row["subject"], structure, _first_message(row)) for row in absent]
    return replace(loaded, shapes=tuple(shapes), left_out=tuple(left_out))


def _origin_cells(shape: Shape | None) -> list[str]:
    """The cells under ``_ORIGINS``."""
    if shape is None:
        return [""] * len(_ORIGINS)
    is_adjusted = not np.array_equal(shape.adjustment, np.eye(4))
    return [
        f"[{' '.join(map(repr, shape.adjustment[:3].ravel().tolist()))}]" if is_adjusted else "",
        "yes" if shape.oriented else "no",
        "+".join(map(str, shape.labels)),
        "#" + bytes(round(255 * min(max(share, 0), 1)) for share in shape.colour).hex() if shape.colour else "",
    ]


def _with_origin(shape: Shape, row: Mapping[str, str], as_original: bool) -> Shape:
    """The shape with what ``_origin_cells`` wrote, and the log of a realignment."""
    try:
        adjustment = shape.adjustment if as_original else _adjustment(shape, row)
        labels = tuple(int(float(label)) for label in row.get("labels", "").split("+") if label)
        colour = tuple(byte / 255 for byte in bytes.fromhex(row.get("colour", "").removeprefix("#")))
    except (ValueError, OverflowError):
        raise FileError(shape.source, f"its row in {QUALITY_TABLE} is damaged; mend or remove that table") from None
    return replace(
        shape,
        adjustment=adjustment,
        oriented=row.get("oriented", "").casefold() == "yes",
        labels=labels,
        colour=colour if len(colour) == 3 else (),
        issues=(*shape.issues, *(issue for issue in _issues(row) if issue.kind == "realigned")),
    )


def _adjustment(shape: Shape, row: Mapping[str, str]) -> Array:
    matrix = np.eye(4)
    if cell := row.get("adjustment"):
        matrix[:3] = np.array(cell.strip("[]").split(), float).reshape(3, 4)
    elif "adjustment" not in row:  # the first release scaled about the origin, and mirrored a shape where it lay
        matrix[:3, :3] *= float(row.get("scale", "").replace(",", ".") or 1)
        if row.get("mirrored") == "yes":
            matrix[0] = -matrix[0, 0], 0, 0, shape.surface.points[:, 0].min() + shape.surface.points[:, 0].max()
    if not (np.isfinite(matrix).all() and np.linalg.det(matrix)):
        raise ValueError("the adjustment cannot be undone")
    return frozen(matrix)


def _issues(row: Mapping[str, str]) -> list[QualityIssue]:
    notes = (note.partition(": ") for note in row.get("notes", "").split(_BETWEEN_NOTES))
    return [QualityIssue(known, message) for kind, _, message in notes for known in ISSUE_KINDS if known == kind]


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
    issues = _issues(row)
    if not issues and row["status"].casefold() == "doubtful":
        return (QualityIssue("poor fit", f"is marked as doubtful in {QUALITY_TABLE}"),)
    return tuple(issue for issue in issues if issue.is_doubt)


def _with_doubts(shape: Shape, row: Mapping[str, str]) -> Shape:
    let_in = row["status"].casefold() in ("included", "ok")
    return replace(shape, issues=(*shape.issues, *_doubts(row)), decision="included" if let_in else "")


def _first_message(row: Mapping[str, str]) -> str:
    return row.get("notes", "").split(_BETWEEN_NOTES)[0].partition(": ")[2] or "it could not be used"
