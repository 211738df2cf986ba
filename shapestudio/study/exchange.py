"""Models to and from Statismo files."""

from pathlib import Path

import numpy as np

from shapestudio.core.arrays import lengths
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.formats.statismo import GaussianShape, read_statismo, write_statismo
from shapestudio.models.posterior import covariance_root
from shapestudio.models.shape_model import ShapeModel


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
