"""The shape model that guides a trained segmentation: all structures as one shape, with shared modes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.fitting.inversion import interior_points
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.topology import surface_radius
from shapestudio.models.combined import CombinedPart, combine, parts_of
from shapestudio.models.coupled.method import paired_basis
from shapestudio.models.coupled.training import facing_outward, usual_coupled_components
from shapestudio.models.fit import fit, most_components, usual_components
from shapestudio.models.posterior import covariance_root

_DEFAULT_PCA_COMPONENTS = 30  # the image holds far more evidence than a reconstruction's 15 components can use
_MIN_RELATIVE_DEVIATION = 1e-6


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """The structures that the image shows, and then the hidden ones, as one linear model.

    Attributes
    ----------
    method_name : str
        The shape model that the modes came from.
    components : int
    mean : array (M, 3)
        In mm, about the middle of the visible structures, as the cohort lay on average.
    modes : array (K, M, 3)
        In mm per standard deviation, and uncorrelated.
    parts : tuple of CombinedPart
    visible_count : int
        How many of the parts the image shows.
    """

    method_name: str
    components: int
    mean: Array
    modes: Array
    parts: tuple[CombinedPart, ...]
    visible_count: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", frozen(self.mean))
        object.__setattr__(self, "modes", frozen(self.modes, np.float32))
        object.__setattr__(self, "parts", tuple(self.parts))
        starts, stops = [part.start for part in self.parts], [part.stop for part in self.parts]
        fitting = [*starts, len(self.mean)] == [0, *stops] and self.modes.shape[1:] == self.mean.shape
        finite = np.isfinite(self.mean).all() and np.isfinite(self.modes).all()
        if not (fitting and finite and 1 <= self.visible_count <= len(self.surfaces(self.mean))):
            raise ShapeStudioError("the model's structures do not fit its points")

    @property
    def visible(self) -> tuple[CombinedPart, ...]:
        """The structures that are looked for in the image."""
        return self.parts[: self.visible_count]

    @property
    def visible_span(self) -> slice:
        """Their points, as an index."""
        return slice(0, self.visible[-1].stop)

    @cached_property
    def visible_faces(self) -> Array:
        """(F, 3) their triangles."""
        return np.vstack([part.faces + part.start for part in self.visible])

    @cached_property
    def radius(self) -> float:
        """The root mean square radius of the visible structures together, in mm."""
        return surface_radius(Surface(self.mean, self.visible_faces))

    def surfaces(self, points: Array) -> dict[str, Surface]:
        """Each structure, from the ``points`` (M, 3) of all."""
        return {part.structure: part.of(points) for part in self.parts}

    def pose_of(self, points: Array) -> Pose:
        """The similarity that lays the mean's visible structures on those of ``points`` (M, 3)."""
        return best_pose(points[self.visible_span], self.mean[self.visible_span], "similarity").inverse()


def shape_prior(
    cohorts: Mapping[str, Cohort],
    hidden: Sequence[str],
    method: str,
    components: int | None,
    progress: Progress = SILENT,
) -> ShapePrior:
    """Model the visible structures by ``method``, and couple the ``hidden`` ones to them as DC-PCA does.

    The ``cohorts`` have the same subjects in the same order, and the hidden structures come last.
    """
    visible = combine([cohort for name, cohort in cohorts.items() if name not in hidden])
    if components is None:
        most = min(_DEFAULT_PCA_COMPONENTS, most_components(visible, method))
        components = most if method == "pca" else usual_components(visible, method)
    model = fit(visible, method, components, progress=progress)
    # The principal axes of the model's own covariance describe the same distribution, with the largest modes first.
    rows = covariance_root(model.prior_covariance) @ model.basis.reshape(len(model.basis), -1)
    modes = np.linalg.eigh(rows @ rows.T)[1].T[::-1] @ rows
    sizes = np.linalg.norm(modes, axis=1)
    modes, mean = modes[sizes > _MIN_RELATIVE_DEVIATION * sizes[0]], model.mean.points
    if hidden:
        everything = np.concatenate([cohort.points for cohort in cohorts.values()], axis=1)
        aligned = np.array([best_pose(points[: len(mean)], mean).apply(points) for points in everything])
        seen, unseen = (side.reshape(len(side), -1) for side in np.split(aligned - aligned.mean(0), [len(mean)], 1))
        scores = paired_basis(modes.T, seen.T).T[:, : usual_coupled_components(len(seen))]
        paired = paired_basis(scores, unseen)
        modes = np.hstack([modes, np.pad(paired, ((0, len(modes) - len(paired)), (0, 0)))])
        mean = np.vstack([mean, aligned.mean(axis=0)[len(mean) :]])
    parts = tuple(
        CombinedPart(name, part.start, part.stop, facing_outward(part.of(mean)).faces)
        for name, part in zip(cohorts, parts_of(list(cohorts.values())), strict=True)
    )
    count = len(parts) - len(hidden)
    middle = interior_points(Surface(model.mean.points, np.vstack([p.faces + p.start for p in parts[:count]])))
    fields = modes.reshape(len(modes), -1, 3)
    return ShapePrior(model.method_name, model.components, mean - middle.mean(axis=0), fields, parts, count)
