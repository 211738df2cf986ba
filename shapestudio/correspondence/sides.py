"""Subjects from the other side of the body."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.pose_search import candidate_poses, degrees_turned
from shapestudio.correspondence.reference import by_typicality
from shapestudio.correspondence.target import Target, sampled

_JUDGES = 5
_STIFFNESS = 3.0  # nearly rigid, since bending can undo a mirroring
# These are logarithms of a ratio of costs.
_CLEAR = 0.2
_BEYOND_DOUBT = 0.3
_TURNING_COST = 0.4  # of a quarter turn or more


@serial_blas
def odd_sided(surfaces: Mapping[str, Surface], progress: Progress = SILENT) -> list[str]:
    """The subjects that fit most of the others clearly better when mirrored left to right.

    A mirrored kidney is much like a turned one, so a fit that needs little turning counts as the better one. For such
    shapes the side shows only if the subjects lay alike in the scanner.
    """

    def attempt(name: str) -> Target | None:
        with suppress(ShapeStudioError):
            return sampled(surfaces[name])
        return None

    results = parallel_map(attempt, surfaces, progress.part(0, 0.2), "Comparing left and right")
    targets = {name: target for name, target in zip(surfaces, results, strict=True) if target}
    if len(targets) < 3:
        return []

    # The judges may be of both sides: those that disagree with most are mirrored, so that all show one side.
    judges = by_typicality(targets)[:_JUDGES]
    pairs = list(combinations(judges, 2))
    table = np.zeros((len(judges), len(judges)))
    table[np.triu_indices(len(judges), 1)] = list(
        parallel_map(lambda pair: _agreement(targets[pair[0]], targets[pair[1]]), pairs, progress.part(0.2, 0.3))
    )
    table += table.T
    sides = np.where(np.linalg.eigh(table)[1][:, -1] < 0, -1, 1)
    sides *= np.sign(sides.sum()) or sides[0]
    models = [targets[name] if side > 0 else targets[name].mirrored() for name, side in zip(judges, sides, strict=True)]

    def verdict(name: str) -> float:
        if name in judges:
            return float(table[judges.index(name)] @ sides / (len(judges) - 1))
        votes = []
        for model in models:
            progress.check()
            votes.append(_agreement(model, targets[name]))
            if sum(votes) > _BEYOND_DOUBT:
                break
        return float(np.mean(votes))

    scores = np.array(list(parallel_map(verdict, targets, progress.part(0.3, 1))))
    if (scores < 0).sum() > (scores > 0).sum():
        scores = -scores
    if np.median(np.abs(scores)) < _CLEAR:
        return []
    return [name for name, score in zip(targets, scores, strict=True) if score < -_CLEAR]


def _agreement(model: Target, target: Target) -> float:
    """Positive if ``target`` fits ``model`` better as it is than mirrored."""

    def cost(side: Target) -> float:
        return min(
            np.log(each.cost) + _TURNING_COST * min(float(degrees_turned(each.pose.rotation)) / 90, 1) ** 2
            for each in candidate_poses([model], [side], stiffness=_STIFFNESS)
        )

    return cost(target.mirrored()) - cost(target)
