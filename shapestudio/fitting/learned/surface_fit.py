"""Surfaces fitted to a probability map: first within the shape model, and then freely but smoothly."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from shapestudio.core.arrays import Array
from shapestudio.core.pose import Pose
from shapestudio.core.progress import SILENT, Progress
from shapestudio.fitting.image.slice_slips import with_slips
from shapestudio.fitting.inversion import POSE_SIZE, Deformable, FitState, Probes, spread_triangles
from shapestudio.fitting.learned.prior import ShapePrior
from shapestudio.fitting.learned.probabilities import ProbabilityMap
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.topology import area, edges, surface_radius

_PROBES = 300  # of each structure
_MEASUREMENTS = 100  # the independent measurements that one structure's boundary is worth
_OUTLIER = 2.0  # steps
# Standard deviations of a change of size and of a stretch, which a cohort of a few shapes would not allow.
_GROWTH, _STRETCH = 0.1, 0.04
_MAX_TURN, _MAX_SHIFT = 0.2, 0.3  # radians and radii: damp a step where the evidence leaves the pose open
# The width over which the free fit smooths its moves, in the structure's radii, and its steps at each width.
_SMOOTHING_WIDTHS, _FREE_STEPS = (0.25, 0.12, 0.06), 4
_FAIRING = 0.25  # the share of a point's offset from its neighbours that each free step takes back


class SurfaceFitter:
    """What every fit of one shape prior shares. Get it from `fitter_for`."""

    def __init__(self, prior: ShapePrior) -> None:
        self.prior = prior
        rows, columns = np.triu_indices(3)
        stretches = np.eye(3)[rows, :, None] * np.eye(3)[columns, None, :]
        affine = [_GROWTH * prior.mean[None], _STRETCH * prior.mean @ (stretches + stretches.mT) / 2]
        self.shape = Deformable(prior.mean, np.vstack([*affine, prior.modes]))
        means = [part.of(prior.mean) for part in prior.visible]
        self.radii = [surface_radius(mean) for mean in means]
        self._triangles = [
            spread_triangles(mean, _PROBES) + part.start for mean, part in zip(means, prior.visible, strict=True)
        ]
        self._probes = [Probes(self.shape, triangles) for triangles in self._triangles]
        self._edge_lengths = [np.sqrt(area(mean) / len(mean.points)) for mean in means]
        self._laplacians = [_laplacian(mean.faces, len(mean.points)) for mean in means]
        self._smoothers: dict[tuple[int, float], SuperLU] = {}

    def start(self, pose: Pose) -> FitState:
        """The mean shape in a ``pose``."""
        state = FitState(pose.rotation, pose.translation, np.array([(pose.scale - 1) / _GROWTH]))
        return state.with_modes(len(self.shape.modes))

    def fit(self, found: ProbabilityMap, state: FitState, steps: Sequence[float] | Array) -> FitState:
        """The likeliest pose and coefficients. ``steps`` are the search's step at each iteration, in radii."""
        return self._descend(found, self._probes, state, steps)

    def fit_with_slips(self, found: ProbabilityMap, state: FitState, steps: Sequence[float] | Array) -> Array:
        """(M, 3) the points after `fit`, where thick slices may also have shifted against each other."""
        shape = with_slips({"": self.shape}, state, found.scan, self.prior.radius)[""]
        probes = [Probes(shape, triangles) for triangles in self._triangles]
        return shape.at(self._descend(found, probes, state.with_modes(len(shape.modes)), steps))

    def refined(self, found: ProbabilityMap, points: Array, progress: Progress = SILENT) -> Array:
        """``points`` (M, 3) drawn onto the boundary, which no model of a few subjects reaches by itself."""
        points = points.copy()
        for index, part in enumerate(progress.track(self.prior.visible)):
            start = points[part.span].copy()
            own, laplacian = start, self._laplacians[index]
            for width in np.repeat(_SMOOTHING_WIDTHS, _FREE_STEPS):
                own = own - _FAIRING * (laplacian @ (own - start)) / laplacian.diagonal().clip(1)[:, None]
                step = max(width * self.radii[index] / 4, found.grid.spacing.min() / 2)
                own = own + self.moves(found, index, own, step, width)
            points[part.span] = own
        return points

    def moves(self, found: ProbabilityMap, index: int, points: Array, step: float, width: float) -> Array:
        """(P, 3) toward the boundary for one structure's ``points``, averaged over ``width`` radii of its surface."""
        normals = vertex_normals(points, self.prior.parts[index].faces)
        gaps, variances = found.boundary(index, points, normals, step)
        weights = 1 / (1 + variances / step**2)
        smooth = self.smoothed(index, np.column_stack([(weights * gaps)[:, None] * normals, weights + 0.05]), width)
        return smooth[:, :3] / smooth[:, 3:]

    def smoothed(self, index: int, values: Array, width: float) -> Array:
        """``values`` (P, ...) at one structure's points, diffused over ``width`` radii of its surface."""
        if (index, width) not in self._smoothers:
            laplacian = self._laplacians[index]
            stiffness = (width * self.radii[index] / self._edge_lengths[index]) ** 2 / 4
            system = sparse.csc_array(sparse.eye_array(laplacian.shape[0]) + stiffness * laplacian)
            self._smoothers[index, width] = splu(system, "MMD_AT_PLUS_A", options={"SymmetricMode": True})
        return self._smoothers[index, width].solve(values)

    def _descend(
        self, found: ProbabilityMap, probes: Sequence[Probes], state: FitState, steps: Sequence[float] | Array
    ) -> FitState:
        damping = np.repeat([_MAX_TURN**-2, (_MAX_SHIFT * self.prior.radius) ** -2], 3)
        curvature = np.diag(np.concatenate([damping, np.ones(len(state.deviations))]))
        for share in steps:
            precision, slope = curvature.copy(), np.concatenate([np.zeros(POSE_SIZE), -state.deviations])
            for index, own in enumerate(probes):
                step, (points, normals) = share * self.radii[index], own.at(state)
                gaps, variances = found.boundary(index, points, normals, step)
                weights = _MEASUREMENTS / len(points) / (variances + step**2 + (gaps / _OUTLIER) ** 2)
                slopes = own.middles.slopes(state, normals)
                precision += (slopes.T * weights) @ slopes
                slope += (weights * gaps) @ slopes
            state = state.moved(np.linalg.solve(precision, slope))
        return state


@lru_cache(2)
def fitter_for(prior: ShapePrior) -> SurfaceFitter:
    """The fitter of a prior, which a batch of scans and a series of corrections share."""
    return SurfaceFitter(prior)


def _laplacian(faces: Array, count: int) -> sparse.csr_array:
    links = sparse.coo_array((np.ones(len(pairs := edges(faces))), tuple(pairs.T)), (count, count))
    links = links + links.T
    return sparse.csr_array(sparse.diags_array(links.sum(axis=1)) - links)
