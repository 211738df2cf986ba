"""Models on disk: our three kinds, and Statismo's."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.arrays import lengths
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Surface
from shapestudio.formats.archives.archive import read_archive, write_archive
from shapestudio.formats.archives.statismo import STATISMO_SUFFIX, GaussianShape, read_statismo, write_statismo
from shapestudio.models.coupled.model import CoupledModel, CoupledPart
from shapestudio.models.phases.model import PhaseModel
from shapestudio.models.posterior import covariance_root
from shapestudio.models.shape_model import ShapeModel

MODEL_SUFFIX, COUPLED_SUFFIX, PHASE_MODEL_SUFFIX = ".ssm", ".scm", ".ssm4"
MODEL_KINDS = {MODEL_SUFFIX[1:]: "ShapeStudio model", STATISMO_SUFFIX[1:]: "Statismo model, for Scalismo"}
_VERSION = 1


def save_model(path: str | Path, model: ShapeModel) -> None:
    write_archive(path, "model", _VERSION, model_record(model))


def load_model(path: str | Path) -> ShapeModel:
    return read_archive(path, "model", _VERSION, lambda record, _: model_from_record(record))


def model_record(model: ShapeModel) -> dict[str, Any]:
    record = {field.name: getattr(model, field.name) for field in fields(model)}
    return record | {"mean": {"points": model.mean.points, "faces": model.mean.faces}}


def model_from_record(record: dict[str, Any]) -> ShapeModel:
    values: dict[str, Any] = record | {"mean": Surface(**record["mean"])}
    return ShapeModel(**values)


@serial_blas
def save_statismo(path: str | Path, model: ShapeModel) -> None:
    """Any method's model, as the PCA model that generates the same shapes with the same probabilities."""
    modes = np.tensordot(covariance_root(model.prior_covariance), model.basis, 1)
    names = ("total_variance", "training_size", "alignment", "structure")
    write_statismo(path, GaussianShape(model.mean, modes, details={name: getattr(model, name) for name in names}))


def load_statismo(path: str | Path) -> ShapeModel:
    """The file's modes in the file's order, less those with no variance.

    A file from another program does not say how many shapes it was made of; the fewest that give its modes is taken.
    """
    shape = read_statismo(path)
    deviations = lengths(shape.modes.reshape(len(shape.modes), -1))
    kept = deviations > 1e-7 * deviations.max()
    if not kept.any():
        raise FileError(path, "has no mode with any variance")
    variances, details = deviations[kept] ** 2, shape.details
    total = float(variances.sum() + shape.noise_variance * shape.mean.points.size)
    try:
        return ShapeModel(
            method_name="pca",
            mean=shape.mean,
            basis=shape.modes[kept] / deviations[kept, None, None],
            coefficient_mean=np.zeros(len(variances)),
            covariance=np.diag(variances),
            total_variance=max(total, float(details.get("total_variance", 0.0))),
            training_size=max(2, int(details.get("training_size", len(variances) + 1))),
            alignment=details.get("alignment", "rigid"),
            structure=str(details.get("structure", Path(path).stem)),
        )
    except (ShapeStudioError, TypeError, ValueError, OverflowError) as error:
        raise FileError(path, f"is damaged: {error}") from None


def is_model_file(path: Path) -> bool:
    return path.suffix[1:].lower() in MODEL_KINDS


def open_model(path: Path) -> ShapeModel:
    return load_statismo(path) if path.suffix.lower() == STATISMO_SUFFIX else load_model(path)


def write_model(path: Path, model: ShapeModel) -> None:
    (save_statismo if path.suffix.lower() == STATISMO_SUFFIX else save_model)(path, model)


def save_coupled_model(path: str | Path, model: CoupledModel) -> None:
    write_archive(path, "coupled model", _VERSION, coupled_record(model))


def load_coupled_model(path: str | Path) -> CoupledModel:
    return read_archive(path, "coupled model", _VERSION, lambda record, _: coupled_from_record(record))


def coupled_record(model: CoupledModel) -> dict[str, Any]:
    return asdict(model)


def coupled_from_record(record: dict[str, Any]) -> CoupledModel:
    parts = tuple(CoupledPart(**(part | {"mean": Surface(**part["mean"])})) for part in record["parts"])
    return CoupledModel(parts=parts, **{key: value for key, value in record.items() if key != "parts"})


def save_phase_model(path: str | Path, model: PhaseModel) -> None:
    write_archive(path, "phase model", _VERSION, {"phases": model.phases, "joined": model_record(model.joined)})


def load_phase_model(path: str | Path) -> PhaseModel:
    return read_archive(path, "phase model", _VERSION, lambda record, _: _from_record(record))


def _from_record(record: dict[str, Any]) -> PhaseModel:
    return PhaseModel(record["phases"], model_from_record(record["joined"]))
