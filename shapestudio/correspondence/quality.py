"""How well a fitted mesh stands for its original."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from shapestudio.core.arrays import Array
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import SurfaceLocator, distances_to
from shapestudio.geometry.sampling import surface_samples
from shapestudio.geometry.topology import area, volume
from shapestudio.geometry.triangles import corner_cosines, crease_cosines, interior_edges

FOLD_DEGREES = 120
SLIVER_DEGREES = 10

_SAMPLES = 2000
_WORST_PLACES = 8
# Distances are judged against the side of a square with the original's area, so the unit does not matter.
# A poor fit stays out of results, so a sound one that bridges a deep hilum must pass.
_POOR_MEAN, _POOR_P95, _POOR_MAX = 0.003, 0.02, 0.1
_COARSE_POINTS = 1000  # fewer points cannot follow the detail, and are allowed more
_POOR_FOLDED_PCT = 0.5


@dataclass(frozen=True)
class FitQuality:
    """Two-way distances between the surfaces, weighted by area, and measures of the fitted mesh, in its unit."""

    surface_mean: float
    surface_p95: float
    surface_max: float
    folded_pct: float
    sliver_pct: float
    volume: float
    area: float
    poor: bool
    pose_doubt: str = ""


def fit_quality(fitted: Surface, original: Surface, progress: Progress = SILENT) -> FitQuality:
    (ours, our_worst), (theirs, their_worst) = _gaps(fitted, original, progress), _gaps(original, fitted, progress)
    gaps = np.concatenate([ours, theirs])
    mean, p95, worst = float(gaps.mean()), float(np.percentile(gaps, 95)), max(our_worst, their_worst)
    folded = crease_cosines(fitted.points, fitted.faces, interior_edges(fitted.faces)) < np.cos(
        np.radians(FOLD_DEGREES)
    )
    slivers = corner_cosines(fitted.points, fitted.faces).max(axis=1) > np.cos(np.radians(SLIVER_DEGREES))
    folded_pct = float(100 * folded.sum() / max(len(folded), 1))
    size = np.sqrt(area(original) * max(1, _COARSE_POINTS / len(fitted.points)))
    poor = mean > _POOR_MEAN * size or p95 > _POOR_P95 * size or worst > _POOR_MAX * size
    return FitQuality(
        mean,
        p95,
        worst,
        folded_pct,
        float(100 * slivers.mean()),
        volume(fitted),
        area(fitted),
        bool(poor or folded_pct > _POOR_FOLDED_PCT),
    )


def point_distances(fitted: Surface, original: Surface) -> Array:
    """(M,) the distance from each fitted point to the original surface, for a distance map."""
    return distances_to(fitted.points, original)


def _gaps(source: Surface, sink: Surface, progress: Progress) -> tuple[Array, float]:
    """Distances from samples of ``source``, and the largest, for which the vertices near the worst are tried too."""
    locator, samples = SurfaceLocator(sink, progress), surface_samples(source, _SAMPLES)[0]
    gaps = locator.closest(samples).distances
    reach = cdist(samples[np.argsort(gaps)[-_WORST_PLACES:]], source.points).min(axis=0)
    near = np.flatnonzero(reach < 2 * np.sqrt(area(source) / _SAMPLES))
    nearby = locator.closest(source.points[near[:: 1 + len(near) // 1000]]).distances
    return gaps, float(nearby.max(initial=gaps.max()))
