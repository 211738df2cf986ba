"""Training examples: voxels of each scan, seen in many slightly wrong poses and as other scanners might show them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array
from shapestudio.core.pose import Pose
from shapestudio.core.volume import Volume
from shapestudio.fitting.learned.appearance import CoarseView, FineView
from shapestudio.fitting.learned.patches import Sampling, scanned_voxels
from shapestudio.fitting.learned.prior import ShapePrior
from shapestudio.geometry.voxelise import voxelise


@dataclass(frozen=True)
class _Jitter:
    """Standard deviations of a pose's error: ``spin`` about the grid's third axis and ``tilt`` about the others, in
    radians; of the logarithm of the size; and of the place, in radii."""

    spin: float
    tilt: float
    size: float
    shift: float


_COARSE_JITTER = _Jitter(spin=0.3, tilt=0.15, size=0.15, shift=0.0)
_FINE_JITTER = _Jitter(spin=0.15, tilt=0.07, size=0.07, shift=0.06)
_COARSE_REACH = 4.0  # radii: half the width of the part of a large scan that one view covers
_NEAR_BOUNDARY = 0.6  # the share of a view's examples that lie near a boundary, where the decisions are hard
_BOUNDARY_WIDTH = 2.0  # voxels
_CURVE, _SHADING, _NOISE = 0.25, 0.1, 0.02  # spreads of the log gamma, the log gain per radius, and the added noise
_BLURRED = 0.25  # the share of the views that are blurred, as a scan with larger voxels is


@dataclass(frozen=True, eq=False)
class TrainingScan:
    """One subject's ``points`` (M, 3) with its scan: whole and ``coarse``, ``fine`` around the structures, and
    the scan's own ``grid``."""

    points: Array
    coarse: Volume
    fine: Volume
    grid: Volume


def coarse_examples(
    scan: TrainingScan, prior: ShapePrior, sampling: Sampling, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The features (count, F) and the targets (count, S) of one random view for the locators."""
    true = prior.pose_of(scan.points)
    pose = _jittered(Pose(true.rotation, true.translation, np.sqrt(true.scale)), _COARSE_JITTER, prior, sampling, rng)
    # A view of a large scan lies anywhere that still holds the structures, so that all that is near them is seen.
    middle = pose.translation + rng.uniform(-0.6, 0.6, 3) * _COARSE_REACH * prior.radius
    size = np.array(scan.coarse.values.shape)
    reach = _COARSE_REACH * prior.radius / scan.coarse.spacing
    centre = scan.coarse.to_index(middle).clip(np.minimum(reach, size / 2), np.maximum(size - reach, size / 2))
    corners = scan.coarse.to_world(centre + reach * (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1))
    image = _other_scanner(scan.coarse, prior.radius * _COARSE_REACH, rng)
    return _examples(CoarseView(image, sampling, prior.radius, pose, corners), image, scan, prior, count, rng)


def fine_examples(
    scan: TrainingScan, prior: ShapePrior, sampling: Sampling, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The same for the outliners."""
    pose = _jittered(prior.pose_of(scan.points), _FINE_JITTER, prior, sampling, rng)
    image = _other_scanner(scan.fine, prior.radius, rng)
    return _examples(FineView(image, sampling, prior, pose), image, scan, prior, count, rng)


def _jittered(pose: Pose, jitter: _Jitter, prior: ShapePrior, sampling: Sampling, rng: np.random.Generator) -> Pose:
    turn = rng.normal(0, (jitter.tilt, jitter.tilt, jitter.spin if sampling.thick else jitter.tilt))
    return Pose(
        pose.rotation @ Rotation.from_rotvec(sampling.axes @ turn).as_matrix(),
        pose.translation + rng.normal(0, jitter.shift * prior.radius, 3),
        pose.scale * np.exp(rng.normal(0, jitter.size)),
    )


def _other_scanner(image: Volume, radius: float, rng: np.random.Generator) -> Volume:
    """With another contrast curve, shading, noise and perhaps blur."""
    low, high = image.values.min(), np.quantile(image.values.ravel()[::7], 0.99)
    values = ((image.values - low) / np.float32(max(high - low, 1e-30))).clip(0, 4) ** np.float32(
        rng.lognormal(0, _CURVE)
    )
    for axis, places in enumerate(np.ix_(*(np.arange(size) - size / 2 for size in values.shape))):
        values *= np.exp(places * image.spacing[axis] / radius * rng.normal(0, _SHADING)).astype(np.float32)
    values += (rng.random(values.shape, np.float32) - 0.5) * np.float32(12**0.5 * rng.normal(0, _NOISE) * values.std())
    if rng.random() < _BLURRED:
        values = gaussian_filter(values, rng.uniform(0.4, 0.9) * image.spacing.min() / image.spacing, truncate=2.5)
    return image.with_values(values)


def _examples(
    view: CoarseView | FineView,
    image: Volume,
    scan: TrainingScan,
    prior: ShapePrior,
    count: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    grid, scanned = view.grid, scanned_voxels(view.grid, image)
    boundary = scan.points[rng.integers(prior.visible_span.stop, size=int(_NEAR_BOUNDARY * count))]
    boundary = boundary + rng.normal(0, _BOUNDARY_WIDTH * grid.spacing[0], boundary.shape)
    near = np.rint(grid.to_index(boundary)).astype(int)
    near = near[((near >= 0) & (near < scanned.shape)).all(axis=1)]
    near = near[scanned[tuple(near.T)]]
    anywhere = rng.choice(np.flatnonzero(scanned) if scanned.any() else 1, count - len(near))
    voxels = np.vstack([near, np.transpose(np.unravel_index(anywhere, scanned.shape))])
    masks: Sequence[Array] = [voxelise(part.of(scan.points), grid).values for part in prior.visible]
    return view.features(voxels), np.stack([mask[tuple(voxels.T)] for mask in masks], axis=1)
