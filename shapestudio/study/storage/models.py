"""Models on disk: our three kinds, and Statismo's. A failed write leaves the previous file whole."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, get_args

import numpy as np

from shapestudio.core.anatomical_frame import FrameSource
from shapestudio.core.arrays import lengths
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.file_formats import dialog_kinds, format_of, suffixes_of
from shapestudio.core.shapes import Surface
from shapestudio.formats.archives.archive import read_archive, write_archive
from shapestudio.formats.archives.records import Records
from shapestudio.formats.archives.statismo import MIN_RELATIVE_DEVIATION, GaussianShape, read_statismo, write_statismo
from shapestudio.geometry.measurement.protocol import PROTOCOL_CLASSES
from shapestudio.models.combined import CombinedPart, parts_at, parts_of_version_1
from shapestudio.models.coupled.model import CoupledModel, CoupledPart
from shapestudio.models.norms.reference import NORM_CLASSES
from shapestudio.models.phases.model import PhaseModel
from shapestudio.models.posterior import covariance_root
from shapestudio.models.shape_model import ShapeModel

MODEL_SUFFIX, COUPLED_SUFFIX, PHASE_MODEL_SUFFIX = (
    suffixes_of(content)[0] for content in ("model", "coupled model", "phase model")
)
MODEL_KINDS = dialog_kinds("model")
# Version 2 lists a combined model's parts, which version 1 kept in the structure's name. It adds the
# frame, the region, the measurements, the normal ranges, the links and the labels.
_MODEL_VERSION = 2
_COUPLED_VERSION = 1
_NESTED = ("region", "measurements", "norms")
_RECORDS = Records(PROTOCOL_CLASSES | NORM_CLASSES, Path())


def save_model(path: str | Path, model: ShapeModel) -> None:
    """Save a shape model. The file holds no subject's name, shape or scores.

    Parameters
    ----------
    path : str or Path
        Usually ends in ``.ssm``.
    model : ShapeModel
    """
    write_archive(path, "model", _MODEL_VERSION, _model_record(model))


def load_model(path: str | Path) -> ShapeModel:
    """Open a model that ``save_model`` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    ShapeModel
    """
    return read_archive(path, "model", _MODEL_VERSION, _model_from_record)


@serial_blas
def save_statismo(path: str | Path, model: ShapeModel) -> None:
    """Save a model for Scalismo or Statismo.

    Parameters
    ----------
    path : str or Path
        Ends in ``.h5.json`` for current Scalismo, or in ``.h5``.
    model : ShapeModel
        Of any method. It is written as the PCA model that generates the same shapes with the same probabilities.
    """
    modes = np.tensordot(covariance_root(model.prior_covariance), model.basis, 1)
    names = ("total_variance", "training_size", "alignment", "structure", "relative_pose", "frame")
    details = {name: getattr(model, name) for name in names}
    details["parts"] = [(part.structure, int(part.start), int(part.stop)) for part in model.parts]
    write_statismo(path, GaussianShape(model.mean, modes, details=details))


def load_statismo(path: str | Path) -> ShapeModel:
    """Open a Scalismo or Statismo model of a surface or a point set.

    Parameters
    ----------
    path : str or Path
        An ``.h5`` or ``.h5.json`` file, taken to be in LPS millimetres.

    Returns
    -------
    ShapeModel
        A PCA model with the file's modes in the file's order, less those with no variance. Another program's file
        does not say how many shapes it was made of, so the fewest that give its modes is taken.
    """
    shape = read_statismo(path)
    deviations = lengths(shape.modes.reshape(len(shape.modes), -1))
    kept = deviations > MIN_RELATIVE_DEVIATION * deviations.max()
    if not kept.any():
        raise FileError(path, "has no mode with any variance")
    variances, details = deviations[kept] ** 2, shape.details
    total = float(variances.sum() + shape.noise_variance * shape.mean.points.size)
    try:
        if "parts" in details:
            parts, relative_pose = parts_at(shape.mean, details["parts"]), bool(details.get("relative_pose", True))
        else:
            parts, relative_pose = parts_of_version_1(str(details.get("structure", "")), shape.mean)
        return ShapeModel(
            method_name="pca",
            mean=shape.mean,
            basis=shape.modes[kept] / deviations[kept, None, None],
            coefficient_mean=np.zeros(len(variances)),
            covariance=np.diag(variances),
            total_variance=max(total, float(details.get("total_variance", 0.0))),
            training_size=max(2, int(details.get("training_size", len(variances) + 1))),
            alignment=details.get("alignment", "rigid"),
            structure=str(details.get("structure", Path(Path(path).name.removesuffix(".json")).stem)),
            parts=parts,
            relative_pose=relative_pose,
            frame=details["frame"] if details.get("frame") in get_args(FrameSource) else "unknown",
        )
    except (ShapeStudioError, TypeError, ValueError, OverflowError) as error:
        raise FileError(path, f"is damaged: {error}") from None


def is_model_file(path: Path) -> bool:
    """Whether a file is named as a shape model of ours, of Statismo or of Scalismo."""
    return format_of(path, "model") is not None


def open_model(path: Path) -> ShapeModel:
    """``load_statismo`` or ``load_model``, as the file's name says."""
    return load_statismo(path) if _is_statismo(path) else load_model(path)


def write_model(path: Path, model: ShapeModel) -> None:
    """``save_statismo`` or ``save_model``, as the file's name says."""
    (save_statismo if _is_statismo(path) else save_model)(path, model)


def save_coupled_model(path: str | Path, model: CoupledModel) -> None:
    """Save a coupled model.

    Parameters
    ----------
    path : str or Path
        Usually ends in ``.scm``.
    model : CoupledModel
    """
    write_archive(path, "coupled model", _COUPLED_VERSION, coupled_record(model))


def load_coupled_model(path: str | Path) -> CoupledModel:
    """Open a model that ``save_coupled_model`` wrote.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    CoupledModel
    """
    return read_archive(path, "coupled model", _COUPLED_VERSION, _coupled_from_record)


def coupled_record(model: CoupledModel) -> dict[str, Any]:
    """A coupled model as the plain values and arrays that its file holds."""
    return asdict(model)


def save_phase_model(path: str | Path, model: PhaseModel) -> None:
    """Save a model over time.

    Parameters
    ----------
    path : str or Path
        Usually ends in ``.ssm4``.
    model : PhaseModel
    """
    write_archive(path, "phase model", _MODEL_VERSION, {"phases": model.phases, "joined": _model_record(model.joined)})


def load_phase_model(path: str | Path) -> PhaseModel:
    """Open a model that ``save_phase_model`` wrote.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    PhaseModel
    """
    return read_archive(path, "phase model", _MODEL_VERSION, _phases_from_record)


def _is_statismo(path: Path) -> bool:
    return is_model_file(path) and path.suffix.lower() != MODEL_SUFFIX


def _model_record(model: ShapeModel) -> dict[str, Any]:
    record = {field.name: getattr(model, field.name) for field in fields(model)}
    mean = {"points": model.mean.points, "faces": model.mean.faces}
    nested = {name: _RECORDS.record(record[name]) for name in _NESTED}
    return record | nested | {"mean": mean, "parts": [asdict(part) for part in model.parts]}


def _model_from_record(record: dict[str, Any], version: int) -> ShapeModel:
    values: dict[str, Any] = record | {"mean": Surface(**record["mean"])}
    if version == 1:
        values["parts"], values["relative_pose"] = parts_of_version_1(record["structure"], values["mean"])
    else:
        values["parts"] = tuple(CombinedPart(**part) for part in record["parts"])
        values |= {name: _RECORDS.value(record[name]) for name in _NESTED if name in record}
    return ShapeModel(**values)


def _coupled_from_record(record: dict[str, Any], _: int) -> CoupledModel:
    parts = tuple(CoupledPart(**(part | {"mean": Surface(**part["mean"])})) for part in record["parts"])
    return CoupledModel(parts=parts, **{key: value for key, value in record.items() if key != "parts"})


def _phases_from_record(record: dict[str, Any], version: int) -> PhaseModel:
    return PhaseModel(record["phases"], _model_from_record(record["joined"], version))
