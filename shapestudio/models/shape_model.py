"""The fitted model that every method produces."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.anatomical_frame import FrameSource, is_anatomical
from shapestudio.core.arrays import Array, frozen, lengths
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Cohort, Region, Surface
from shapestudio.core.words import Displayed
from shapestudio.geometry.hausdorff import hausdorff_distances
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.geometry.numbering import points_numbered_like
from shapestudio.geometry.procrustes import ALIGNMENTS, Alignment, best_pose
from shapestudio.models.combined import CombinedPart
from shapestudio.models.method import Method, solve_gram
from shapestudio.models.methods.multilinear import multilinear_projection
from shapestudio.models.norms.reference import Norms
from shapestudio.models.posterior import covariance_root
from shapestudio.models.registry import method_named
from shapestudio.models.shape_range import ShapeRange
from shapestudio.models.training import uncentred_origin


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A model's approximation of a shape, in that shape's own frame and size.

    Attributes
    ----------
    original, surface : Surface
        The shape, and its approximation.
    coefficients : array (K,)
        In mm.
    mixing : array (3, 3)
        A multilinear projection multiplies each point's offset by it, in the model's frame. Otherwise, the identity.
    deviations : mapping of str to float
        The shape's least-squares score on each mode, by its name, in standard deviations.
    """

    original: Surface
    surface: Surface
    coefficients: Array
    mixing: Array = field(default_factory=lambda: np.eye(3))
    deviations: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def errors(self) -> Array:
        """(M,) the distances between corresponding points, in mm."""
        return lengths(self.surface.points - self.original.points)

    @cached_property
    def hausdorff(self) -> float:
        """The Hausdorff distance between the two sets of points, in mm."""
        return float(hausdorff_distances(self.original.points, self.surface.points[None])[0])


@dataclass(frozen=True, eq=False)
class ShapeModel(Displayed):
    """A linear model of shapes: ``origin + sum(coefficients[k] * basis[k])``. It holds no subject's name or shape.

    There are K coefficients: one for each component, or three for 2DPCA. The origin is the mean, unless uncentred.

    Attributes
    ----------
    method_name : str
    mean : Surface
        M points in mm, at the cohort's average position and orientation.
    basis : array (K, M, 3)
        Displacement fields of unit length, so that coefficients are in mm. They need not be orthogonal.
    coefficient_mean : array (K,)
    covariance : array (K, K)
        Of the training shapes' coefficients, in mm².
    total_variance : float
        Of the training shapes about the mean, summed over all coordinates, in mm².
    training_size : int
    alignment : {"rigid", "similarity", "none"}
    centred : bool
    structure : str
    novelty : float
        The leave-one-out residual: the share of a new subject's variance that the training shapes do not span.
    mode_variances : array (K,), optional
        In mm², where the method expects other variances of new subjects than the training shapes showed.
    parts : tuple of CombinedPart
        The structures, if the model joins several.
    relative_pose : bool
        Whether those lie as they do in a subject, or were each aligned on their own.
    frame : str
        How the mean came to stand as it does.
    region : Region, optional
        If the model is of a part of the structure. A whole shape is cut down to it.
    measurements : MeasurementProtocol
        What is measured on new shapes and on samples.
    norms : Norms, optional
        What ``score`` compares a subject with. ``calibrate`` adds them.
    links : int array (L, 2), optional
        Pairs of landmarks that figures join by lines.
    labels : tuple of int
        The label values that the training shapes were made of, if they came from label maps.
    """

    method_name: str
    mean: Surface
    basis: Array
    coefficient_mean: Array
    covariance: Array
    total_variance: float
    training_size: int
    alignment: Alignment = "rigid"
    centred: bool = True
    structure: str = "shape"
    novelty: float = 0.0
    mode_variances: Array | None = None
    parts: tuple[CombinedPart, ...] = ()
    relative_pose: bool = True
    frame: FrameSource = "unknown"
    region: Region | None = None
    measurements: MeasurementProtocol = field(default_factory=MeasurementProtocol)
    norms: Norms | None = None
    links: Array | None = None
    labels: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        size = len(self.basis)
        expected = {"basis": (size, *self.mean.points.shape), "coefficient_mean": (size,), "covariance": (size, size)}
        if self.mode_variances is not None:
            expected["mode_variances"] = (size,)
        for name, shape in expected.items():
            values = frozen(np.ascontiguousarray(getattr(self, name)))
            if values.shape != shape or not np.isfinite(values).all():
                raise ShapeStudioError(f"the model's {name} must be finite numbers of the shape {shape}")
            object.__setattr__(self, name, values)
        if not size or size % self.method.width or self.alignment not in ALIGNMENTS or not 0 <= self.novelty <= 1:
            raise ShapeStudioError("the model's settings do not fit its method")
        object.__setattr__(self, "parts", tuple(self.parts))
        object.__setattr__(self, "labels", tuple(map(int, self.labels)))
        stops = [0, *(part.stop for part in self.parts)]
        if self.parts and [*(part.start for part in self.parts), len(self.mean.points)] != stops:
            raise ShapeStudioError("the model's structures do not fit its points")
        if self.region and len(self.region.corners) != len(self.mean.points):
            raise ShapeStudioError("the model's region does not fit its points")
        if self.norms and len(self.norms.patches) != len(self.mean.points):
            raise ShapeStudioError("the model's normal ranges do not fit its points")
        if self.links is not None:
            links = np.asarray(self.links)
            if links.shape[1:] != (2,) or not np.isin(links, np.arange(len(self.mean.points))).all():
                raise ShapeStudioError("the model's links do not fit its points")
            object.__setattr__(self, "links", frozen(links, np.int32))

    @property
    def anatomical(self) -> bool:
        """Whether +x, +y and +z of the mean are known to be left, posterior and superior."""
        return is_anatomical(self.frame)

    @property
    def method(self) -> Method:
        """The listed method of this model's ``method_name``."""
        return method_named(self.method_name)

    @property
    def components(self) -> int:
        """The number of components, L."""
        return len(self.basis) // self.method.width

    @property
    def mode_names(self) -> list[str]:
        """One for each coefficient: 1, 2, ... or, for 2DPCA, 1x, 1y, 1z, 2x, ..."""
        return [f"{n}{name}" for n in range(1, self.components + 1) for name in self.method.coefficient_names]

    @property
    def prior_covariance(self) -> Array:
        """(K, K) of the coefficients of the shapes that the model generates."""
        return self.covariance if self.mode_variances is None else np.diag(self.mode_variances)

    @property
    def standard_deviations(self) -> Array:
        """(K,) of each mode's coefficient, in mm."""
        return np.sqrt(np.maximum(np.diag(self.prior_covariance), 0.0))

    @property
    def explained_variance(self) -> Array:
        """(components,) shares of the training variance, each being what a component adds to those before it."""
        triangle = np.linalg.cholesky(self._gram + 1e-12 * np.eye(len(self.basis)))
        variances = np.einsum("ik,ik->k", triangle, self.covariance @ triangle)
        return variances.reshape(self.components, -1).sum(axis=1) / self.total_variance

    @cached_property
    def shape_range(self) -> ShapeRange:
        """What a shape of this structure can be."""
        modes = np.tensordot(covariance_root(self.covariance), self.basis, 1)
        return ShapeRange.of(self.structure, self.mean, modes, self.total_variance, self.training_size, self.alignment)

    def instance(self, coefficients: ArrayLike) -> Surface:
        """The shape with these coefficients, in the model's frame.

        Parameters
        ----------
        coefficients : array (K,)
            In mm.

        Returns
        -------
        Surface
        """
        offset = self._checked(coefficients) @ self._rows
        return self.mean.with_points(self._origin + offset.reshape(-1, 3))

    def shape_at(self, deviations: ArrayLike) -> Surface:
        """The mean, moved along several modes.

        Parameters
        ----------
        deviations : array of up to K
            In standard deviations. Modes left out stay at zero.

        Returns
        -------
        Surface
        """
        steps = np.atleast_1d(deviations)
        steps = self._checked(np.pad(steps, (0, max(0, len(self.basis) - len(steps)))))
        offset = (steps * self.standard_deviations) @ self._rows
        return self.mean.with_points(self.mean.points + offset.reshape(-1, 3))

    def mode(self, index: int, deviations: float) -> Surface:
        """The mean, moved along one mode.

        Parameters
        ----------
        index : int
            Counts from 0 through ``mode_names``.
        deviations : float
            In standard deviations.

        Returns
        -------
        Surface
        """
        return self.mean.with_points(
            self.mean.points + deviations * self.standard_deviations[index] * self.basis[index]
        )

    def coefficients(self, shape: Surface | Array) -> Array:
        """A shape's least-squares coefficients.

        Parameters
        ----------
        shape : Surface or array (M, 3)
            In the model's correspondence, in mm and in any pose.

        Returns
        -------
        array (K,)
            In mm.
        """
        original = self.corresponded(shape)
        return self.coefficients_of_change(self.pose_of(original).apply(original.points) - self._origin)

    def coefficients_of_change(self, displacements: Array) -> Array:
        """(K,) the least-squares coefficients of ``displacements`` (M, 3) in the model's frame, in mm."""
        return self._gram_inverse @ (self._rows @ displacements.ravel())

    def structures_of(self, points: Array) -> dict[str, Surface]:
        """Each of the model's structures by name, from the ``points`` (M, 3) of one shape."""
        return {part.structure: part.of(points) for part in self.parts} or {
            self.structure: self.mean.with_points(points)
        }

    def measure(self, points: Array, protocol: MeasurementProtocol | None = None) -> dict[str, float]:
        """The model's ``measurements``, or those of a ``protocol``, on the ``points`` (M, 3) of one shape."""
        protocol = protocol or self.measurements
        if self.parts:
            return protocol.values({part.structure: points[part.span] for part in self.parts})
        # The window renames a model that is opened beside a structure of the same name.
        return protocol.values(dict.fromkeys(protocol.means if len(protocol.means) == 1 else [self.structure], points))

    def scores(self, cohort: Cohort) -> Array:
        """Every subject's coefficients.

        Parameters
        ----------
        cohort : Cohort
            In the model's correspondence.

        Returns
        -------
        array (N, K)
            In mm.
        """
        return np.array([self.coefficients(cohort.surface(subject)) for subject in cohort.subjects])

    def standardised(self, coefficients: Array) -> Array:
        """Coefficients (..., K) in standard deviations from the mean."""
        deviations = self.standard_deviations
        return (coefficients - self.coefficient_mean) / np.where(deviations > 0, deviations, np.inf)

    def pose_of(self, shape: Surface) -> Pose:
        """The pose that leads from a corresponded shape's frame to the model's."""
        return best_pose(shape.points, self.mean.points, self.alignment)

    def reconstruct(self, shape: Surface | Array) -> Reconstruction:
        """Align a shape, project it on the modes, and put the result back where the shape lies.

        Parameters
        ----------
        shape : Surface or array (M, 3)
            In the model's correspondence, in mm and in any pose. ``reconstruct_shapes`` also takes raw shapes.

        Returns
        -------
        Reconstruction

        Raises
        ------
        ShapeStudioError
            If the shape is in another unit, is a mirror image, or has its points in another order.
        """
        original = self.corresponded(shape)
        self.shape_range.check_points(original.points)
        pose = self.pose_of(original)
        offset = pose.apply(original.points) - self._origin
        if self.method.multilinear:
            coefficients, mixing = multilinear_projection(self.basis.mT, offset.T)
        else:
            coefficients, mixing = self.coefficients_of_change(offset), np.eye(3)
        points = pose.inverse().apply(self._origin + (coefficients @ self._rows).reshape(-1, 3) @ mixing.T)
        linear = self.coefficients_of_change(offset) if self.method.multilinear else coefficients
        deviations = dict(zip(self.mode_names, self.standardised(linear).tolist(), strict=True))
        return Reconstruction(original, original.with_points(points), coefficients, mixing, deviations)

    def sample_deviations(self, count: int, seed: int = 0) -> Array:
        """(count, K) Gaussian draws in standard deviations, with the correlations of ``prior_covariance``."""
        root = covariance_root(self.prior_covariance)
        draws = np.random.default_rng(seed).standard_normal((count, len(root))) @ root
        return self.standardised(self.coefficient_mean + draws)

    def sample(self, count: int, seed: int = 0) -> list[Surface]:
        """Random shapes, with Gaussian coefficients.

        Parameters
        ----------
        count : int
        seed : int

        Returns
        -------
        list of Surface
            In the model's frame.
        """
        return [self.shape_at(deviations) for deviations in self.sample_deviations(count, seed)]

    def truncated(self, components: int) -> "ShapeModel":
        """The model with only its first components.

        Parameters
        ----------
        components : int
            For PARAFAC and Tucker, the result differs from a new fit with that many.

        Returns
        -------
        ShapeModel
        """
        if not 1 <= components <= self.components:
            raise ShapeStudioError(f"this model has 1 to {self.components} components, not {components}")
        size = components * self.method.width
        # The kept fields take over what they can of the dropped ones.
        carry = solve_gram(self._gram[:size, :size].copy(), self._gram[:size])
        return replace(
            self,
            basis=self.basis[:size],
            coefficient_mean=carry @ self.coefficient_mean,
            covariance=carry @ self.covariance @ carry.T,
            mode_variances=None if self.mode_variances is None else self.mode_variances[:size],
        )

    @property
    def _rows(self) -> Array:
        return self.basis.reshape(len(self.basis), -1)

    @property
    def _origin(self) -> Array:
        return self.mean.points if self.centred else uncentred_origin(self.mean.points, self.alignment)

    @cached_property
    def _gram(self) -> Array:
        return self._rows @ self._rows.T

    @cached_property
    def _gram_inverse(self) -> Array:
        return solve_gram(self._gram.copy(), np.eye(len(self.basis)))

    def _checked(self, coefficients: ArrayLike) -> Array:
        values = np.asarray(coefficients, float)
        if values.shape != (len(self.basis),):
            raise ShapeStudioError(f"this model has {len(self.basis)} coefficients, not {values.size}")
        return values

    def corresponded(self, shape: Surface | Array) -> Surface:
        """A shape with the model's own numbering; of a whole shape, the model's region. Others are refused."""
        surface = shape if isinstance(shape, Surface) else Surface(shape)
        points = _numbered_like(surface, self.mean)
        if points is None and self.region and (whole := _numbered_like(surface, self.region.whole)) is not None:
            points = self.region.points_of(whole)
        if points is None:
            raise NotCorrespondedError("the shape is not in correspondence with the model: its points or faces differ")
        if not np.isfinite(points).all():
            raise ShapeStudioError("the shape has points that are not finite numbers")
        return self.mean.with_points(points)


def _numbered_like(surface: Surface, mean: Surface) -> Array | None:
    bare = not len(surface.faces) and len(surface.points) == len(mean.points)
    return surface.points if bare else points_numbered_like(surface, mean)
