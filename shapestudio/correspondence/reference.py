"""The subjects whose surfaces are the first templates."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.atlas import Atlas, landmark_pairs
from shapestudio.correspondence.pose_search import candidate_poses
from shapestudio.correspondence.survey import Traits, target_of


def by_typicality(traits: Mapping[str, Traits]) -> list[str]:
    """The subjects, those with the usual topology and proportions first, whatever their order, pose and unit."""
    topology = {subject: (own.euler, own.closed) for subject, own in traits.items()}
    counts = Counter(topology.values())
    usual = max(counts, key=lambda kind: (counts[kind], kind))
    rows = np.array([own.proportions for own in traits.values()])
    oddness = dict(zip(traits, np.abs(rows - np.median(rows, axis=0)).sum(axis=1).round(6), strict=True))
    return sorted(traits, key=lambda subject: (topology[subject] != usual, oddness[subject], subject))


def first_atlas(
    subjects: Mapping[str, Mapping[str, Surface]],
    traits: Mapping[str, Mapping[str, Traits]],
    landmarks: Mapping[str, Mapping[str, Array]],
) -> Atlas:
    """For each structure a typical subject's surface, all in the frame of one subject."""
    structures = sorted({name for parts in traits.values() for name in parts})
    own = {name: {subject: parts[name] for subject, parts in traits.items() if name in parts} for name in structures}
    ranked = {name: {each: rank for rank, each in enumerate(by_typicality(own[name]))} for name in structures}

    def merit(subject: str) -> tuple[int, int, int]:
        ranks = sum(ranked[name][subject] for name in traits[subject])
        return len(traits[subject]), len(landmarks.get(subject, ())), -ranks

    host = max(sorted(traits), key=merit)
    marks = dict(landmarks.get(host, {}))
    placed = {name: target_of(subjects[host][name]) for name in traits[host]}
    surfaces = {}
    for name in structures:
        donor, pose = next(iter(ranked[name])), Pose()
        if name in traits[host] and traits[host][name].euler == own[name][donor].euler:
            donor = host
        elif shared := [each for each in structures if each in placed and each in traits[donor]]:
            pairs = landmark_pairs(landmarks.get(donor, {}), marks)
            moving, fixed = [target_of(subjects[donor][each]) for each in shared], [placed[each] for each in shared]
            pose = candidate_poses(moving, fixed, pairs)[0].pose
        placed[name] = target_of(subjects[donor][name]).moved(pose)
        surfaces[name] = subjects[donor][name].with_points(pose.apply(subjects[donor][name].points))
    return Atlas(surfaces, marks)


def share_a_frame(traits: Mapping[str, Mapping[str, Traits]]) -> bool:
    """Whether the subjects' long and short axes point the same way, as they do when all lay alike in a scanner."""
    stretches = defaultdict(list)
    for subject in sorted(traits):
        for name, own in traits[subject].items():
            stretches[name].append(own.stretch)
    scatter = np.concatenate([lengths(rows - np.mean(rows, axis=0)) for rows in stretches.values()])
    sizes = np.concatenate([lengths(np.array(rows)) for rows in stretches.values()])
    # The constant lets balls through, which have no axes to go by.
    return bool(scatter.mean() < 0.75 * sizes.mean() + 0.02)
