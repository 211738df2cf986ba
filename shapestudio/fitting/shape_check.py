"""Whether a surface can be of a model's structure at all. docs/methods/models.md gives the measured refusals."""

import numpy as np
from scipy.spatial import ConvexHull

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.pose_search import candidate_poses
from shapestudio.correspondence.target import Samples, sampled
from shapestudio.fitting.surface.flat import plane_normal
from shapestudio.geometry.numbering import points_numbered_like
from shapestudio.geometry.topology import area, is_closed, surface_radius, volume
from shapestudio.geometry.vectors import unit
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.shape_model import ShapeModel
from shapestudio.models.shape_range import MAX_DEVIATIONS, ShapeRange

# In radii: the spread of a cohort of livers. One that varies more, such as stomachs, widens the limits of the mismatch.
_USUAL_SPREAD = 0.15
# The mismatch is the cost of the pose search, in squared radii, less what sampling alone causes. Some sound shapes
# pass the first of these, and none the second.
_UNUSUAL_MISMATCH, _MAX_MISMATCH = 0.013, 0.045
# An unusual shape must be within these factors of the mean's size: the first, plus the second over the number of
# training shapes, both as natural logarithms. A few subjects may all share one disease.
_SIZE_LIMIT, _SIZE_LIMIT_OF_FEW = 0.5, 2.0
# An unusual shape lacks the structure's features if a plain ellipsoid matches it this many times better than the mean
# does. Less suffices where its size is off by the third factor.
_FEATURELESS, _FEATURELESS_IF_MISSIZED, _MISSIZED = 1.8, 1.15, 1.5
# A mean has a side if its mirror image mismatches it this many times more than sampling does.
_SIDED = 3.0
# Of the sound shapes of such a structure, none matches the mirrored mean this many times better than the mean.
_MIRRORED = 1.3
_ELLIPSOID_POINTS = 500


@serial_blas
def check_shape(model: ShapeModel | CoupledModel | ShapeRange, shape: Surface) -> None:
    """Refuse a whole shape that cannot be of the model's structure, unit or side.

    Size and form are weighed together, because a sound but diseased organ can be far from the mean in either. Organs
    that look alike, such as the two kidneys, cannot be told apart.

    Parameters
    ----------
    model : ShapeModel or CoupledModel
        Of a coupled model, the observed structure counts.
    shape : Surface
        In millimetres and in any pose; raw or corresponded. A point set is not judged here, but by
        ``ShapeModel.reconstruct``.

    Raises
    ------
    ShapeStudioError
        With the likely cause.
    """
    expected = model if isinstance(model, ShapeRange) else model.shape_range
    mean = expected.mean
    if not (0 < area(shape) < np.inf and area(mean) > 0):
        return
    ratio = surface_radius(shape) / surface_radius(mean)
    expected.check_size(ratio)
    size_gap = abs(np.log(ratio)) if expected.keeps_size else 0.0
    points = points_numbered_like(shape, mean)
    plainly_alike = points is not None and expected.distance(points) < _USUAL_SPREAD
    if (size_gap > np.log(_MISSIZED) or not plainly_alike) and plane_normal(mean) is None:
        _check_form(expected, shape, ratio, size_gap)


def _check_form(expected: ShapeRange, shape: Surface, ratio: float, size_gap: float) -> None:
    mean, outsides = _outward(expected.mean), [_outward(shape)]
    if not (is_closed(shape.faces) and is_closed(mean.faces)):  # either side of an open surface may be its outside
        outsides.append(_inside_out(outsides[0]))
    targets = list(map(sampled, outsides))
    own, mirrored = sampled(mean), sampled(_inside_out(mean.with_points(mean.points * (-1, 1, 1))))
    cost = _cost(own, *targets)
    sampling_cost = _cost(own, sampled(Surface(mean.points, mean.faces[::-1])))
    if _cost(own, mirrored) > _SIDED * sampling_cost and cost > _MIRRORED * _cost(mirrored, *targets):
        raise expected.other_side()

    mismatch = (cost - sampling_cost) / max(1.0, expected.shape_spread / _USUAL_SPREAD) ** 2
    if mismatch < max(_UNUSUAL_MISMATCH * expected.narrowing**2, sampling_cost):
        return
    size_limit = max(
        expected.narrowing * (_SIZE_LIMIT + _SIZE_LIMIT_OF_FEW / expected.training_size),
        MAX_DEVIATIONS * expected.size_spread,
        np.log(_MISSIZED),
    )
    featureless = _FEATURELESS_IF_MISSIZED if size_gap > np.log(_MISSIZED) else _FEATURELESS
    if mismatch > _MAX_MISMATCH or size_gap > size_limit or cost > featureless * _cost(_ellipsoid_like(own), *targets):
        size = f"it is {ratio:.2g} times the size, and " if size_gap > np.log(_MISSIZED) else ""
        raise ShapeStudioError(
            f"the shape is not like the model's {expected.structure}: {size}its form is unlike the training shapes'; "
            "check that it is that structure, and whole"
        )


def _cost(moving: Samples, *fixed: Samples) -> float:
    """How badly ``moving`` matches the best of ``fixed``, at its best pose and size."""
    return min(candidate_poses([moving], [each])[0].cost for each in fixed)


def _outward(surface: Surface) -> Surface:
    return _inside_out(surface) if volume(surface) < 0 else surface


def _inside_out(surface: Surface) -> Surface:
    return Surface(surface.points, surface.faces[:, ::-1])


def _ellipsoid_like(target: Samples) -> Samples:
    """An ellipsoid with the same proportions."""
    points = unit(np.random.default_rng(0).standard_normal((_ELLIPSOID_POINTS, 3)))
    faces = ConvexHull(points).simplices
    faces = np.where(np.linalg.det(points[faces])[:, None] < 0, faces[:, ::-1], faces)
    return sampled(Surface(points * np.sqrt(np.linalg.eigvalsh(np.cov(target.points.T))), faces))
