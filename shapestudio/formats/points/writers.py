"""Write landmarks in LPS millimetres. A point that is NaN is written as missing."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.tables.delimited import write_csv

# Slicer recognises a markups file by this name of its schema, and does not fetch it.
_MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


def write_markups(path: str | Path, names: Sequence[str], points: Array, descriptions: Sequence[str] = ()) -> None:
    """Write ``points`` (K, 3) as a point list of 3D Slicer (``.mrk.json``), each with its name and description."""
    marks = []
    for row, (name, point) in enumerate(zip(names, points, strict=True)):
        is_placed = bool(np.isfinite(point).all())
        marks.append(
            {
                "id": str(row + 1),
                "label": name,
                "description": descriptions[row] if descriptions else "",
                "position": point.tolist() if is_placed else [0.0, 0.0, 0.0],
                "positionStatus": "defined" if is_placed else "missing",
            }
        )
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": marks}
    text = json.dumps({"@schema": _MARKUPS_SCHEMA, "markups": [markup]}, indent=2, ensure_ascii=False)
    write_bytes(path, f"{text}\n".encode())


def write_tps(path: str | Path, specimens: Mapping[str, Array]) -> None:
    """Write each specimen's points (K, 3) under its name. A missing point is ``NA``, as R reads it."""
    lines = []
    for name, points in specimens.items():
        rows = (" ".join(map(repr, point.tolist())) if np.isfinite(point).all() else "NA NA NA" for point in points)
        lines += [f"LM3={len(points)}", *rows, f"ID={' '.join(name.splitlines())}"]
    write_bytes(path, "".join(f"{line}\n" for line in lines).encode())


def write_point_table(path: str | Path, names: Sequence[str], specimens: Mapping[str, Array]) -> None:
    """Write each specimen's points (K, 3) as CSV, a row for each point, with the points' ``names``."""
    rows = (
        [specimen, name, *point]
        for specimen, points in specimens.items()
        for name, point in zip(names, points.tolist(), strict=True)
    )
    write_csv(path, ["subject", "label", "x", "y", "z"], rows)
