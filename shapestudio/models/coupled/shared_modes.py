"""A coupled model's structures as one shape, for the figures that any model has."""

import numpy as np

from shapestudio.core.arrays import lengths
from shapestudio.core.shapes import Surface
from shapestudio.models.combined import parts_at
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.shape_model import ShapeModel


def shared_modes(model: CoupledModel) -> ShapeModel:
    """A model whose modes are those that the structures share. It is for showing them, not for fitting."""
    stops = np.cumsum([len(part.mean.points) for part in model.parts]).tolist()
    starts = [0, *stops[:-1]]
    mean = Surface(
        np.concatenate([part.mean.points for part in model.parts]),
        np.concatenate([part.mean.faces + start for part, start in zip(model.parts, starts, strict=True)]),
    )
    modes = np.concatenate([part.modes for part in model.parts], axis=1)
    deviations = np.maximum(lengths(modes.reshape(len(modes), -1)), np.finfo(float).tiny)
    return ShapeModel(
        method_name="pca",
        mean=mean,
        basis=modes / deviations[:, None, None],
        coefficient_mean=np.zeros(len(modes)),
        covariance=np.diag(deviations**2),
        total_variance=float(np.sum(deviations**2)),
        training_size=model.training_size,
        structure="+".join(model.structures),
        parts=parts_at(mean, list(zip(model.structures, starts, stops, strict=True))),
    )
