"""Refusals of fits that would look like an organ and be wrong. A model returns a likely shape whatever it is given."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.fitting.image.evidence import Boundary
from shapestudio.fitting.inversion import Prediction, interior_points
from shapestudio.fitting.overlap import Reference
from shapestudio.fitting.surface.flat import plane_normal
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.slicing import values_at
from shapestudio.geometry.topology import centroid, is_closed, surface_radius
from shapestudio.geometry.vectors import dots
from shapestudio.geometry.voxelise import encloses
from shapestudio.models.coupled.model import CoupledModel

_MAX_DEVIATIONS = 6.0  # of any coefficient
_MAX_SPREADS = 3.6  # a real label whose slices have slipped reaches 3
_COARSE_MESH = 0.05  # radii: a miss that meshing or voxels alone can cause
_MAX_CLICK_DEVIATIONS = 4.5
_MIN_SEEN = 0.5
_WEAKEST_EDGE = 0.12  # levels
_EVEN_INSIDE = 2.5  # the usual edge, against the median deviation inside
_CORE = 0.8  # the observed structure, shrunk so that a click just beside it is not taken for one in it


def check_in_image(image: Volume, point: Array, role: str) -> None:
    if np.isnan(values_at(image, point)):
        middle = image.to_world((np.array(image.values.shape) - 1) / 2)
        raise ShapeStudioError(
            f"{role} {point_text(point)} lies outside the image, whose middle is at {point_text(middle)}; "
            "points are in LPS millimetres"
        )


def check_surface_fit(model: CoupledModel, prediction: Prediction, surface: Surface) -> None:
    part = model.observed
    distance = Reference(surface).mean_distance(prediction.surfaces[part.name])
    across = 1.0  # the share of the model's usual miss that is off the surface, and not along it
    if plane_normal(part.mean) is None:
        normal_misses = dots(part.residual_modes, vertex_normals(part.mean.points, part.mean.faces))
        across = float(np.linalg.norm(normal_misses) / (np.linalg.norm(part.residual_modes) + 1e-12))
    allowed = max(_MAX_SPREADS * across * part.spread.mean(), _COARSE_MESH * surface_radius(part.mean))
    if distance > allowed:
        raise ShapeStudioError(
            f"the shape is not like the model's {part.name}: the best fit misses it by {distance:.3g} mm on average, "
            f"and at most {allowed:.3g} mm is expected"
        )
    _check_deviations(prediction, f"the shape is not like the model's {part.name}")


def check_image_fit(
    model: CoupledModel, prediction: Prediction, seed: Array, boundary: Boundary, inside: Array
) -> None:
    """``inside`` holds the image's levels throughout the fitted structure."""
    name = model.observed.name
    opening = f"no {name} was found at the seed {point_text(seed)}"
    contrast, levels = boundary.contrast[np.isfinite(boundary.contrast)], inside[np.isfinite(inside)]
    if not len(contrast) or len(levels) < _MIN_SEEN * len(inside):
        raise ShapeStudioError(f"{opening}: most of the best fit lies outside the image")
    weak, usual = np.quantile(contrast, [0.25, 0.5])
    texture = np.median(np.abs(levels - np.median(levels)))
    # Either an edge runs nearly all the way round, or most of the way round a plainly even inside.
    if not (weak > _WEAKEST_EDGE or usual > max(_WEAKEST_EDGE, _EVEN_INSIDE * texture)):
        raise ShapeStudioError(f"{opening}: nothing of its shape and size stands out from the surroundings there")
    if not encloses(prediction.surfaces[name], seed):
        raise ShapeStudioError(f"{opening}: the best fit leaves the seed outside; click nearer the middle")
    _check_deviations(prediction, opening)


def check_toward(model: CoupledModel, prediction: Prediction, toward: Array | None) -> None:
    """The click must be somewhere that the first hidden structure can be."""
    if toward is None:
        return
    place = prediction.pose.inverse().apply(toward)
    observed, hidden = (part.shape_at(prediction.deviations) for part in model.parts[:2])
    inside, middle = interior_points(hidden), centroid(observed)
    miss = place - inside.mean(axis=0)
    opening = f"the point {point_text(toward)} cannot be inside {model.hidden[0].name}"
    if miss @ np.linalg.pinv(np.cov(inside.T) + model.place_covariance) @ miss > _MAX_CLICK_DEVIATIONS**2:
        raise ShapeStudioError(f"{opening}: it is {np.linalg.norm(miss):.0f} mm from where that is expected")
    core = observed.with_points(middle + _CORE * (observed.points - middle))
    if is_closed(observed.faces) and encloses(core, place) and not encloses(observed, inside.mean(axis=0)):
        raise ShapeStudioError(f"{opening}: it is inside {model.observed.name}")


def _check_deviations(prediction: Prediction, opening: str) -> None:
    if (worst := np.abs(prediction.deviations).max()) > _MAX_DEVIATIONS:
        raise ShapeStudioError(f"{opening}: the best fit lies {worst:.1f} standard deviations from the mean")


def point_text(point: Array) -> str:
    return f"({', '.join(f'{value:.1f}' for value in point)})"
