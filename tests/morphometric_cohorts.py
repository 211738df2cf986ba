"""Synthetic cohorts whose asymmetry and kinds are known."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import Subject

MIRROR = np.array([-1.0, 1.0, 1.0])
PAIRS, MIDLINE = 6, 3
PARTNERS = np.r_[PAIRS : 2 * PAIRS, :PAIRS, 2 * PAIRS : 2 * PAIRS + MIDLINE]
# Where a bump is planted on a head, as a direction from its centre.
BUMP = np.array([0.8, 0.36, 0.48])


def posed(shapes, rng, spread=0.2):
    turns = Rotation.from_rotvec(rng.normal(0, spread, (len(shapes), 3))).as_matrix()
    return shapes @ turns + rng.normal(0, 10, (len(shapes), 1, 3))


def names(count):
    return tuple(f"s{number:03d}" for number in range(count))


@cache
def _face():
    rng = np.random.default_rng(5)
    half = rng.uniform([8, -30, -20], [30, 30, 20], (PAIRS, 3))
    return np.vstack([half, half * MIRROR, rng.uniform([0, -40, -25], [0, 40, 25], (MIDLINE, 3))])


def _noise(rng, count, spread):
    """Correlated between the points, and larger in some individuals than in others."""
    own = rng.normal(size=(count, len(PARTNERS), 3))
    shared = rng.normal(size=(count, 1, 3)) * np.sin(_face()[:, 1:2] / 15)
    return spread * (own + 1.5 * shared) * rng.lognormal(0, 0.3, (count, 1, 1))


def faces(rng, count=20, shift=0.0, individual=2.0, fluctuating=0.5, replicates=1, error=0.0):
    """Landmarks of one object. Point 0 lies ``shift`` mm higher than its partner."""
    symmetric, asymmetric = _noise(rng, count, individual), _noise(rng, count, fluctuating)
    shapes = _face() + symmetric + symmetric[:, PARTNERS] * MIRROR + asymmetric
    shapes[:, 0, 2] += shift
    shapes = np.tile(shapes, (replicates, 1, 1)) + _noise(rng, count * replicates, error)
    people = names(count) * replicates
    who = tuple(Subject(f"{name}{'x' * (row // count)}", name) for row, name in enumerate(people))
    return Cohort(tuple(each.id for each in who), posed(shapes, rng), structure="face", identities=who)


def wings(rng, count=20, shift=0.0, growth=0.0, individual=2.0, fluctuating=0.5, replicates=1, error=0.0):
    """Left and right landmark sets, in one cohort. On the right, point 0 is higher, and all is larger by ``growth``."""
    own = _face() + np.linspace(0, 12, len(PARTNERS))[:, None] + _noise(rng, count, individual)
    left, right = (own + _noise(rng, count, fluctuating) for _ in range(2))
    right[:, 0, 2] += shift
    shapes = np.tile(np.concatenate([left, right * (1 + growth)]), (replicates, 1, 1))
    shapes += _noise(rng, len(shapes), error)
    who = tuple(
        Subject(f"{name}_{side}{'x' * again}", name, side)
        for again in range(replicates)
        for side in ("left", "right")
        for name in names(count)
    )
    shapes[[each.side == "right" for each in who]] *= MIRROR
    return Cohort(tuple(each.id for each in who), posed(shapes, rng), structure="wing", identities=who)


@cache
def sphere(subdivisions, turn):
    """Directions and faces. Unless ``turn`` is 0, no point has a point as its mirror image."""
    import pyvista as pv

    mesh = pv.Icosphere(nsub=subdivisions)
    return Rotation.from_rotvec(turn * np.array([0.3, 0.5, 0.4])).apply(mesh.points), mesh.regular_faces


def _swellings(directions, centres):
    return np.exp((directions @ centres.T - 1) / 0.12)


def head_traits(rng, count, fluctuating=0.3):
    """Each individual's swellings in mm, at the right and the left of 12 places."""
    return np.tile(rng.normal(0, 1.5, (count, 12)), 2) + rng.normal(0, fluctuating, (count, 24))


def heads(rng, count=12, bump=0.0, subdivisions=3, turn=1.0, traits=None, structure="head"):
    """Surfaces that are symmetric in x on average, but for a ``bump`` in mm."""
    directions, triangles = sphere(subdivisions, turn)
    places = np.random.default_rng(3).normal(size=(12, 3))
    places /= np.linalg.norm(places, axis=1, keepdims=True)
    traits = head_traits(rng, count) if traits is None else traits
    outward = traits @ _swellings(directions, np.vstack([places, places * MIRROR])).T
    outward += bump * _swellings(directions, BUMP[None])[:, 0]
    x, y, z = directions.T
    base = np.column_stack([x * (40 + 10 * y), 60 * y + 8 * z**2, 30 * z + 12 * y**2 + 6 * x**2 * y])
    return Cohort(names(len(traits)), posed(base + outward[..., None] * directions, rng), triangles, structure)


def kinds(rng, sizes=(20, 20, 20), separation=8.0, points=20, skew=0.0):
    """Landmarks of some kinds, and each one's kind. ``separation`` is in standard deviations of the largest mode."""
    count, modes = sum(sizes), 12
    labels = np.repeat(np.arange(len(sizes)), sizes)
    scores = rng.normal(size=(count, modes))
    scores = np.expm1(skew * scores) / skew if skew else scores
    scores *= rng.uniform(0.55, 0.9) ** np.arange(modes)
    corners = np.linalg.qr(rng.normal(size=(modes, len(sizes))))[0].T * separation / np.sqrt(2)
    basis = np.linalg.qr(rng.normal(size=(3 * points, modes)))[0].T
    offsets = (scores + corners[labels]) @ basis + rng.normal(0, 0.02, (count, 3 * points))
    shapes = rng.normal(0, 20, (points, 3)) + offsets.reshape(count, points, 3)
    return Cohort(names(count), posed(shapes, rng), structure="tooth"), labels


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))
