"""What calibrating and scoring share: a shape in the reference's terms, and its maps in standard deviations."""

from typing import NamedTuple

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.geometry.procrustes import Alignment, best_pose
from shapestudio.models.norms.relief import PatchGraph
from shapestudio.models.norms.robust_fit import MEDIAN_TO_DEVIATION
from shapestudio.models.shape_model import ShapeModel

# No peak below this is told from another. It keeps a cohort without noise from making its rounding errors count.
MIN_PEAK = 2.0
# Of the square root of the area: 0.07 mm for a kidney. No segmentation is truer than that.
_MIN_SPREAD = 5e-4


class Described(NamedTuple):
    """N aligned shapes on P patches: ``points`` and ``normals`` (P, N, 3), and ``bands`` (B, P, N) of relief."""

    points: Array
    normals: Array
    bands: Array


def alignment_of(model: ShapeModel) -> Alignment:
    """Where a subject lay in the scanner is never abnormal, even for a model that keeps it."""
    return "rigid" if model.alignment == "none" else model.alignment


def laid_on(mean: Array, points: Array, model: ShapeModel) -> Array:
    """A shape's ``points`` (M, 3) aligned with ``mean``; part by part, if the model has no relative pose."""
    spans = [slice(None)] if model.relative_pose else [part.span for part in model.parts]
    return np.vstack([best_pose(points[at], mean[at], alignment_of(model)).apply(points[at]) for at in spans])


def described(graph: PatchGraph, shapes: Array) -> Described:
    """Of aligned ``shapes`` (N, M, 3)."""
    points = graph.reduced(np.ascontiguousarray(shapes.transpose(1, 0, 2)))
    normals = np.stack([graph.normals(each) for each in shapes], axis=1)
    return Described(points, normals, graph.bands(points, normals))


def least_spread(graph: PatchGraph) -> float:
    """In mm."""
    return _MIN_SPREAD * graph.extent


def standardised(excesses: Array, spreads: Array, floors: Array | float) -> Array:
    """``excesses`` (..., P) in mm over their ``spreads``, which count as no less than ``floors``.

    Some scans give rougher surfaces than others. The spreads go half way, on a logarithmic scale, toward the subject's
    own roughness: the whole way would hide a disease of the whole surface.
    """
    roughness = MEDIAN_TO_DEVIATION * np.median(np.abs(excesses / spreads), axis=-1, keepdims=True)
    return excesses / np.maximum(spreads * np.sqrt(roughness), floors)
