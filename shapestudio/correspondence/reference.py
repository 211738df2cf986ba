"""The subjects whose surfaces are the first templates."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.atlas import Atlas, landmark_pairs
from shapestudio.correspondence.pose_search import candidate_poses
from shapestudio.correspondence.target import Target


def by_typicality(targets: Mapping[str, Target]) -> list[str]:
    """The subjects, those with the usual topology and proportions first, whatever their order, pose and unit."""
    topology = {subject: (target.euler, not len(target.rim)) for subject, target in targets.items()}
    counts = Counter(topology.values())
    usual = max(counts, key=lambda kind: (counts[kind], kind))
    traits = np.array([_proportions(target) for target in targets.values()])
    oddness = dict(zip(targets, np.abs(traits - np.median(traits, axis=0)).sum(axis=1).round(6), strict=True))
    return sorted(targets, key=lambda subject: (topology[subject] != usual, oddness[subject], subject))


def first_atlas(
    subjects: Mapping[str, Mapping[str, Surface]],
    targets: Mapping[str, Mapping[str, Target]],
    landmarks: Mapping[str, Mapping[str, Array]],
) -> Atlas:
    """For each structure a typical subject's surface, all in the frame of one subject."""
    structures = sorted({name for parts in targets.values() for name in parts})
    own = {name: {subject: parts[name] for subject, parts in targets.items() if name in parts} for name in structures}
    ranked = {name: by_typicality(own[name]) for name in structures}

    def merit(subject: str) -> tuple[int, int, int]:
        ranks = sum(ranked[name].index(subject) for name in targets[subject])
        return len(targets[subject]), len(landmarks.get(subject, ())), -ranks

    host = max(sorted(targets), key=merit)
    marks = dict(landmarks.get(host, {}))
    placed = dict(targets[host])
    surfaces = {}
    for name in structures:
        donor, pose = ranked[name][0], Pose()
        if name in targets[host] and targets[host][name].euler == own[name][donor].euler:
            donor = host
        elif shared := [each for each in structures if each in placed and each in targets[donor]]:
            pairs = landmark_pairs(landmarks.get(donor, {}), marks)
            moving, fixed = ([parts[each] for each in shared] for parts in (targets[donor], placed))
            pose = candidate_poses(moving, fixed, pairs)[0].pose
        placed[name] = own[name][donor].moved(pose)
        surfaces[name] = subjects[donor][name].with_points(pose.apply(subjects[donor][name].points))
    return Atlas(surfaces, marks)


def share_a_frame(targets: Mapping[str, Mapping[str, Target]]) -> bool:
    """Whether the subjects' long and short axes point the same way, as they do when all lay alike in a scanner."""
    stretches = defaultdict(list)
    for subject in sorted(targets):
        for name, target in targets[subject].items():
            stretches[name].append(np.cov(target.points.T).ravel() / target.radius**2 - np.eye(3).ravel() / 3)
    scatter = np.concatenate([lengths(rows - np.mean(rows, axis=0)) for rows in stretches.values()])
    sizes = np.concatenate([lengths(np.array(rows)) for rows in stretches.values()])
    # The constant lets balls through, which have no axes to go by.
    return bool(scatter.mean() < 0.75 * sizes.mean() + 0.02)


def _proportions(target: Target) -> Array:
    spreads = np.linalg.eigvalsh(np.cov(target.points.T))
    return np.log(np.append(spreads, target.area) / target.radius**2 + 1e-6)
