"""Each training scan segmented by networks and a shape model that have not seen that person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.fitting.inversion import COVERAGE, NORMAL_90
from shapestudio.fitting.learned.appearance import Appearance
from shapestudio.fitting.learned.examples import TrainingScan
from shapestudio.fitting.learned.locate import locate
from shapestudio.fitting.learned.model import Calibration
from shapestudio.fitting.learned.outline import Signs, boundary_doubt, outline
from shapestudio.fitting.learned.prior import ShapePrior
from shapestudio.fitting.learned.segment import REFUSED_BELOW, confidence_of
from shapestudio.fitting.separation import masks_of, separated
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.voxelise import dice
from shapestudio.models.relations import Relation

_POINTS_COMPARED = 200  # of each structure


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One held-out scan's result. For each structure: its ``dice``, the logarithm of its volume against the true one,
    and at some of its points the distance to the true surface as a multiple of the uncalibrated doubt."""

    signs: Signs
    dice: Array
    volume_errors: Array
    error_ratios: tuple[Array, ...]


def held_out(
    prior: ShapePrior,
    appearance: Appearance,
    profiles: Array,
    relations: Sequence[Relation],
    scan: TrainingScan,
    progress: Progress,
) -> HeldOut | None:
    """Segment a scan and compare with its own surfaces; None if nothing at all was found."""
    candidates = locate(prior, appearance, scan.coarse, appearance.rotations, (), progress)
    if not candidates:
        return None
    fit = outline(prior, appearance, profiles, scan.fine, candidates[0], progress)
    surfaces, doubt = separated(prior.surfaces(fit.refined), relations), boundary_doubt(prior, fit)
    overlaps, volume_errors, ratios = [], [], []
    for part in prior.parts:
        own, true = surfaces[part.structure], part.of(scan.points)
        found, wanted = (mask.values for mask in masks_of({"found": own, "true": true}, (), scan.grid).values())
        overlaps.append(dice(found, wanted) if wanted.any() else np.nan)
        volume_errors.append(np.log((found.sum() + 1) / (wanted.sum() + 1)))
        some = slice(None, None, 1 + len(own.points) // _POINTS_COMPARED)
        ratios.append(distances_to(own.points[some], true) / doubt[part.span][some])
    return HeldOut(fit.signs, np.array(overlaps), np.array(volume_errors), tuple(ratios))


def calibrated(results: Sequence[HeldOut | None], profiles: Array) -> tuple[Calibration, Array]:
    """The calibration, from the scans that would not be refused, and each scan's Dice (N, S)."""
    found = [each for each in results if each]
    usual = np.median([(each.signs.detection, each.signs.likeness, each.signs.agreement) for each in found], axis=0)
    rough = Calibration(np.empty(0), np.empty(0), profiles, *usual.tolist())
    accepted = [each for each in found if confidence_of(each.signs, rough) >= REFUSED_BELOW]
    overlaps = np.array([each.dice if each and each in accepted else 0 * found[0].dice for each in results])
    sound = accepted or found
    by_structure = zip(*(each.error_ratios for each in sound), strict=True)
    scales = np.array([np.quantile(np.concatenate(ratios), COVERAGE) / NORMAL_90 for ratios in by_structure])
    spread = np.sqrt(np.mean([each.volume_errors**2 for each in sound], axis=0))
    volume_errors = stdtrit(len(sound), (1 + COVERAGE) / 2) * spread
    return Calibration(scales, volume_errors, profiles, *usual.tolist()), overlaps
