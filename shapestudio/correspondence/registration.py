"""One subject onto the templates: a shared pose, then each structure's own warp and drape."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.drape import drape, polish
from shapestudio.correspondence.pose_search import Candidate, candidate_poses, degrees_turned
from shapestudio.correspondence.target import Target
from shapestudio.correspondence.template import Template
from shapestudio.correspondence.warp import FULL, ROUGH, Pins, warp
from shapestudio.geometry.procrustes import nearest_rotation

_SAMPLES_PER_POINT = 5
_RIVAL = 1.6  # poses whose cost is within this factor of the best are told apart by a rough warp
_PIN_REACH = 0.25  # in radii; a landmark farther from every surface guides only the pose
_UPRIGHT_DEGREES = 50
# How much better than an upright pose another must fit, by its degrees. Upside down, a kidney can fit 2.5 times better
# by chance; a shape with a clear top fits several times worse.
_TURNS, _UPRIGHT_FAVOURS = (90, 150), (1.8, 3.5)


@dataclass(frozen=True, eq=False)
class Placed:
    """A subject's structure in its template's unit frame; ``frame`` leads back."""

    template: Template
    frame: Pose
    target: Target
    pins: Pins

    def fitted(self, progress: Progress, original: Surface | None = None) -> Surface:
        """The template on this structure: a draft, or, given the ``original`` surface, as closely as it can lie."""
        points = warp(self.template, self.target, self.pins, FULL, progress)[0]
        target = self.target
        if original:
            in_frame = original.with_points(self.frame.inverse().apply(original.points))
            target = target.denser(in_frame, _SAMPLES_PER_POINT * len(points))
        points = polish(self.template, drape(self.template, points, target, self.pins, progress), target, progress)
        if not np.isfinite(points).all():
            raise ShapeStudioError("its points are not finite numbers")
        return self.template.surface.with_points(self.frame.apply(points))


def place(
    templates: Mapping[str, Template], targets: Mapping[str, Target], pairs: Array, same_frame: bool, progress: Progress
) -> dict[str, Placed]:
    """All structures under the one rotation that suits them best; each keeps its own centre and size.

    ``pairs`` (K, 2, 3) are landmarks on the templates and on the subject. If the two may lie in the ``same_frame``,
    such as a scanner's, that settles what the shape leaves open: a kidney fits itself almost as well upside down.
    """
    names = sorted(targets)
    candidates = candidate_poses([templates[name].target for name in names], [targets[name] for name in names], pairs)
    upright = [each for each in candidates if same_frame and degrees_turned(each.pose.rotation) < _UPRIGHT_DEGREES]
    rivals = [each for each in candidates if each.cost <= _RIVAL * candidates[0].cost or each in upright[:1]]
    anchors = [templates[name].anchors(pairs[:, 0]) for name in names]
    owners = np.argmin([distances for _, distances in anchors], axis=0)

    def placed(index: int, rotation: Array) -> Placed:
        template, target = templates[names[index]], targets[names[index]]
        frame = Pose(rotation @ template.to_unit.rotation.T, target.centre, target.radius)
        blend = anchors[index][0]
        offsets = template.to_unit.apply(pairs[:, 0]) - blend @ template.points
        own = np.flatnonzero((owners == index) & (lengths(offsets) < _PIN_REACH))
        pins = Pins(blend[own], (frame.inverse().apply(pairs[:, 1]) - offsets)[own])
        return Placed(template, frame, target.moved(frame.inverse()), pins)

    def tried(rival: Candidate) -> tuple[float, Array]:
        """Its cost, and the rotation after a rough warp, which is steadier than that of the search's few points."""
        warp_cost, overlap = 0.0, np.zeros((3, 3))
        for part in (placed(index, rival.pose.rotation) for index in range(len(names))):
            points, mismatch = warp(part.template, part.target, part.pins, ROUGH, progress)
            warp_cost += mismatch
            ours, theirs = part.template.surface.points - middle, part.frame.apply(points) - their_middle
            overlap += theirs.T @ ours / len(points)
        # The warp sees through a bowed shaft; the stiffer search is the better judge of nearly symmetric shapes.
        return rival.cost**1.5 * warp_cost, nearest_rotation(overlap)

    middle = np.mean([templates[name].surface.points.mean(axis=0) for name in names], axis=0)
    their_middle = np.mean([targets[name].centre for name in names], axis=0)
    results = {rival: tried(rival) for rival in rivals}
    best = min(rivals, key=lambda rival: results[rival][0])
    favour = np.interp(degrees_turned(best.pose.rotation), _TURNS, _UPRIGHT_FAVOURS)
    rotation = results[min(rivals, key=lambda rival: results[rival][0] / (favour if rival in upright else 1))][1]
    return {name: placed(index, rotation) for index, name in enumerate(names)}
