"""The smooth part of a registration, which decides where points belong.

The warp is a Gaussian process over space. Matches pull only along the surface's normal, so they do not hold a point
where it happens to be: its place along the surface is the one that the smoothest fitting warp gives it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.correspondence.matching import Matcher, RimMatcher
from shapestudio.correspondence.target import Target
from shapestudio.correspondence.template import Template
from shapestudio.geometry.vectors import dots, unit


@dataclass(frozen=True)
class Stage:
    """``grip`` is how much a match also pulls along the surface, which brings far parts home.

    It ends at zero, or the result would remember where it started.
    """

    modes: int
    samples: int
    iterations: int
    grip: float


@dataclass(frozen=True, eq=False)
class Pins:
    """Landmarks: ``blend @ points`` belongs at ``goals`` (K, 3)."""

    blend: csr_array
    goals: Array


ROUGH = (Stage(12, 200, 3, 0.2), Stage(30, 256, 3, 0.05))
FULL = (Stage(12, 200, 2, 0.1), Stage(30, 256, 3, 0.01), Stage(50, 400, 3, 0.001), Stage(80, 512, 4, 0.0))

_INDEPENDENT_MATCHES = 25  # neighbouring residuals are alike, so many matches tell no more than this many
_MIN_NOISE = 0.002  # in radii
_PIN_WEIGHT = 0.1  # of each landmark, against the whole surface
_RIM_WEIGHT = 0.05  # of all the openings together
_NORMAL_WEIGHT = 0.25  # a unit difference of normals counts as this many radii
_TURN_COST = 0.01


def warp(
    template: Template, target: Target, pins: Pins, stages: Sequence[Stage], progress: Progress
) -> tuple[Array, float]:
    """The template's points warped onto ``target``, which lies in its unit frame, and the remaining mismatch."""
    points = template.points
    rim = RimMatcher(template, target)
    held = vstack([pins.blend, template.probes[rim.vertices]])
    held_weights = np.append(
        np.full(len(pins.goals), _PIN_WEIGHT), np.full(len(rim.vertices), _RIM_WEIGHT / max(len(rim.vertices), 1))
    )
    held_modes, held_rest = held @ template.modes, held @ template.points
    for stage in stages:
        modes = template.modes[:, : stage.modes]
        own, pool = template.spread[: stage.samples], template.spread[: 3 * stage.samples]
        theirs = np.arange(stage.samples)
        matcher = Matcher(target.points[: 6 * stage.samples], target.normals[: 6 * stage.samples], _NORMAL_WEIGHT)
        for _ in range(stage.iterations):
            progress.check()
            normals = template.normals(points)[0]
            forward = matcher.nearest(points[own], normals[own])
            reverse = Matcher(points[pool], normals[pool], _NORMAL_WEIGHT)
            backward = pool[reverse.nearest(target.points[theirs], target.normals[theirs])]
            vertices, samples = np.concatenate([own, backward]), np.concatenate([forward, theirs])
            goals = target.points[samples]
            # Along the mean of both normals, two points of one evenly curved surface have no gap.
            directions = unit(normals[vertices] + target.normals[samples])
            heights = dots(goals - points[vertices], directions)
            noise = np.mean(heights**2) + _MIN_NOISE**2
            weights = 1 / (1 + heights**2 / (4 * noise))
            weights /= weights.sum()

            rows, wanted = modes[vertices], goals - template.points[vertices]
            held_wanted = np.vstack([pins.goals, rim.goals(points)]) - held_rest
            grips = [
                (rows, wanted, stage.grip * weights),
                (held_modes[:, : stage.modes], held_wanted, held_weights),
            ]
            ridge = noise / _INDEPENDENT_MATCHES
            coefficients = _most_likely(rows, directions, wanted, weights, grips, ridge)
            points = template.points + modes @ coefficients
    turns = normals[vertices] - target.normals[samples]
    missed = held_weights @ ((held_modes[:, : stage.modes] @ coefficients - held_wanted) ** 2).sum(axis=1)
    return points, float(noise + missed + _TURN_COST * dots(turns, turns).mean() + ridge * (coefficients**2).sum())


def _most_likely(
    rows: Array, directions: Array, wanted: Array, weights: Array, grips: list[tuple[Array, Array, Array]], ridge: float
) -> Array:
    """(K, 3) coefficients that make the ``wanted`` moves along ``directions``, and the ``grips`` in full."""
    count = rows.shape[1]
    scaled = directions * np.sqrt(weights)[:, None]
    jacobian = (scaled[:, :, None] * rows[:, None]).reshape(len(rows), -1)
    matrix, right = jacobian.T @ jacobian, (dots(scaled, wanted) @ jacobian).reshape(3, count)
    block = ridge * np.eye(count)
    for held_rows, moves, held_weights in grips:
        weighted = held_rows.T * held_weights
        block += weighted @ held_rows
        right += (weighted @ moves).T
    for axis in range(3):
        matrix[axis * count : (axis + 1) * count, axis * count : (axis + 1) * count] += block
    return np.linalg.solve(matrix, right.ravel()).reshape(3, count).T
