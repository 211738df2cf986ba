"""Where in a scan the structures are, and how they are turned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter
from scipy.spatial.transform import Rotation
from scipy.special import expit

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.volume import Volume
from shapestudio.fitting.inversion import FitState
from shapestudio.fitting.learned.appearance import Appearance, CoarseView, sparse_logits
from shapestudio.fitting.learned.patches import corners_of, cropped, scanned_voxels, slice_normal
from shapestudio.fitting.learned.prior import ShapePrior
from shapestudio.fitting.learned.probabilities import ProbabilityMap
from shapestudio.fitting.learned.surface_fit import fitter_for

_COVERED_ANGLE = np.radians(28.0)  # the locators learn to bear this much of a turn
_PEAK_WIDTH = 0.4  # radii
_PEAKS_EACH, _CANDIDATES = 2, 3  # kept for each orientation, and fitted in all
_NEIGHBOURHOOD = 2.2  # radii: what lies farther from a candidate does not count against it
_HINT_REACH = 1.6  # radii: how far from the structures' middle a hint may lie
_STEPS = np.geomspace(0.14, 0.07, 6)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fit to the locators' probabilities, and its ``score``: the mean Dice coefficient that they expect of it."""

    state: FitState
    score: float


def covering_rotations(rotations: Array) -> Array:
    """(R, 3, 3) few of ``rotations`` (N, 3, 3), with every one of them near one; the commonest first."""
    turns = Rotation.from_matrix(rotations).as_quat()
    near, chosen = np.abs(turns @ turns.T) > np.cos(_COVERED_ANGLE / 2), []
    while near.any():
        chosen.append(int(near.sum(axis=1).argmax()))
        near[:, near[chosen[-1]].copy()] = False
    return rotations[chosen]


def all_rotations(appearance: Appearance, image: Volume) -> Array:
    """(R, 3, 3) spread over every orientation in which the structures could be outlined in this scan."""
    normal, sampling = slice_normal(image), appearance.fine
    if normal is None or not sampling.thick:
        return Rotation.create_group("I").as_matrix() @ appearance.rotations[0]
    spins = Rotation.from_rotvec(np.radians(np.arange(0, 360, 45))[:, None] * normal)
    sides = [Rotation.align_vectors(side * normal, sampling.axes[:, 2])[0] for side in (1, -1)]
    return np.concatenate([(spins * side).as_matrix() for side in sides])


def locate(
    prior: ShapePrior,
    appearance: Appearance,
    image: Volume,
    rotations: Array,
    hints: Sequence[Array],
    progress: Progress,
) -> list[Candidate]:
    """The likeliest places and orientations, best first.

    Parameters
    ----------
    prior, appearance
    image : Volume
        Pooled to the coarse grid's spacing.
    rotations : array (R, 3, 3)
        The orientations to try.
    hints : sequence of array (3,)
        Points in the structures. Only places near them are considered.
    progress : Progress
    """
    peaks = []
    for rotation, share in progress.split(rotations):
        view = CoarseView(image, appearance.coarse, prior.radius, Pose(rotation), corners_of(image))
        logits, grid = sparse_logits(view, appearance.locators[:1], share)
        mass = expit(logits).sum(axis=-1) * scanned_voxels(grid, image)
        mass = gaussian_filter(mass, _PEAK_WIDTH * prior.radius / grid.spacing, mode="constant", truncate=2.5)
        for hint in hints:
            places = grid.to_world(np.moveaxis(np.indices(mass.shape), 0, -1))
            mass *= lengths(places - hint) < _HINT_REACH * prior.radius
        tops = np.argwhere((mass == maximum_filter(mass, 3)) & (mass > 0))
        for top in tops[np.argsort(-mass[tuple(tops.T)])[:_PEAKS_EACH]]:
            peaks.append((mass[tuple(top)], Pose(rotation, grid.to_world(top))))
    poses = [pose for _, pose in sorted(peaks, key=lambda peak: -peak[0])[:_CANDIDATES]]
    fitted = (_fitted(prior, appearance, image, pose, progress.quiet()) for pose in poses)
    return sorted(fitted, key=lambda candidate: -candidate.score)


def _fitted(prior: ShapePrior, appearance: Appearance, image: Volume, pose: Pose, progress: Progress) -> Candidate:
    fitter = fitter_for(prior)
    around = cropped(image, pose.translation, 2 * _NEIGHBOURHOOD * prior.radius)
    view = CoarseView(around, appearance.coarse, prior.radius, pose, corners_of(around))
    logits, grid = sparse_logits(view, appearance.locators, progress)
    places = grid.to_world(np.moveaxis(np.indices(grid.values.shape), 0, -1))
    farthest = max(lengths(prior.mean[prior.visible_span]).max() + prior.radius / 2, _NEIGHBOURHOOD * prior.radius)
    logits[(lengths(places - pose.translation) > farthest) | ~scanned_voxels(grid, image)] = -np.inf
    found = ProbabilityMap.of(logits, grid, image)
    state = fitter.fit(found, fitter.start(pose), _STEPS)
    points = fitter.shape.at(state)
    scores = [found.agreement(index, part.of(points)) for index, part in enumerate(prior.visible)]
    return Candidate(state, float(np.mean(scores)))
