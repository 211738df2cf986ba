"""Patients' scores and virtual cohorts as files. docs/outputs.md lists their columns and arrays."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.file_names import file_names
from shapestudio.core.progress import SILENT, Progress
from shapestudio.formats.atomic import refuse_to_replace, write_bytes
from shapestudio.formats.exports import exporting
from shapestudio.formats.meshes.files import write_mesh
from shapestudio.formats.meshes.writers import tetrahedra_bytes
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.models.norms.score import Score

if TYPE_CHECKING:
    from shapestudio.models.virtual.cohort import VirtualCohort

SCORE_TABLE, COEFFICIENT_TABLE = "scores.csv", "coefficients.csv"


def write_patient_scores(
    folder: str | Path, scores: Mapping[str, Score], inputs: Iterable[Path] = (), progress: Progress = SILENT
) -> None:
    """Write ``scores.csv``, and ``<subject>.vtp`` with the point arrays ``z``, ``significant`` and ``deviation_mm``.

    Parameters
    ----------
    folder : str or Path
    scores : mapping of str to Score
        By subject, as ``score_shapes`` gives them.
    inputs : iterable of Path
        Files that must not be replaced.
    progress : Progress
    """
    inputs, table = list(inputs), Path(folder, SCORE_TABLE)
    paths = {subject: Path(folder, f"{stem}.vtp") for subject, stem in file_names(scores).items()}
    refuse_to_replace(inputs, [table, *paths.values()])
    rows = [score_record(subject, found) for subject, found in scores.items()]
    header = list(dict.fromkeys(name for row in rows for name in row))
    with exporting(folder, inputs=inputs):
        for subject, found in progress.track(scores.items(), "Writing maps"):
            arrays = {"z": found.z, "significant": found.significant, "deviation_mm": found.deviation}
            write_mesh(paths[subject], found.surface, arrays, {"threshold": found.threshold, "p": found.p})
        write_csv(table, header, ([row.get(name, "") for name in header] for row in rows))


def write_virtual_cohort(
    folder: str | Path,
    cohort: "VirtualCohort",
    mesh_format: str | None = None,
    inputs: Iterable[Path] = (),
    progress: Progress = SILENT,
) -> None:
    """Write ``synthetic_0001.ply`` and so on, and ``coefficients.csv``, in place of an earlier virtual cohort.

    Parameters
    ----------
    folder : str or Path
    cohort : VirtualCohort
    mesh_format : str, optional
        By default "ply". Tetrahedra are always written as "vtu".
    inputs : iterable of Path
        Files that must not be replaced.
    progress : Progress
    """
    tetrahedra, inputs, table = cohort.mesh.tetrahedra, list(inputs), Path(folder, COEFFICIENT_TABLE)
    suffix = format_for(bool(len(tetrahedra)), mesh_format)
    paths = [Path(folder, f"{name}.{suffix}") for name in cohort.names]
    refuse_to_replace(inputs, [table, *paths])
    given = {name: [value] * len(cohort) for name, value in cohort.given.items() if name not in cohort.measurements}
    columns = [
        ("subject", cohort.names),
        *zip((f"mode_{name}" for name in cohort.mode_names), cohort.coefficients.T.tolist(), strict=True),
        *zip((f"mode_{name}_sd" for name in cohort.mode_names), cohort.deviations.T.tolist(), strict=True),
        *(
            (name, [each if np.isfinite(each) else "" for each in own.tolist()])
            for name, own in cohort.measurements.items()
        ),
        *given.items(),
        ("mended_mm", cohort.largest_moves.tolist()),
    ]
    with exporting(folder, "virtual cohort", inputs):
        for index, path in enumerate(progress.track(paths, "Writing meshes")):
            if len(tetrahedra):
                write_bytes(path, tetrahedra_bytes(cohort.surface(index).points, tetrahedra))
            else:
                write_mesh(path, cohort.surface(index))
        write_csv(table, [name for name, _ in columns], zip(*(values for _, values in columns), strict=True))


def format_for(tetrahedra: bool, mesh_format: str | None) -> str:
    """The format of a virtual cohort's files, or the refusal of one that cannot hold its tetrahedra."""
    if tetrahedra and mesh_format not in (None, "vtu"):
        raise ShapeStudioError(f"{str(mesh_format).upper()} cannot hold tetrahedra; they are written as VTU")
    return mesh_format or ("vtu" if tetrahedra else "ply")


def score_record(subject: str, found: Score) -> dict[str, object]:
    row: dict[str, object] = {
        "subject": subject,
        "abnormal": "yes" if found.abnormal else "no",
        "percentile": found.percentile,
        "p": found.p,
        **{f"p_{name}": found.p_values.get(name, "") for name in ("map", "form", "size")},
        "peak_z": float(found.z[found.peak]),
        "threshold": found.threshold,
        "peak_mm": float(found.deviation[found.peak]),
        **{f"peak_{axis}_lps": float(at) for axis, at in zip("xyz", found.surface.points[found.peak], strict=True)},
        "significant_pct": 100 * float(np.mean(found.significant != 0)),
        "size_z": found.size.z,
        "allowed_for": "; ".join(f"{name}={value}" for name, value in found.allowed_for.items()),
        "notes": " ".join(found.notes),
        **{f"mode_{name}_z": z for name, z in found.mode_z.items()},
    }
    for each in found.measurements:
        columns = {"": each.value, "_low": each.low, "_high": each.high, "_z": each.z, "_verdict": each.verdict}
        # A user's measurement may be called anything, "size" too.
        name = f"measured {each.name}" if any(each.name + ending in row for ending in columns) else each.name
        row |= {name + ending: value if each.verdict else "" for ending, value in columns.items()}
    return row
