"""A plain shape model in the form that the seeded image fit works with."""

from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.topology import surface_radius
from shapestudio.models.combined import CombinedPart
from shapestudio.models.coupled.joint import JOINT_PCA
from shapestudio.models.coupled.model import CoupledModel, CoupledPart
from shapestudio.models.coupled.training import facing_outward
from shapestudio.models.posterior import covariance_root
from shapestudio.models.shape_model import ShapeModel

_TURN = np.radians(15.0)  # a shape model does not record how its subjects lay
_GROWTH = 0.12  # the standard deviation of size, which a similarity alignment has taken out
# What the modes miss is stood in for by so many bumps on each structure, of this width and height in its radii.
_BUMPS, _BUMP_WIDTH, _BUMP_HEIGHT = 40, 0.35, 0.06


@lru_cache(2)
def as_coupled(model: ShapeModel) -> CoupledModel:
    """The model's first structure as the observed one, and any others as hidden."""
    if not len(model.mean.faces) or not model.relative_pose or model.alignment == "none":
        raise ShapeStudioError(
            "to be fitted to an image, a model needs surfaces that were aligned together, rigidly or by similarity"
        )
    points = model.mean.points
    modes = np.tensordot(covariance_root(model.prior_covariance), model.basis, 1)
    if model.alignment == "similarity":
        modes = np.vstack([modes, _GROWTH * (points - points.mean(axis=0))[None]])
    spans = model.parts or (CombinedPart(model.structure, 0, len(points), model.mean.faces),)
    parts = []
    for number, span in enumerate(spans):
        mean = facing_outward(span.of(points))
        bumps = np.pad(_bumps(mean), ((number * _BUMPS, (len(spans) - 1 - number) * _BUMPS), (0, 0), (0, 0)))
        parts.append(
            CoupledPart(span.structure, mean, modes[:, span.span], bumps, np.sqrt((bumps**2).sum(axis=(0, 2))))
        )
    own = parts[0].modes
    readout = np.linalg.pinv(own.reshape(len(own), -1)).T.reshape(own.shape)
    shifts = parts[:2][-1].modes.mean(axis=1)
    return CoupledModel(
        JOINT_PCA.name, tuple(parts), readout, _TURN**2 * np.eye(3), shifts.T @ shifts, model.training_size
    )


def _bumps(mean: Surface) -> Array:
    """(40, M, 3) outward, and spread evenly."""
    radius, centres = surface_radius(mean), mean.points[np.resize(spread_order(mean.points, _BUMPS), _BUMPS)]
    heights = np.exp(-cdist(centres, mean.points, "sqeuclidean") / (2 * (_BUMP_WIDTH * radius) ** 2))
    heights *= _BUMP_HEIGHT * radius / np.sqrt((heights**2).sum(axis=0).mean())
    return heights[..., None] * vertex_normals(mean.points, mean.faces)
