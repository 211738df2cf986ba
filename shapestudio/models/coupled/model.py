"""The fitted model that every coupled method produces."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.procrustes import best_pose
from shapestudio.models.coupled.method import CoupledMethod
from shapestudio.models.coupled.registry import coupled_method_named
from shapestudio.models.shape_range import ShapeRange


@dataclass(frozen=True, eq=False)
class CoupledPart:
    """One structure of a coupled model, in the model's frame. Modes are in mm per standard deviation.

    ``modes`` (L, M, 3) share their coefficients with the other structures. ``spread`` (M,) is the root mean square
    distance by which they miss a subject that they were not trained on, and ``residual_modes`` (K, M, 3), which
    also share their coefficients, are the main ways in which they miss it.
    """

    name: str
    mean: Surface
    modes: Array
    residual_modes: Array
    spread: Array

    def __post_init__(self) -> None:
        size = self.mean.points.shape
        _freeze(self, modes=(len(self.modes), *size), residual_modes=(len(self.residual_modes), *size), spread=size[:1])
        if not len(self.mean.faces) or not np.isfinite(self.mean.points).all():
            raise ShapeStudioError(f"a coupled model needs surfaces with triangles, and {self.name} is not one")

    @property
    def all_modes(self) -> Array:
        return np.vstack([self.modes, self.residual_modes])

    def shape_at(self, deviations: Array) -> Surface:
        return self.mean.with_points(self.mean.points + np.tensordot(deviations, self.modes[: len(deviations)], 1))


@dataclass(frozen=True, eq=False)
class CoupledModel:
    """``parts`` are the observed structure and then the hidden ones. It holds no subject's name or shape.

    The frame is the cohort's average one. ``rotation_covariance`` (3, 3) says how the subjects were turned from it,
    as rotation vectors in radians, and ``place_covariance`` (3, 3) how the first hidden structure's centre varied in
    it. ``readout`` (L, M, 3) takes a fully known observed shape to its coefficients.
    """

    method_name: str
    parts: tuple[CoupledPart, ...]
    readout: Array
    rotation_covariance: Array
    place_covariance: Array
    training_size: int

    def __post_init__(self) -> None:
        coupled_method_named(self.method_name)
        counts = {(len(part.modes), len(part.residual_modes)) for part in self.parts}
        if len(self.parts) < 2 or len(set(self.structures)) < len(self.parts) or len(counts) > 1:
            raise ShapeStudioError("the coupled model's structures do not fit together")
        _freeze(self, readout=self.observed.modes.shape, rotation_covariance=(3, 3), place_covariance=(3, 3))

    @property
    def method(self) -> CoupledMethod:
        return coupled_method_named(self.method_name)

    @property
    def observed(self) -> CoupledPart:
        return self.parts[0]

    @property
    def hidden(self) -> tuple[CoupledPart, ...]:
        return self.parts[1:]

    @property
    def structures(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts)

    @property
    def components(self) -> int:
        return len(self.observed.modes)

    @property
    def shape_range(self) -> ShapeRange:
        """What a shape of the observed structure can be."""
        part = self.observed
        variance = float(np.vdot(part.modes, part.modes) + np.vdot(part.spread, part.spread))
        return ShapeRange.of(part.name, part.mean, part.modes, variance, self.training_size, "rigid")

    def shapes_at(self, deviations: ArrayLike = ()) -> dict[str, Surface]:
        """Every structure, with the observed modes at so many standard deviations. Modes left out stay at zero."""
        steps = np.atleast_1d(np.asarray(deviations, float))
        if steps.ndim > 1 or len(steps) > self.components:
            raise ShapeStudioError(f"this model has {self.components} modes, not {steps.size}")
        return {part.name: part.shape_at(steps) for part in self.parts}

    def regress(self, points: Array) -> dict[str, Surface]:
        """Every structure from the observed one's corresponded ``points`` (M, 3), in their frame.

        This is the methods' textbook prediction. It trusts the correspondence, so it is no fair test where that was
        made with the hidden structures in view.
        """
        mean = self.observed.mean.points
        if np.shape(points) != mean.shape:
            raise NotCorrespondedError(f"the model's {self.observed.name} has {len(mean)} points, not {len(points)}")
        self.shape_range.check_points(np.asarray(points))
        pose = best_pose(points, mean)
        shapes = self.shapes_at(np.tensordot(self.readout, pose.apply(points) - mean))
        return {name: shape.with_points(pose.inverse().apply(shape.points)) for name, shape in shapes.items()}


def _freeze(value: object, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        array = frozen(np.ascontiguousarray(getattr(value, name)))
        if array.shape != shape or not np.isfinite(array).all():
            raise ShapeStudioError(f"the coupled model's {name} must be finite numbers of the shape {shape}")
        object.__setattr__(value, name, array)
