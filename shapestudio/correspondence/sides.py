"""Subjects from the other side of the body."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from shapestudio.core.executor import always, serial_blas, spread
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.pose_search import candidate_poses, degrees_turned
from shapestudio.correspondence.reference import by_typicality
from shapestudio.correspondence.survey import Traits, survey, target_of
from shapestudio.correspondence.target import Target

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
    results = survey(surfaces.values(), progress.part(0, 0.2), "Comparing left and right")
    traits = {name: result for name, result in zip(surfaces, results, strict=True) if isinstance(result, Traits)}
    if len(traits) < 3:
        return []

    # The judges may be of both sides: those that disagree with most are mirrored, so that all show one side.
    judges = by_typicality(traits)[:_JUDGES]
    pairs = list(combinations([surfaces[name] for name in judges], 2))
    table = np.zeros((len(judges), len(judges)))
    table[np.triu_indices(len(judges), 1)] = list(
        spread(_pair_agreement, None, pairs, progress.part(0.2, 0.3), keep=always)
    )
    table += table.T
    sides = np.where(np.linalg.eigh(table)[1][:, -1] < 0, -1, 1)
    sides *= np.sign(sides.sum()) or sides[0]
    models = [target_of(surfaces[name]) for name in judges]
    models = [model if side > 0 else model.mirrored() for model, side in zip(models, sides, strict=True)]

    verdicts = {name: float(row @ sides / (len(judges) - 1)) for name, row in zip(judges, table, strict=True)}
    others = {name: surfaces[name] for name in traits if name not in verdicts}
    verdicts.update(
        zip(others, spread(_verdict, models, others.values(), progress.part(0.3, 1), keep=always), strict=True)
    )
    scores = np.array([verdicts[name] for name in traits])
    if (scores < 0).sum() > (scores > 0).sum():
        scores = -scores
    if np.median(np.abs(scores)) < _CLEAR:
        return []
    return [name for name, score in zip(traits, scores, strict=True) if score < -_CLEAR]


def _pair_agreement(_: None, pair: tuple[Surface, ...], progress: Progress) -> float:
    return float(_agreement(*map(target_of, pair)))


def _verdict(models: Sequence[Target], surface: Surface, progress: Progress) -> float:
    target, votes = target_of(surface), []
    for model in models:
        progress.check()
        votes.append(_agreement(model, target))
        if sum(votes) > _BEYOND_DOUBT:
            break
    return float(np.mean(votes))


def _agreement(model: Target, target: Target) -> float:
    """Positive if ``target`` fits ``model`` better as it is than mirrored."""

    def cost(side: Target) -> float:
        return min(
            np.log(each.cost) + _TURNING_COST * min(float(degrees_turned(each.pose.rotation)) / 90, 1) ** 2
            for each in candidate_poses([model], [side], stiffness=_STIFFNESS)
        )

    return cost(target.mirrored()) - cost(target)
