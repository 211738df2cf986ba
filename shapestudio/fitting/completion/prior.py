"""What a model expects of a new subject, in a frame where its mean is centred and has a radius of one."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.vectors import radius_of
from shapestudio.models.methods.localised_covariance import localised_fields, pose_fields, without_motions
from shapestudio.models.posterior import covariance_root
from shapestudio.models.shape_model import ShapeModel

# Enough modes to follow a fragment's detail, and enough triangles to match it at that detail.
MODES = 240
MAX_SITES = 1024
# The fit treats its matches as known, and they are not. This many times the cohort's variance makes up for that: it is
# the one empirical constant of the intervals, and docs/methods/completion.md gives the coverage that it leads to.
_WIDENING = 3.0
# A model aligned by similarity has forgotten how sizes vary, so it gets this generous standard deviation.
_GROWTH = 0.25
# Detail that no mode holds, as a share of the typical standard deviation.
_DETAIL = 0.05


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """Shapes as ``mean + sum(weights[k] * fields[k])`` with standard normal weights.

    ``sites`` (S, 3) are triangles of the mean, any prefix of which covers it evenly. ``frame`` leads to the model's.
    """

    mean: Surface
    fields: Array
    sites: Array
    frame: Pose
    # (K + 1,) the variance of one coordinate that the first so many fields leave out.
    remainders: Array

    def points(self, weights: Array) -> Array:
        """(M, 3) the shape with these leading ``weights``."""
        return self.mean.points + np.tensordot(weights, self.fields[: weights.shape[-1]], 1)


def prior_of(model: ShapeModel) -> ShapePrior:
    """The model's covariance, localised as far as it can be, whatever the method and the cohort's size.

    A prior that could not follow the fragment's own detail would bend the missing part in order to explain it.
    """
    frame = Pose(np.eye(3), model.mean.points.mean(axis=0), radius_of(model.mean.points))
    mean = frame.inverse().apply(model.mean.points)
    # A new subject also differs from the mean by the mean's own error.
    inflation = _WIDENING * (1 + 1 / model.training_size) / frame.scale**2
    factors = np.tensordot(covariance_root(model.covariance * inflation), model.basis, 1)
    lost = max(model.total_variance * inflation - float(np.vdot(factors, factors)), 0.0)
    factors = without_motions(factors, pose_fields(mean, "rigid"))
    fields = localised_fields(mean, factors, 1.0, MODES, "rigid", lost)
    variances = np.einsum("kmi,kmi->k", fields, fields) / mean.size
    remainders = np.append(np.cumsum(variances[::-1])[::-1], 0.0) + _DETAIL**2 * variances.sum()
    if model.alignment == "similarity":
        fields, remainders = np.concatenate([[_GROWTH * mean], fields]), np.append(remainders[0], remainders)
    faces = model.mean.faces
    sites = faces[spread_order(mean[faces].mean(axis=1), MAX_SITES)] if len(faces) else faces
    return ShapePrior(Surface(mean, faces), fields, sites, frame, remainders)
