"""One subject onto the templates: a shared rotation, then each structure's own warp and non-rigid ICP."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.nonrigid_icp import LandmarkConstraints, nonrigid_icp
from shapestudio.correspondence.pose_fits import Reference, fit_poses
from shapestudio.correspondence.pose_search import NO_PAIRS
from shapestudio.correspondence.target import Samples
from shapestudio.correspondence.template import Template
from shapestudio.correspondence.warp import POSING
from shapestudio.geometry.procrustes import best_pose

_SAMPLES_PER_POINT = 5  # of the original surface, for the final fit
_LANDMARK_REACH = 0.25  # in radii; a landmark farther from every surface guides only the pose


@dataclass(frozen=True, eq=False)
class Placed:
    """A subject's structure in its template's unit frame; ``frame`` leads back."""

    template: Template
    frame: Pose
    target: Samples
    landmarks: LandmarkConstraints

    def fitted(self, progress: Progress, original: Surface | None = None) -> Surface:
        """The template on this structure: a draft, or, given the ``original`` surface, as closely as it can lie."""
        template, target = self.template, self.target
        pairs = np.stack([self.landmarks.blend @ template.points, self.landmarks.goals], axis=1)
        points = template.points + template.modes @ template.warp.fit(target, pairs, progress)
        if original:
            in_frame = original.with_points(self.frame.inverse().apply(original.points))
            target = target.denser(in_frame, _SAMPLES_PER_POINT * len(points))
        points = nonrigid_icp(template, points, target, self.landmarks, progress)
        if not np.isfinite(points).all():
            raise ShapeStudioError("its points are not finite numbers")
        return template.surface.with_points(self.frame.apply(points))


def best_rotation(
    templates: Mapping[str, Template],
    targets: Mapping[str, Samples],
    landmarks: Array,
    same_frame: bool,
    progress: Progress,
) -> Array:
    """Find the rotation from the templates to one subject, with no cohort to ask.

    Parameters
    ----------
    templates : mapping of str to Template
    targets : mapping of str to Samples
        The subject's structures.
    landmarks : ndarray of shape (K, 2, 3)
        Points on the templates and on the subject.
    same_frame : bool
        Whether both may lie in one frame, such as a scanner's. That settles what the shape leaves open: a kidney fits
        itself almost as well upside down.
    progress : Progress

    Returns
    -------
    ndarray of shape (3, 3)
    """
    reference = Reference({name: templates[name].samples for name in targets})
    fits = fit_poses(reference, targets, progress, both_sides=False, landmarks=landmarks)
    expected = {name: reference.parts[name].normals[: own.shape[1]] for name, own in fits.normals.items()}
    costs = fits.costs(fits.mismatches(expected))
    if len(landmarks):
        costs += np.log(fits.search_costs)  # only the search has seen them
    if same_frame:
        costs += fits.turn_costs(np.eye(3))
    return fits.rotations[costs.argmin()]


def refined_rotation(placed: Mapping[str, Placed], progress: Progress) -> Array:
    """(3, 3) from the templates to a subject, by a rough warp. It is steadier than one found against a rough mean."""
    ours, theirs = [], []
    for part in (placed[name] for name in sorted(placed)):
        warp = part.template.warp
        points = warp.warped(warp.fit(part.target, NO_PAIRS, progress, POSING), POSING[-1].pool)[0]
        ours.append(part.template.samples.points[: len(points)])
        theirs.append(part.frame.apply(points))
    return best_pose(np.vstack(ours), np.vstack(theirs)).rotation


def place(
    templates: Mapping[str, Template], targets: Mapping[str, Samples], landmarks: Array, rotation: Array
) -> dict[str, Placed]:
    """Put all of a subject's structures under one rotation, each with its own centre and size.

    Parameters
    ----------
    templates : mapping of str to Template
    targets : mapping of str to Samples
    landmarks : ndarray of shape (K, 2, 3)
        Points on the templates and on the subject. Each constrains the structure that it is closest to.
    rotation : ndarray of shape (3, 3)
        From the templates' frame to the subject's.

    Returns
    -------
    dict of str to Placed
    """
    names = sorted(targets)
    anchors = [templates[name].anchors(landmarks[:, 0]) for name in names]
    owners = np.argmin([distances for _, distances in anchors], axis=0)
    placed = {}
    for index, (name, (blend, _)) in enumerate(zip(names, anchors, strict=True)):
        template, target = templates[name], targets[name]
        frame = Pose(rotation @ template.to_unit.rotation.T, target.centre, target.radius)
        offsets = template.to_unit.apply(landmarks[:, 0]) - blend @ template.points
        own = np.flatnonzero((owners == index) & (lengths(offsets) < _LANDMARK_REACH))
        constraints = LandmarkConstraints(blend[own], (frame.inverse().apply(landmarks[:, 1]) - offsets)[own])
        placed[name] = Placed(template, frame, target.moved(frame.inverse()), constraints)
    return placed
