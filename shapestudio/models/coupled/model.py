"""The fitted model that every coupled method produces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.procrustes import best_pose
from shapestudio.models.coupled.method import CoupledMethod
from shapestudio.models.coupled.registry import coupled_method_named
from shapestudio.models.relations import Relation, checked_relations, relations_among
from shapestudio.models.shape_range import ShapeRange


@dataclass(frozen=True, eq=False)
class CoupledPart:
    """One structure of a coupled model, in the model's frame.

    Attributes
    ----------
    name : str
    mean : Surface
    modes : array (L, M, 3)
        In mm per standard deviation. All the structures share their coefficients.
    residual_modes : array (K, M, 3)
        The main ways in which those modes miss a person that they were not trained on; also shared.
    spread : array (M,)
        The root mean square of that miss at each point, in mm.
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
        """(L + K, M, 3) the modes, and then the residual modes."""
        return np.vstack([self.modes, self.residual_modes])

    def shape_at(self, deviations: Array) -> Surface:
        """The mean, moved along the leading modes by so many standard ``deviations``."""
        return self.mean.with_points(self.mean.points + np.tensordot(deviations, self.modes[: len(deviations)], 1))


@dataclass(frozen=True, eq=False)
class CoupledModel:
    """A model that predicts hidden structures from an observed one. It holds no subject's name or shape.

    Attributes
    ----------
    method_name : str
    parts : tuple of CoupledPart
        The observed structure and then the hidden ones, in the cohort's average frame.
    readout : array (L, M, 3)
        Takes the offsets of a fully known observed shape to its coefficients, in standard deviations.
    rotation_covariance : array (3, 3)
        How the subjects were turned from that frame, as rotation vectors in radians.
    place_covariance : array (3, 3)
        How the first hidden structure's centre varied in it, in mm².
    training_size : int
    relations : tuple of Relation, optional
        Which structures never overlapped in training, and which lay inside another. By default, as in the mean shapes.
    """

    method_name: str
    parts: tuple[CoupledPart, ...]
    readout: Array
    rotation_covariance: Array
    place_covariance: Array
    training_size: int
    relations: tuple[Relation, ...] | None = None

    def __post_init__(self) -> None:
        coupled_method_named(self.method_name)
        counts = {(len(part.modes), len(part.residual_modes)) for part in self.parts}
        if not self.parts or len(set(self.structures)) < len(self.parts) or len(counts) > 1:
            raise ShapeStudioError("the coupled model's structures do not fit together")
        _freeze(self, readout=self.observed.modes.shape, rotation_covariance=(3, 3), place_covariance=(3, 3))
        if self.relations is not None:
            object.__setattr__(self, "relations", checked_relations(self.relations, self.structures))

    @cached_property
    def kept_relations(self) -> tuple[Relation, ...]:
        """The relations that fits keep."""
        return relations_among([self.shapes_at()]) if self.relations is None else self.relations

    @property
    def method(self) -> CoupledMethod:
        """The listed method of this model's ``method_name``."""
        return coupled_method_named(self.method_name)

    @property
    def observed(self) -> CoupledPart:
        """The structure that is seen."""
        return self.parts[0]

    @property
    def hidden(self) -> tuple[CoupledPart, ...]:
        """The structures that are predicted."""
        return self.parts[1:]

    @property
    def structures(self) -> tuple[str, ...]:
        """All their names, the observed one's first."""
        return tuple(part.name for part in self.parts)

    @property
    def components(self) -> int:
        """The number of shared modes, L."""
        return len(self.observed.modes)

    @property
    def shape_range(self) -> ShapeRange:
        """What a shape of the observed structure can be."""
        part = self.observed
        variance = float(np.vdot(part.modes, part.modes) + np.vdot(part.spread, part.spread))
        return ShapeRange.of(part.name, part.mean, part.modes, variance, self.training_size, "rigid")

    def shapes_at(self, deviations: ArrayLike = ()) -> dict[str, Surface]:
        """Every structure, moved along the shared modes.

        Parameters
        ----------
        deviations : array of up to L
            In standard deviations. Modes left out stay at zero.

        Returns
        -------
        dict of str to Surface
        """
        steps = np.atleast_1d(np.asarray(deviations, float))
        if steps.ndim > 1 or len(steps) > self.components:
            raise ShapeStudioError(f"this model has {self.components} modes, not {steps.size}")
        return {part.name: part.shape_at(steps) for part in self.parts}

    def regress(self, points: Array) -> dict[str, Surface]:
        """The textbook prediction of every structure from corresponded points of the observed one.

        It trusts the correspondence, so it is no fair test where that was made with the hidden structures in view.

        Parameters
        ----------
        points : array (M, 3)
            In mm, in any pose.

        Returns
        -------
        dict of str to Surface
            In the points' frame.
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
