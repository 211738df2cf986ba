"""Thick slices that lie shifted against their neighbours, as when each was taken in another breath."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.words import listed
from shapestudio.formats.volumes.label_maps import LabelMap
from shapestudio.study.shapes import QualityIssue

_THICK = 3.0  # pixels: thinner slices come from one acquisition, and cannot slip
# A stack with more slices than the second number is no series of breath-holds.
_MIN_SLICES, _MAX_SLICES, _MAX_SEGMENTS = 5, 40, 16
_PIXELS_ACROSS = 128  # larger slices are compared at every second or third pixel
_SIZEABLE = 0.25  # of the largest section: the tips of a shape wander by themselves
_NEIGHBOURS = 3  # steps on either side, whose median is the shape's own lean
# A slip is at least this long: in radii of the section, in pixels, and against the median jump elsewhere.
_MIN_RADII, _MIN_PIXELS, _MIN_RATIO = 0.2, 3.0, 2.0
# The area in which two slices differ once they are aligned, as a share of that before: for a slip, and for a sure one.
_LIKELY, _CERTAIN = 0.7, 0.55
_MIN_DICE = 0.7  # of two aligned slices, whose shift is then well defined


@dataclass(frozen=True, eq=False)
class Slip:
    """The slices from ``first`` on lie shifted by ``pixels`` (2,) against those before it."""

    first: int
    pixels: Array
    certain: bool


def realigned(label_map: LabelMap) -> tuple[LabelMap, tuple[QualityIssue, ...]]:
    """Shift back the slices that have certainly slipped, by whole pixels. Most of the labels stay where they are.

    All segments move together, so call it on the whole label map.

    Returns
    -------
    LabelMap
        The same object, if nothing has certainly slipped.
    tuple of QualityIssue
        What was realigned, and what may have slipped but was left as it is.
    """
    slips, issues = find_slips(label_map), []
    across = int(label_map.layers[0].spacing.argmax())
    pixel = np.delete(label_map.layers[0].spacing, across)
    for certain in (True, False):
        if own := [slip for slip in slips if slip.certain == certain]:
            numbers = [slip.first + label_map.corner[across] for slip in own]
            places = listed(map(str, numbers))
            size = max(float(lengths(slip.pixels * pixel)) for slip in own)
            what = f"by {'up to ' * (len(own) > 1)}{size:.0f} mm after slice {places}"
            issues.append(
                QualityIssue("realigned", f"had slipped {what}, and was shifted back", size)
                if certain
                else QualityIssue("slipped", f"may have slipped {what}, and was left as it is", size)
            )
    sure = [slip for slip in slips if slip.certain]
    return _shifted_back(label_map, across, sure) if sure else label_map, tuple(issues)


def find_slips(label_map: LabelMap) -> list[Slip]:
    """The steps at which two slices match far better with a shift that the neighbouring steps do not share."""
    grid = label_map.layers[0]
    across = int(grid.spacing.argmax())
    thick = grid.spacing[across] >= _THICK * np.delete(grid.spacing, across).max()
    if not thick or not _MIN_SLICES <= grid.values.shape[across] <= _MAX_SLICES or not label_map.segments:
        return []
    stride = 1 + max(np.delete(grid.values.shape, across)) // _PIXELS_ACROSS
    layers = [np.moveaxis(layer.values, across, 0)[:, ::stride, ::stride] for layer in label_map.layers]
    masks = np.stack([layers[each.layer] == each.value for each in label_map.segments[:_MAX_SEGMENTS]], axis=1)
    areas = masks.sum(axis=(1, 2, 3))
    sizeable = areas > _SIZEABLE * areas.max()
    steps = np.flatnonzero(sizeable[:-1] & sizeable[1:])
    if len(steps) < _MIN_SLICES - 1:
        return []
    shared = [_shared_areas(masks[step], masks[step + 1]) for step in steps]
    middle = np.array(shared[0].shape) // 2
    shifts = np.array([_best_shift(each) for each in shared])
    leans = (
        np.array([np.median(shifts[abs(steps - step) <= _NEIGHBOURS], axis=0) for step in steps]).round().astype(int)
    )
    jumps, slips = lengths(shifts - leans), []
    for index, step in enumerate(steps):
        area, best = (areas[step] + areas[step + 1]) / 2, shared[index].max()
        usual = _MIN_RATIO * np.median(np.delete(jumps, index))
        if jumps[index] < max(_MIN_RADII * np.sqrt(area / np.pi), _MIN_PIXELS, usual) or best < _MIN_DICE * area:
            continue
        left = (area - best) / (area - shared[index][tuple(middle + leans[index])])
        if left < _LIKELY:
            slips.append(Slip(int(step) + 1, stride * (shifts[index] - leans[index]), bool(left < _CERTAIN)))
    return slips


def _shared_areas(first: Array, second: Array) -> Array:
    """The pixels that two slices (S, X, Y) have in the same segment, for each shift; no shift is in the middle."""
    size = [fft.next_fast_len(2 * side, True) for side in first.shape[1:]]
    before, after = (fft.rfft2(each.astype(np.float32), size) for each in (first, second))
    return np.rint(fft.fftshift(fft.irfft2((after * before.conj()).sum(axis=0), size)))


def _best_shift(shared: Array) -> Array:
    """Of equally good shifts, as where one section lies within the other, the shortest."""
    shifts = np.argwhere(shared == shared.max()) - np.array(shared.shape) // 2
    return shifts[lengths(shifts).argmin()]


def _shifted_back(label_map: LabelMap, across: int, slips: list[Slip]) -> LabelMap:
    stacks = [np.moveaxis(layer.values, across, 0) for layer in label_map.layers]
    moves = np.zeros((len(stacks[0]), 2), int)
    for slip in slips:
        move = moves[slip.first] - slip.pixels
        # Slices that slip and come back leave the later ones where they are.
        moves[slip.first :] = next((each for each in moves if lengths(each - move) < _MIN_PIXELS), move)
    areas = np.sum([np.count_nonzero(stack, axis=(1, 2)) for stack in stacks], axis=0)
    moves -= max(moves, key=lambda move: areas[(moves == move).all(axis=1)].sum())
    before, after = -moves.min(axis=0), moves.max(axis=0)
    low = np.insert(before, across, 0)

    def shifted(stack: Array) -> Array:
        padded = np.pad(stack, [(0, 0), *zip(before, after, strict=True)])
        return np.stack([np.roll(each, move, (0, 1)) for each, move in zip(padded, moves, strict=True)], across)

    layers = tuple(
        layer.with_values(shifted(stack), -low) for layer, stack in zip(label_map.layers, stacks, strict=True)
    )
    # The image grows where the crop would reach beyond it.
    corner = np.maximum(np.subtract(label_map.corner, low), 0)
    shape = np.maximum(label_map.shape, corner + layers[0].values.shape)
    return replace(label_map, layers=layers, corner=tuple(corner.tolist()), shape=tuple(shape.tolist()))
