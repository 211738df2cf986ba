"""What a whole cohort needs to know of each surface, which is far less than its samples."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.target import Target, sampled

_MAX_TARGETS_KEPT = 256  # each takes 200 kB


@dataclass(frozen=True, eq=False)
class Traits:
    """``proportions`` hold in any pose and unit. ``stretch`` tells how the long and short axes lie."""

    euler: int
    closed: bool
    proportions: Array
    stretch: Array


# The side check and every pass ask for both.
_TARGETS: WeakKeyDictionary[Surface, Target] = WeakKeyDictionary()
_TRAITS: WeakKeyDictionary[Surface, Traits] = WeakKeyDictionary()


def target_of(surface: Surface) -> Target:
    target = _TARGETS.get(surface) or sampled(surface)
    if len(_TARGETS) < _MAX_TARGETS_KEPT:
        _TARGETS[surface] = target
    return target


def survey(surfaces: Collection[Surface], progress: Progress, message: str) -> Iterator[Traits | str]:
    """Each surface's traits, or the reason that it cannot be sampled."""
    return parallel_map(_traits, surfaces, progress, message)


def _traits(surface: Surface) -> Traits | str:
    if surface not in _TRAITS:
        try:
            target = target_of(surface)
        except ShapeStudioError as error:
            return str(error)
        covariance = np.cov(target.points.T)
        proportions = np.log(np.append(np.linalg.eigvalsh(covariance), target.area) / target.radius**2 + 1e-6)
        stretch = covariance.ravel() / target.radius**2 - np.eye(3).ravel() / 3
        _TRAITS[surface] = Traits(target.euler, not len(target.rim), proportions, stretch)
    return _TRAITS[surface]
