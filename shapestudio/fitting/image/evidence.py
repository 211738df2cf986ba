"""Where an image puts a structure's boundary: a region energy, with intensities learnt from the image itself."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.volume import Volume
from shapestudio.geometry.slicing import values_at

_VOXELS_A_RADIUS = 36  # finer images are pooled to this
_BLUR = 0.022  # radii
_REACH = 7  # samples that a boundary may move in one step
_DEEPEST, _OUTER = 6, 3  # samples inside and outside a boundary; few outside, where a wall may be thin
_LOCAL_WIDTH = 0.35  # radii: how far along the surface its intensities are pooled
_LOCAL = 0.85  # the share of the local level, against the whole structure's
_SHARPNESS = 4.0  # nats by which a usual edge beats no edge
_UNSEEN = 0.7  # how strange a place beyond the image is, against the surroundings: a scan mostly covers its subject
_FAINTEST = 0.03  # levels; keeps rounding from passing for an edge
_MOVES = np.arange(-_REACH, _REACH + 1)
_OFFSETS = np.arange(-_REACH - _DEEPEST, _REACH + _OUTER) + 0.5


@dataclass(frozen=True)
class Appearance:
    """What counts as a structure's edge.

    ``depth`` is the samples inside it that are weighed. Differences of more than ``saturation`` levels count alike.
    ``wall`` is the share of an edge that is held against every edge beyond it. An edge of ``chance`` times the
    texture inside is half believed. If ``one_sided``, only differences toward the surroundings' usual side count.
    """

    depth: int
    saturation: float
    wall: float
    chance: float
    one_sided: bool

    def strangeness(self, differences: Array) -> Array:
        """0 at the structure's own level, and rising from there, whether brighter or darker."""
        return self.saturation * np.tanh(np.abs(differences) / self.saturation)


# The observed structure stands out, and may have texture: take the strongest edge.
CLEAR = Appearance(depth=_DEEPEST, saturation=4.0, wall=0.0, chance=0.0, one_sided=True)
# A hidden one may lie beside much stronger edges than its own: take the first.
FAINT = Appearance(depth=3, saturation=1.0, wall=0.33, chance=1.5, one_sided=False)


class NormalisedImage:
    """The part of an image within ``reach`` of the seed, as levels that ignore the image's unit and offset.

    Level 0 is the seed's grey, and 1 is the usual difference from it in and around the structure.
    """

    def __init__(self, image: Volume, seed: Array, radius: float, reach: float) -> None:
        half = reach * lengths(np.linalg.inv(image.matrix[:3, :3]))
        low, high = (
            (image.to_index(seed) + side * (half + 1)).clip(0, image.values.shape).astype(int) for side in (-1, 1)
        )
        factors = np.clip(radius / _VOXELS_A_RADIUS / image.spacing + 0.3, 1, high - low).astype(int)
        counts = (high - low) // factors
        box = image.values[tuple(map(slice, low, low + counts * factors))]
        pooled = box.reshape(np.ravel([counts, factors], "F")).mean(axis=(1, 3, 5), dtype=np.float32)
        matrix = image.with_values(pooled, low + (factors - 1) / 2).matrix * np.append(factors, 1)
        self._volume = Volume(gaussian_filter(pooled, _BLUR * radius / (image.spacing * factors)), matrix)
        self._grey = float(np.nanmedian(values_at(self._volume, ball(seed, 0.3 * radius))))
        around = np.abs(values_at(self._volume, ball(seed, 1.6 * radius)) - self._grey)
        self._scale = max(float(np.nanmedian(around)), 0.02 * float(np.nanmax(around)))
        if not self._scale > 1e-6 * abs(self._grey):
            raise ShapeStudioError("the image is blank around the seed")

    def levels(self, points: Array, smooth: bool = True) -> Array:
        return (values_at(self._volume, points, smooth) - self._grey) / self._scale


def ball(centre: Array, radius: float) -> Array:
    """A lattice of about 900 points."""
    lattice = np.mgrid[-6:7, -6:7, -6:7].reshape(3, -1).T / 6
    return centre + radius * lattice[lengths(lattice) <= 1]


def neighbourliness(points: Array, radius: float) -> Array:
    return np.exp(-cdist(points, points, "sqeuclidean") / (2 * (_LOCAL_WIDTH * radius) ** 2))


def profile_points(points: Array, normals: Array, spacing: float) -> Array:
    """(P, S, 3) samples along the normals, from inside to outside."""
    return points[:, None] + (spacing * _OFFSETS)[:, None] * normals[:, None]


@dataclass(frozen=True, eq=False)
class Boundary:
    """For each probe: how many samples outward the boundary lies, and the variance of that.

    ``contrast`` is the step in levels across the present boundary; it is NaN outside the image.
    """

    gaps: Array
    variances: Array
    contrast: Array


def find_boundary(
    levels: Array, own: Array, core: Array, neighbours: Array, clicked: float | None, appearance: Appearance
) -> Boundary:
    """The boundary along profiles of ``levels`` (P, S): where they turn from the structure's own to strange ones.

    ``own`` marks the samples now in the structure, and ``core`` those that belong to another structure, whose
    edges are not its own. ``clicked`` is the level around a click in the structure, if there is one.
    """
    seen = np.isfinite(levels)
    inward, outward = (_OFFSETS < 0) & own & ~core & seen, (_OFFSETS > 0) & seen
    if not (inward.any() and outward.any()):
        return Boundary(np.zeros(len(levels)), np.full(len(levels), np.inf), np.full(len(levels), np.nan))
    differences = np.nan_to_num(levels - _own_levels(levels, inward, neighbours, clicked)[:, None])
    strange = appearance.strangeness(differences)
    if appearance.one_sided:
        # Where the surroundings are nearly all darker, a brighter place is part of the structure, and vice versa.
        beyond = strange * (outward & (_OFFSETS < _OUTER))
        brighter = beyond[differences > 0].sum() / (beyond.sum() + 1e-9)
        strange *= np.minimum(1, 3 * np.where(differences > 0, brighter, 1 - brighter))
    strange[core] = strange[inward].mean()
    strange[~seen] = _UNSEEN * np.quantile(strange[outward], 0.6)

    sums, at = np.pad(strange.cumsum(axis=1), ((0, 0), (1, 0))), _DEEPEST + _REACH + _MOVES
    steps = (sums[:, at + _OUTER] - sums[:, at]) / _OUTER
    steps -= (sums[:, at] - sums[:, at - appearance.depth]) / appearance.depth
    passed = np.maximum.accumulate(steps.clip(0), axis=1)
    best = passed[:, -1]
    local = (neighbours @ best) / neighbours.sum(axis=1)
    usual = (local + best.mean()) / 2 + _FAINTEST
    scores = _SHARPNESS * (steps - appearance.wall * passed) / usual[:, None] - 2 * (_MOVES / _REACH) ** 2
    odds = np.exp(scores - scores.max(axis=1, keepdims=True)) * ~core[:, at] + 1e-12
    odds /= odds.sum(axis=1, keepdims=True)
    gaps = odds @ _MOVES
    within = seen[:, np.abs(_OFFSETS) < 1].all(axis=1)
    # An edge no stronger than the structure's own texture is chance, and moves nothing.
    trust = local**4 / (local**4 + (appearance.chance * np.median(strange[inward]) + _FAINTEST) ** 4)
    return Boundary(trust * gaps, odds @ _MOVES**2 - gaps**2, np.where(within, steps[:, _REACH], np.nan))


def _own_levels(levels: Array, inward: Array, neighbours: Array, clicked: float | None) -> Array:
    """(P,) the structure's level near each probe, which follows an MR image's shading."""
    counts = inward.sum(axis=1)
    medians = np.sort(np.where(inward, levels, np.inf))[np.arange(len(levels)), counts // 2]
    medians[counts == 0] = 0.0
    whole = np.median(levels[inward])
    whole = whole if clicked is None else (whole + clicked) / 2
    return _LOCAL * (neighbours @ (counts * medians) + whole) / (neighbours @ counts + 1) + (1 - _LOCAL) * whole
