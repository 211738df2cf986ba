"""Asymmetry and clusters as tables, shapes and maps."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from shapestudio.analysis.morphometrics.asymmetry import Asymmetry
from shapestudio.analysis.morphometrics.clusters import Clusters
from shapestudio.analysis.morphometrics.point_names import point_names
from shapestudio.analysis.morphometrics.procrustes_anova import ERROR, INTERACTION
from shapestudio.core.arrays import Array
from shapestudio.core.covariates.computed import MADE_FROM, SHAPE
from shapestudio.core.file_names import file_name
from shapestudio.core.shapes import Surface
from shapestudio.formats.atomic import refuse_to_replace, write_bytes
from shapestudio.formats.exports import exporting
from shapestudio.formats.meshes.writers import vtp_bytes
from shapestudio.formats.points.writers import write_point_table
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.study.export.results import structure_folders, write_meshes
from shapestudio.study.export.statistics import MAP_FILE, SUMMARY_FILE

ASYMMETRY_EXPORT, CLUSTER_EXPORT = "asymmetry", "clusters"
# A table's columns, by their headings.
Columns = Mapping[str, Sequence[object]]


def write_asymmetry(
    folder: str | Path, results: Sequence[Asymmetry], mesh_format: str = "ply", inputs: Collection[Path] = ()
) -> None:
    """Write the tables, the map and the symmetric shapes. An earlier export's other files are removed.

    Parameters
    ----------
    folder : str or Path
    results : sequence of Asymmetry
        Several get a subfolder each, named after the structure.
    mesh_format : str
    inputs : collection of Path
        Files that must not be replaced.
    """
    folders = structure_folders(folder, [found.structure for found in results])
    with exporting(folder, ASYMMETRY_EXPORT, inputs):
        for found in results:
            place, symmetric, arrays = folders[found.structure], found.symmetric, _point_arrays(found)
            names = point_names(symmetric)
            tables = {
                "terms.csv": term_columns(found),
                "subjects.csv": _score_columns(found),
                "directional.csv": {"point": names, **{name: each.tolist() for name, each in arrays.items()}},
            }
            if found.pairs:
                tables["paired.csv"] = dict(zip(("point", "partner"), zip(*found.pairs, strict=True), strict=True))
            _write_tables(place, tables, (*found.sentences, *found.remarks), inputs)
            refuse_to_replace(inputs, [place / MAP_FILE])
            write_bytes(place / MAP_FILE, vtp_bytes(found.mean, arrays))
            shapes = {name: symmetric.surface(name) for name in symmetric.subjects}
            _write_shapes(place / "symmetric", found.structure, shapes, names, mesh_format, inputs)


def write_clusters(
    folder: str | Path, results: Sequence[Clusters], mesh_format: str = "ply", inputs: Collection[Path] = ()
) -> None:
    """Write each subject's cluster, and each cluster's stability and mean shape. An earlier export's are removed.

    Parameters
    ----------
    folder : str or Path
    results : sequence of Clusters
        Several get a subfolder each, named after the structure.
    mesh_format : str
    inputs : collection of Path
        Files that must not be replaced.
    """
    folders = structure_folders(folder, [found.structure for found in results])
    with exporting(folder, CLUSTER_EXPORT, inputs):
        for found in results:
            tables: dict[str, Columns] = {
                "clusters.csv": cluster_columns(found),
                "stability.csv": {
                    "cluster": range(1, found.count + 1),
                    "subjects": found.sizes.tolist(),
                    "stability": found.stability.tolist(),
                },
            }
            place = folders[found.structure]
            _write_tables(place, tables, (*found.sentences, *found.remarks), inputs)
            means = {f"cluster_{number}": Surface(mean, found.faces) for number, mean in enumerate(found.means, 1)}
            _write_shapes(place / "means", found.structure, means, found.point_labels, mesh_format, inputs)


def _write_tables(
    folder: Path, tables: Mapping[str, Columns], summary: Iterable[str], inputs: Collection[Path]
) -> None:
    """NaN is an empty cell."""
    refuse_to_replace(inputs, [folder / name for name in (*tables, SUMMARY_FILE)])
    for name, columns in tables.items():
        rows = zip(*columns.values(), strict=True)
        write_csv(folder / name, list(columns), ([cell if cell == cell else "" for cell in row] for row in rows))
    write_bytes(folder / SUMMARY_FILE, "".join(f"{line}\n" for line in summary).encode())


def _write_shapes(
    folder: Path,
    structure: str,
    shapes: Mapping[str, Surface],
    point_labels: Sequence[str],
    mesh_format: str,
    inputs: Collection[Path],
) -> None:
    """A mesh each; or, for landmarks, one table that keeps their names."""
    if any(len(shape.faces) for shape in shapes.values()):
        write_meshes(folder, shapes, mesh_format, inputs)
    else:
        refuse_to_replace(inputs, [path := folder / f"{file_name(structure)}.csv"])
        write_point_table(path, point_labels, {name: shape.points for name, shape in shapes.items()})


def cluster_columns(found: Clusters) -> Columns:
    """Each subject's cluster, marked as made from shape."""
    return {
        "subject": found.subjects,
        "cluster": found.labels.tolist(),
        "probability": found.probabilities.tolist(),
        f"cluster{MADE_FROM}": [SHAPE] * len(found.subjects),
    }


def term_columns(found: Asymmetry) -> Columns:
    """Each term, with the error that its F is over."""
    rows = {row.term: row for row in found.terms}
    residual = rows.pop(ERROR, None)
    errors = [residual if term == INTERACTION else rows[INTERACTION] for term in rows]
    return {
        **{name: [getattr(row, name) for row in rows.values()] for name in ("term", "df", "ss", "r_squared", "f", "p")},
        "df_error": [error.df if error else "" for error in errors],
        "ss_error": [error.ss if error else "" for error in errors],
    }


def _score_columns(found: Asymmetry) -> Columns:
    sizes = {} if found.size_differences is None else {"size_difference": found.size_differences.tolist()}
    scores = {"asymmetry": found.total, "fluctuating": found.fluctuating, "along_mean": found.along_mean}
    return {"subject": found.subjects, **{name: each.tolist() for name, each in scores.items()}, **sizes}


def _point_arrays(found: Asymmetry) -> dict[str, Array]:
    tests, shifts = found.directional.terms[0].points, found.shifts
    assert tests
    return {
        "directional": found.directional_map,
        **({} if shifts is None else dict(zip(("dx", "dy", "dz"), shifts.T, strict=True))),
        "p_corrected": tests.p_corrected,
        "significant": tests.significant.astype(np.uint8),
        "fluctuating": found.fluctuation,
    }
