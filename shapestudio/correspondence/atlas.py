"""A cohort's templates and landmarks in one frame: at first typical subjects, then the mean."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.landmarks import transferred
from shapestudio.correspondence.orientation import Orientation
from shapestudio.correspondence.survey import (
    Subjects,
    by_typicality,
    samples_of,
    structure_names,
    surfaces_of,
    with_usual_topology,
)
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.procrustes import align_shapes, best_pose, nearest_rotation

_MAX_CANDIDATES = 64  # for the central vote, which is then found in linear time
_AGREEMENT = 3  # a vote this many times farther from the central one than the median vote is dropped


@dataclass(frozen=True, eq=False)
class Atlas:
    """Templates by structure, and named points on them.

    ``rotation`` (3, 3) leads from the frame in which the poses were found to the atlas's own.
    """

    surfaces: dict[str, Surface]
    landmarks: dict[str, Array]
    rotation: Array


def landmark_pairs(first: Mapping[str, Array], second: Mapping[str, Array]) -> Array:
    """(K, 2, 3) the landmarks that both name."""
    return np.reshape([(first[name], second[name]) for name in sorted(first.keys() & second.keys())], (-1, 2, 3))


def first_atlas(subjects: Subjects, orientation: Orientation, landmarks: Mapping[str, Mapping[str, Array]]) -> Atlas:
    """Take each structure from a typical subject, and put it where the cohort's rough mean has it.

    Parameters
    ----------
    subjects : mapping
        ``subjects[subject][structure]`` is a surface.
    orientation : Orientation
    landmarks : mapping
        ``landmarks[subject][name]`` is a point. The atlas gets those of the subject that has most.

    Returns
    -------
    Atlas
    """

    def pose(subject: str, name: str) -> Pose:
        own, part = samples_of(subjects[subject][name]), orientation.reference.parts[name]
        turned = Pose(orientation.verdicts[subject].rotation.T, scale=part.radius / own.radius)
        return Pose(turned.rotation, part.centre - turned.apply(own.centre), turned.scale)

    ranked = sorted(by_typicality(subjects), key=lambda subject: -len(landmarks.get(subject, ())))
    surfaces = {}
    for name in structure_names(subjects):
        suitable = with_usual_topology(surfaces_of(subjects, name))
        donor = next(subject for subject in ranked if subject in suitable)
        surfaces[name] = subjects[donor][name].with_points(pose(donor, name).apply(subjects[donor][name].points))

    host, placed = ranked[0], {}
    if marks := landmarks.get(host):
        points, names = np.array(list(marks.values())), sorted(subjects[host])
        owners = np.argmin([distances_to(points, subjects[host][name]) for name in names], axis=0)
        placed = {mark: pose(host, names[owner]).apply(marks[mark]) for mark, owner in zip(marks, owners, strict=True)}
    return Atlas(surfaces, placed, np.eye(3))


def mean_atlas(atlas: Atlas, fits: Subjects, landmarks: Mapping[str, Mapping[str, Array]], progress: Progress) -> Atlas:
    """Average an atlas's fits, at the subjects' usual position, orientation and size.

    Structures are placed by each subject's shared pose, but averaged under their own, so that an organ that moves
    against the others is not blurred.

    Parameters
    ----------
    atlas : Atlas
    fits : mapping
        ``fits[subject][structure]`` is that template on that subject.
    landmarks : mapping
        ``landmarks[subject][name]`` is a point.
    progress : Progress

    Returns
    -------
    Atlas
    """
    templates = atlas.surfaces
    poses = {subject: shared_pose(templates, fits[subject]) for subject in sorted(fits)}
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
        mean = align_shapes(np.array(shapes), "similarity").mean(axis=0) if shapes else template.points
        means[name] = template.with_points(usual.apply(mean))
    votes = defaultdict(list)
    for subject in poses:
        progress.check()
        for name, point in transferred(landmarks.get(subject, {}), fits[subject], means).items():
            votes[name].append(point)
    agreed = {name: _consensus(np.array(points)) for name, points in votes.items()}
    return Atlas(means, agreed, usual.rotation @ atlas.rotation)


def shared_pose(templates: Mapping[str, Surface], fit: Mapping[str, Surface]) -> Pose:
    """The similarity that lays the templates on all of one subject's fitted structures."""
    source, sink = (np.vstack([side[name].points for name in sorted(fit)]) for side in (templates, fit))
    return best_pose(source, sink, "similarity")


def _consensus(votes: Array) -> Array:
    """The mean of the votes that agree, so that one misplaced landmark does not drag the others'."""
    gaps = lengths(votes[:: 1 + len(votes) // _MAX_CANDIDATES, None] - votes)
    central = gaps[gaps.sum(axis=1).argmin()]
    return votes[central <= _AGREEMENT * np.median(central)].mean(axis=0)
