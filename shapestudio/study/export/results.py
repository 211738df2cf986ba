"""Results as meshes and tables. Each export names the ``inputs`` that it must not replace."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np

from shapestudio.analysis.evaluation.reconstruction import METRICS, Evaluation
from shapestudio.core.file_names import file_names
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.formats.atomic import all_or_nothing, refuse_to_replace
from shapestudio.formats.exports import exporting
from shapestudio.formats.meshes.files import write_mesh
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.models.phases.model import PhaseModel
from shapestudio.models.shape_model import Reconstruction, ShapeModel

MODE_DEVIATIONS = 2
EVALUATION_EXPORT = "evaluation"
EVALUATION_TABLES = ("errors.csv", "tests.csv")
ERROR_COLUMNS = ("subject", "method", "components", "coefficients", *METRICS)
# The fields of a ``Comparison``, in order.
TEST_COLUMNS = (
    "metric",
    "components",
    "method_a",
    "method_b",
    "mean_difference",
    "p_two_sample",
    "p_paired",
    "p_paired_holm",
)


@all_or_nothing()
def write_meshes(
    folder: str | Path,
    surfaces: Mapping[str, Surface],
    mesh_format: str = "ply",
    inputs: Iterable[Path] = (),
    progress: Progress = SILENT,
) -> list[Path]:
    """Write ``folder/<name>.<format>`` for each surface, all or none.

    Parameters
    ----------
    folder : str or Path
    surfaces : mapping of str to Surface
        By name, in LPS millimetres.
    mesh_format : str, default "ply"
    inputs : iterable of Path, optional
        Files that must not be replaced. If one would be, ``FileError`` is raised and nothing is written.
    progress : Progress, optional

    Returns
    -------
    list of Path
        In the order of ``surfaces``. A name that some system would refuse is changed, as by ``file_names``.
    """
    paths = _mesh_paths(folder, surfaces, mesh_format, inputs)
    for name, path in progress.track(paths.items(), "Writing meshes"):
        write_mesh(path, surfaces[name])
    return list(paths.values())


def write_reconstructions(
    folder: str | Path,
    reconstructions: Mapping[str, Reconstruction],
    mesh_format: str = "ply",
    inputs: Collection[Path] = (),
    progress: Progress = SILENT,
) -> None:
    """``write_reconstruction`` for each subject. A subject's earlier results go, and those of other subjects stay."""
    with exporting(folder, inputs=inputs):
        paths = _mesh_paths(folder, reconstructions, mesh_format, inputs)
        for subject, path in progress.track(paths.items(), "Writing meshes"):
            with exporting(folder, subject_export(subject)):
                write_reconstruction(path, reconstructions[subject])


def write_reconstruction(path: str | Path, found: Reconstruction) -> None:
    """Write its mesh with the point array ``error_mm``, and its scores as ``mode_<name>_sd``."""
    scores = {f"mode_{name}_sd": value for name, value in found.deviations.items()}
    with exporting(Path(path).parent):
        write_mesh(path, found.surface, {"error_mm": found.errors}, scores)


def subject_export(subject: str) -> str:
    """The name, for ``exporting``, of one subject's reconstruction or completion."""
    return f"shape of {subject}"


def _mesh_paths(folder: str | Path, names: Iterable[str], mesh_format: str, inputs: Iterable[Path]) -> dict[str, Path]:
    paths = {name: Path(folder, f"{stem}.{mesh_format}") for name, stem in file_names(names).items()}
    refuse_to_replace(inputs, paths.values())
    return paths


def mode_shapes(model: ShapeModel) -> dict[str, Surface]:
    """The mean, and each mode at two standard deviations either side of it."""
    shapes = {"mean": model.mean}
    for index, name in enumerate(model.mode_names):
        for word, sign in (("minus", -1), ("plus", 1)):
            shapes[f"mode_{name}_{word}{MODE_DEVIATIONS}sd"] = model.mode(index, sign * MODE_DEVIATIONS)
    return shapes


def mean_frames(model: PhaseModel, count: int) -> dict[str, Surface]:
    """The mean shape at ``count`` even steps from the first phase to the last."""
    positions = enumerate(np.linspace(0, len(model.phases) - 1, count), 1)
    return {f"frame_{number:0{len(str(count))}d}": model.shape_at(position) for number, position in positions}


def write_scores(path: str | Path, model: ShapeModel, cohort: Cohort) -> None:
    """Write each subject's coefficients as a CSV table.

    Parameters
    ----------
    path : str or Path
        Gets the columns ``subject``, ``mode_<name>`` in mm, and ``mode_<name>_sd`` in standard deviations.
    model : ShapeModel
    cohort : Cohort
        In correspondence with the model. It need not be the cohort that the model was fitted to.
    """
    scores = model.scores(cohort)
    header = ["subject", *(f"mode_{name}{unit}" for unit in ("", "_sd") for name in model.mode_names)]
    rows = zip(cohort.subjects, scores.tolist(), model.standardised(scores).tolist(), strict=True)
    write_csv(path, header, ([subject, *raw, *standard] for subject, raw, standard in rows))


def write_reconstruction_errors(path: str | Path, reconstructions: Mapping[str, Reconstruction]) -> None:
    """Write each subject's summed, mean and Hausdorff error, in mm, as a CSV table."""
    rows = (
        [subject, float(found.errors.sum()), float(found.errors.mean()), found.hausdorff]
        for subject, found in reconstructions.items()
    )
    write_csv(path, ["subject", *METRICS], rows)


def structure_folders(folder: str | Path, structures: Collection[str]) -> dict[str, Path]:
    """One structure's files go in the folder itself; several structures get a subfolder each."""
    return {name: Path(folder, stem if len(structures) > 1 else "") for name, stem in file_names(structures).items()}


def write_evaluations(folder: str | Path, evaluations: Sequence[Evaluation], inputs: Iterable[Path] = ()) -> None:
    """Write ``errors.csv`` and ``tests.csv`` for each structure, in place of an earlier evaluation's files.

    Parameters
    ----------
    folder : str or Path
        Several structures get a subfolder each.
    evaluations : sequence of Evaluation
        One for each structure. Errors are in mm.
    inputs : iterable of Path, optional
        Files that must not be replaced. If one would be, ``FileError`` is raised and nothing is written.
    """
    from shapestudio.analysis.evaluation.significance import compare

    inputs = list(inputs)
    folders = structure_folders(folder, [evaluation.structure for evaluation in evaluations])
    refuse_to_replace(inputs, [place / name for place in folders.values() for name in EVALUATION_TABLES])
    with exporting(folder, EVALUATION_EXPORT, inputs):
        for evaluation in evaluations:
            errors_path, tests_path = (folders[evaluation.structure] / name for name in EVALUATION_TABLES)
            write_csv(errors_path, ERROR_COLUMNS, error_rows(evaluation))
            tests = (astuple(test) for metric in METRICS for test in compare(evaluation, metric))
            write_csv(tests_path, TEST_COLUMNS, tests)


def error_rows(evaluation: Evaluation) -> Iterable[list[object]]:
    for row, subject in enumerate(evaluation.subjects):
        for name, errors in evaluation.errors.items():
            columns = (errors.metric(metric)[row].tolist() for metric in METRICS)
            for values in zip(errors.counts, errors.coefficients, *columns, strict=True):
                yield [subject, name, *values]
