"""A cohort's mean shapes and landmarks, in one frame."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import SurfaceLocator
from shapestudio.geometry.procrustes import align_shapes, best_pose, nearest_rotation

_MAX_CANDIDATES = 64  # for the central vote, which is then found in linear time


@dataclass(frozen=True, eq=False)
class Atlas:
    surfaces: dict[str, Surface]
    landmarks: dict[str, Array]


def landmark_pairs(first: Mapping[str, Array], second: Mapping[str, Array]) -> Array:
    """(K, 2, 3) the landmarks that both name."""
    return np.reshape([(first[name], second[name]) for name in sorted(first.keys() & second.keys())], (-1, 2, 3))


def mean_atlas(
    templates: Mapping[str, Surface],
    fits: Mapping[str, Mapping[str, Surface]],
    landmarks: Mapping[str, Mapping[str, Array]],
    progress: Progress,
) -> Atlas:
    """The mean of ``fits[subject][structure]``, at the subjects' usual position, orientation and size.

    Structures are placed by each subject's shared pose, but averaged under their own, so that an organ that moves
    against the others is not blurred.
    """
    poses = {subject: _shared_pose(templates, fits[subject]) for subject in sorted(fits)}
    usual = Pose(
        nearest_rotation(np.mean([pose.rotation for pose in poses.values()], axis=0)),
        scale=float(np.median([pose.scale for pose in poses.values()])),
    )
    middle = np.mean([template.points.mean(axis=0) for template in templates.values()], axis=0)
    place = np.median([pose.apply(middle) for pose in poses.values()], axis=0)
    usual = Pose(usual.rotation, place - usual.apply(middle), usual.scale)

    means = {}
    for name, template in templates.items():
        progress.check()
        shapes = [pose.inverse().apply(fits[each][name].points) for each, pose in poses.items() if name in fits[each]]
        if shapes:
            means[name] = template.with_points(usual.apply(align_shapes(np.array(shapes), "similarity").mean(axis=0)))
    votes = defaultdict(list)
    for subject in poses:
        progress.check()
        for name, point in _carried(landmarks.get(subject, {}), fits[subject], means).items():
            votes[name].append(point)
    return Atlas(means, {name: _consensus(np.array(points)) for name, points in votes.items()})


def _shared_pose(templates: Mapping[str, Surface], fit: Mapping[str, Surface]) -> Pose:
    source, sink = (np.vstack([side[name].points for name in sorted(fit)]) for side in (templates, fit))
    return best_pose(source, sink, "similarity")


def _carried(marks: Mapping[str, Array], fit: Mapping[str, Surface], means: Mapping[str, Surface]) -> dict[str, Array]:
    """A subject's landmarks on the means. Each keeps its offset from the closest structure."""
    if not marks:
        return {}
    points = np.array(list(marks.values()))
    options, distances = [], []
    for name, surface in fit.items():
        found = SurfaceLocator(surface).closest(points)
        pose = best_pose(surface.points, means[name].points, "similarity")
        feet = np.einsum("kc,kci->ki", found.weights, means[name].points[surface.faces[found.faces]])
        options.append(feet + pose.apply(points) - pose.apply(found.points))
        distances.append(found.distances)
    return dict(zip(marks, np.array(options)[np.argmin(distances, axis=0), np.arange(len(points))], strict=True))


def _consensus(votes: Array) -> Array:
    """The mean of the votes that agree, so that one misplaced landmark does not drag the others'."""
    gaps = lengths(votes[:: 1 + len(votes) // _MAX_CANDIDATES, None] - votes)
    central = gaps[gaps.sum(axis=1).argmin()]
    return votes[central <= 3 * np.median(central)].mean(axis=0)
