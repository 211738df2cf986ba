"""The check of shapes that arrive in correspondence. Their points are matched already, so it needs no registration."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import listed
from shapestudio.study.quality.sizes import odd_sizes
from shapestudio.study.shapes import DOUBTFUL, QualityIssue

# Enough to judge a size, a side or a gross mismatch, at a cost that does not grow with the mesh or the cohort.
_MAX_POINTS, _MAX_REFERENCES = 1000, 15
_MIN_SUBJECTS_FOR_SIDE, _MIN_SUBJECTS_FOR_MISMATCH = 3, 6
# Procrustes distances: a mirror image's must halve when it is reflected, and be twice the usual one before.
_MIRROR_RATIO = 2.0
# A mismatch is far past any disease: this many times the usual distance, and this share of the shape's radius.
_MISMATCH_RATIO, _MISMATCH_DISTANCE = 4.0, 0.25
_MAX_MISMATCHED_SHARE = 0.1  # more than this are a group of their own


@serial_blas
def screened(cohort: Cohort, accepted: Collection[str] = ()) -> Cohort:
    """Correct wrong units and mirror images where that is certain, and leave out the shapes that stay doubtful.

    The ``accepted`` subjects stay as they are. The result's ``notes`` and ``left_out`` say what was done.
    """
    points = cohort.points[:, :: -(-cohort.points.shape[1] // _MAX_POINTS)]
    points = points - points.mean(axis=1, keepdims=True)
    radii = np.sqrt(np.einsum("nmi,nmi->n", points, points) / points.shape[1])
    factors, notes, doubts = np.ones((len(cohort), 1, 3)), [], {}
    for subject, odd in odd_sizes(dict(zip(cohort.subjects, radii.tolist(), strict=True))).items():
        if odd.certain and subject not in accepted:
            factors[cohort.subjects.index(subject)] *= odd.factor
            notes.append(f"{subject} ({cohort.structure}) {odd.issue.message}, and was rescaled by {odd.factor:g}.")
        elif odd.issue.is_doubt:
            doubts[subject] = odd.issue

    as_given, reflected = _distances(points / np.maximum(radii, np.finfo(float).tiny)[:, None, None])
    best = np.minimum(as_given, reflected)
    usual = np.median(best)
    mirrored = (as_given > _MIRROR_RATIO * np.maximum(reflected, usual)) & ~np.isin(cohort.subjects, list(accepted))
    if len(cohort) >= _MIN_SUBJECTS_FOR_SIDE and mirrored.any():
        factors[mirrored, :, 0] *= -1
        names = listed(np.array(cohort.subjects)[mirrored].tolist(), most=len(cohort))
        notes.append(f"Mirrored left to right, to match the other side of {cohort.structure}: {names}.")
    mismatched = np.flatnonzero(best > max(_MISMATCH_RATIO * usual, _MISMATCH_DISTANCE))
    if len(cohort) >= _MIN_SUBJECTS_FOR_MISMATCH and len(mismatched) <= max(1, _MAX_MISMATCHED_SHARE * len(cohort)):
        for row in mismatched:
            message = "is so unlike the others that its points must be in another order, or of another structure"
            doubts.setdefault(cohort.subjects[row], QualityIssue("poor fit", message))

    if notes:
        adjustments = {
            subject: np.diag([*own, 1.0]) @ cohort.adjustments.get(subject, np.eye(4))
            for subject, own in zip(cohort.subjects, factors[:, 0], strict=True)
            if (own != 1).any()
        }
        cohort = replace(
            cohort,
            points=cohort.points * factors,
            notes=(*cohort.notes, *notes),
            adjustments={**cohort.adjustments, **adjustments},
        )
    return leaving_out(cohort, {name: reason([issue]) for name, issue in doubts.items() if name not in accepted})


def leaving_out(cohort: Cohort, reasons: Mapping[str, str]) -> Cohort:
    """The cohort less these subjects, with the reason for each on record. They need not be in it."""
    if not reasons:
        return cohort
    gone = (LeftOut(subject, cohort.structure, why) for subject, why in reasons.items())
    kept = cohort.select(subject for subject in cohort.subjects if subject not in reasons)
    return replace(kept, left_out=(*(each for each in cohort.left_out if each.subject not in reasons), *gone))


def reason(doubts: Sequence[QualityIssue]) -> str:
    """Why a doubtful shape is left out."""
    return f"{DOUBTFUL}, " + "; ".join(map(str, doubts))


def _distances(shapes: Array) -> tuple[Array, Array]:
    """Each unit-radius shape's Procrustes distance from a typical one of the commoner side: as given, and reflected."""
    rows = np.unique(np.linspace(0, len(shapes) - 1, _MAX_REFERENCES).astype(int))
    products = np.tensordot(shapes[rows], shapes, (1, 1)).transpose(0, 2, 1, 3) / shapes.shape[1]
    singular = np.linalg.svd(products, compute_uv=False)
    last = np.sign(np.linalg.det(products)) * singular[..., 2]
    as_given, reflected = (np.sqrt(np.maximum(2 - 2 * (singular[..., :2].sum(-1) + s), 0)) for s in (last, -last))
    # Rounding leaves a copy of the reference at this distance, which must not pass for the usual one.
    as_given, reflected = np.maximum(as_given, 1e-3), np.maximum(reflected, 1e-3)
    typical = np.argmin(np.sort(as_given, axis=1)[:, (len(shapes) - 1) // 2])
    return as_given[typical], reflected[typical]
