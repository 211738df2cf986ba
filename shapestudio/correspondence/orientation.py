"""Every subject's side and pose, decided against the whole cohort.

Each subject offers a few poses, as it is and mirrored. One is chosen for each so that all agree best with the mean of
the others, by iterated conditional modes from several starts. That mean then replaces the first reference, which was
one subject, and the choice is made again.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from weakref import WeakKeyDictionary, ref

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.executor import always, serial_blas, spread
from shapestudio.core.pose import Pose
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.pose_fits import PoseFits, Reference, fit_poses
from shapestudio.correspondence.pose_search import candidate_poses, degrees_turned
from shapestudio.correspondence.survey import Subjects, by_typicality, panel_of, samples_of, survey
from shapestudio.correspondence.target import MIRROR, Samples
from shapestudio.geometry.procrustes import nearest_rotation
from shapestudio.geometry.vectors import radius_of, unit

Side = Literal["usual", "ambiguous", "mirrored"]

_PANEL_SIZE = 24  # subjects that make the mean; the rest are only judged against it
_ROUNDS = 2
_STARTS = 4
_MAX_SWEEPS = 6
_MIN_SUBJECTS = 3  # of two that differ, neither is the odd one
_ALIKE_DEGREES, _FRAME_SHARE = 40, 0.65  # a shared frame has this share of the subjects this near the usual pose
TURNED_DEGREES = 90  # poses that are closer than this lead to much the same correspondence

# The rest are differences of mismatch (see PoseFits.mismatches), chosen on CHAOS and checked on other cohorts.
_MIRROR_COST = 0.3  # in random poses, keeps a nearly symmetric shape from changing sides by chance
_MAX_FRAME_COST = 0.33  # what keeping to a shared frame may cost the average subject; in random poses it costs more
_CLEAR_POSE = 0.14  # about one kidney in 15 has a smaller margin, and so do most of those that are wrong
_ODD_MISMATCH = 0.3  # a structure that fits this much worse than usual is looked at alone
# The handedness is the median size of the side margins: about 1 for livers, 0.25 for kidneys in random poses, and
# under 0.1 for vertebrae. The less there is, the more a mirror image must gain to be certain, or to be suspected.
_HANDEDNESS = (0.1, 0.25, 0.4)
_CERTAIN_MIRROR = (1.0, 0.6, 0.12)
_POSSIBLE_MIRROR = (0.5, 0.25, -0.05)
# A margin under this share of the handedness belongs to a distorted shape, such as a heart whose slices have slipped.
_NO_SIDE = 0.12


@dataclass(frozen=True, eq=False)
class Verdict:
    """One subject's side and pose.

    Attributes
    ----------
    side : {"usual", "ambiguous", "mirrored"}
        "mirrored" if it is certainly a mirror image of most others, and "ambiguous" if it may be. A shape with no
        handedness is always "usual".
    ambiguous_pose : bool
        Whether, as it is, it fits about as well turned over.
    rotation : ndarray of shape (3, 3)
        From the reference's frame to the subject as it is.
    odd_structures : tuple of str
        Those that, taken alone, are certainly of another side than the rest of the subject.
    side_margin, pose_margin : float
        How much worse its mirror image agrees with the cohort, and how much worse its best pose that is turned over.
        Each is the logarithm of a ratio of squared mismatches.
    """

    side: Side
    ambiguous_pose: bool
    rotation: Array
    side_margin: float
    pose_margin: float
    odd_structures: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Orientation:
    """A cohort's sides and poses.

    Attributes
    ----------
    verdicts : dict of str to Verdict
        By subject.
    reference : Reference
        The cohort's rough mean.
    same_frame : bool
        Whether the subjects lie alike, as they do in a scanner.
    symmetric : bool
        Whether the shape leaves the pose open for most subjects. None is then singled out as ambiguous.
    """

    verdicts: dict[str, Verdict]
    reference: Reference
    same_frame: bool
    symmetric: bool


# The check of a cohort and its registration ask the same question. An entry lives as long as its first surface.
_ANSWERED: WeakKeyDictionary[Surface, tuple[object, Orientation]] = WeakKeyDictionary()


@serial_blas
def orient(subjects: Subjects, progress: Progress = SILENT) -> Orientation:
    """Decide each subject's side and pose, from any starting pose and unit.

    A subject's structures turn and are mirrored together, and each has a vote.

    Parameters
    ----------
    subjects : mapping
        ``subjects[subject][structure]`` is a triangle mesh, wound outwards. A subject may lack some structures, and
        one with no usable surface gets no verdict.
    progress : Progress, optional

    Returns
    -------
    Orientation
    """
    subjects = survey(subjects, progress.part(0, 0.1))[0]
    if not subjects:
        return Orientation({}, Reference({}), same_frame=False, symmetric=False)
    question = {(subject, name): ref(each) for subject, own in subjects.items() for name, each in own.items()}
    subject, name = min(question)
    asked, answer = _ANSWERED.get(subjects[subject][name], (None, None))
    if answer is None or asked != question:
        answer = _oriented(subjects, progress.part(0.1, 1))
        _ANSWERED[subjects[subject][name]] = question, answer
    return answer


def side_verdicts(subjects: Subjects, progress: Progress = SILENT) -> dict[tuple[str, str], Side]:
    """Find the shapes that are, or may be, from the other side of the body.

    Parameters
    ----------
    subjects : mapping
        As for ``orient``.
    progress : Progress, optional

    Returns
    -------
    dict
        For each (subject, structure) that is not of the usual side, "mirrored" or "ambiguous". A subject is a mirror
        image as a whole. A structure that contradicts the rest of its subject, as with swapped labels, is ambiguous.
    """
    sides: dict[tuple[str, str], Side] = {}
    for subject, verdict in orient(subjects, progress).verdicts.items():
        side = "ambiguous" if verdict.side == "mirrored" and verdict.odd_structures else verdict.side
        if side != "usual":
            sides |= {(subject, name): side for name in subjects[subject]}
        sides |= {(subject, name): "ambiguous" for name in verdict.odd_structures}
    return sides


def _oriented(subjects: Subjects, progress: Progress) -> Orientation:
    chosen = panel_of({subject: list(own) for subject, own in subjects.items()}, _PANEL_SIZE)
    panel = by_typicality({subject: subjects[subject] for subject in chosen})
    others = sorted(subjects.keys() - set(panel))
    panel_end = _ROUNDS * len(panel) / (_ROUNDS * len(panel) + len(others))
    message = "Finding sides and poses"

    reference, consensus = _first_reference([subjects[subject] for subject in panel]), None
    for _, part in progress.part(0, panel_end).split(range(_ROUNDS)):
        reference = consensus.mean(reference) if consensus else reference
        found = spread(_fitted, reference, [subjects[subject] for subject in panel], part, message, keep=always)
        consensus = _best_consensus({subject: PoseFits(*own) for subject, own in zip(panel, found, strict=True)})
    assert consensus is not None
    options = {subject: consensus.options(subject, own) for subject, own in consensus.fits.items()}
    found = spread(_fitted, reference, [subjects[each] for each in others], progress.part(panel_end, 1), keep=always)
    options |= {subject: consensus.options(subject, PoseFits(*own)) for subject, own in zip(others, found, strict=True)}

    odd = _odd_structures(subjects, reference, consensus, options, progress.part(1, 1))

    if _most_are_mirrored(options):
        reference = reference.mirrored()
        options = {subject: own.for_mirrored_reference() for subject, own in options.items()}
    verdicts, symmetric = _verdicts({subject: options[subject] for subject in sorted(options)}, consensus.same_frame)
    verdicts = {subject: replace(own, odd_structures=odd.get(subject, ())) for subject, own in verdicts.items()}
    return Orientation(verdicts, reference, consensus.same_frame, symmetric)


def _fitted(reference: Reference, surfaces: Mapping[str, Surface], progress: Progress) -> tuple:
    """A subject's ``PoseFits`` as a plain tuple, which a checkpoint can hold."""
    targets = {name: samples_of(surface) for name, surface in surfaces.items()}
    return tuple(fit_poses(reference, targets, progress, both_sides=True))


def _first_reference(panel: Sequence[Mapping[str, Surface]]) -> Reference:
    """The first subject, and any structures that it lacks from later ones, placed by those that they share."""
    parts: dict[str, Samples] = {}
    for surfaces in panel:
        if missing := sorted(surfaces.keys() - parts.keys()):
            pose = Pose()
            if shared := sorted(surfaces.keys() & parts.keys()):
                moving = [samples_of(surfaces[name]) for name in shared]
                pose = candidate_poses(moving, [parts[name] for name in shared])[0].pose
            parts |= {name: samples_of(surfaces[name]).second_half().moved(pose) for name in missing}
    return Reference(parts)


@dataclass(frozen=True, eq=False)
class _Options:
    """A subject's C poses: whether each is ``mirrored``, its rotation, its cost, and each structure's mismatch."""

    mirrored: Array
    rotations: Array
    costs: Array
    mismatches: dict[str, Array]

    @property
    def side_margin(self) -> float:
        return float(self.costs[self.mirrored].min() - self.costs[~self.mirrored].min())

    def for_mirrored_reference(self) -> "_Options":
        return replace(self, mirrored=~self.mirrored, rotations=self.rotations * np.outer(MIRROR, MIRROR))


class _Consensus:
    """A choice of one pose for each subject, with the running sums that give the mean of all but any one."""

    def __init__(self, fits: Mapping[str, PoseFits], same_frame: bool) -> None:
        self.fits, self.same_frame = fits, same_frame
        self._choices: dict[str, int] = {}
        self._normals: dict[str, Array] = {}
        self._counts: Counter[str] = Counter()
        self._rotations = np.zeros((3, 3))
        self._mirrored_lead = 0

    def settle(self, first: str, pose: int) -> float:
        """Start from one subject in one pose, improve the choices until none changes, and return their mean cost."""
        self._choose(first, pose)
        for _ in range(_MAX_SWEEPS):
            before, total = dict(self._choices), 0.0
            for subject, fits in self.fits.items():
                if self._choices.keys() != {subject}:
                    odd = fits.mirrored != (self._mirrored_lead > 0)
                    costs = self.options(subject, fits).costs + (0 if self.same_frame else _MIRROR_COST) * odd
                    self._choose(subject, int(costs.argmin()))
                    total += costs.min()
            if self._choices == before:
                break
        return total / len(self.fits)

    def options(self, subject: str, fits: PoseFits) -> _Options:
        """A subject's poses against the mean of the others."""
        self._count(subject, -1)
        mismatches = fits.mismatches({name: unit(sums) for name, sums in self._normals.items() if self._counts[name]})
        costs = fits.costs(mismatches)
        if self.same_frame and any(self._counts.values()):
            costs += fits.turn_costs(nearest_rotation(self._rotations))
        self._count(subject, 1)
        return _Options(fits.mirrored, fits.rotations, costs, mismatches)

    def keeps_its_frame(self) -> bool:
        """Whether most subjects lie alike, and few would fit clearly better turned over.

        The second tells a scanner's frame from meshes that were laid on their own axes, either way up.
        """
        usual, alike, contrary = nearest_rotation(self._rotations), [], []
        for subject, fits in self.fits.items():
            pose, costs = self._choices[subject], self.options(subject, fits).costs - fits.turn_costs(usual)
            alike.append(degrees_turned(fits.rotations[pose] @ usual.T) < _ALIKE_DEGREES)
            turned = degrees_turned(fits.rotations @ fits.rotations[pose].T) > TURNED_DEGREES
            contrary.append(costs[turned].min(initial=np.inf) < costs[pose] - _CLEAR_POSE)
        return bool(np.mean(alike) >= _FRAME_SHARE and np.mean(contrary) <= 1 - _FRAME_SHARE)

    def mean(self, reference: Reference) -> Reference:
        """The mean of the chosen fits of ``reference``, in the subjects' usual pose and on their usual side."""
        parts = {}
        for name, part in reference.parts.items():
            fits = [own.points[name][self._choices[each]] for each, own in self.fits.items() if name in own.points]
            points = np.mean(fits, axis=0, dtype=float)
            points = part.centre + points * part.radius / radius_of(points)
            mean = replace(part, points=points, normals=unit(self._normals[name]).astype(float))
            parts[name] = mean.moved(Pose(nearest_rotation(self._rotations)))
        return Reference(parts).mirrored() if self._mirrored_lead > 0 else Reference(parts)

    def _choose(self, subject: str, pose: int) -> None:
        if self._choices.get(subject) != pose:
            self._count(subject, -1)
            self._choices[subject] = pose
            self._count(subject, 1)

    def _count(self, subject: str, sign: int) -> None:
        """Add a subject's chosen pose to the sums, or take it out."""
        if subject in self._choices:
            fits, pose = self.fits[subject], self._choices[subject]
            for name, normals in fits.normals.items():
                self._normals[name] = self._normals.get(name, 0) + sign * normals[pose]
                self._counts[name] += sign
            self._rotations += sign * fits.rotations[pose]
            self._mirrored_lead += sign if fits.mirrored[pose] else -sign


def _best_consensus(fits: Mapping[str, PoseFits]) -> _Consensus:
    """The best of several starts, with and without a shared frame. The most typical subjects come first."""
    results: dict[bool, list[tuple[float, _Consensus]]] = {False: [], True: []}
    for subject, own in list(fits.items())[:_STARTS]:
        # With no shared frame, each side's best pose; with one, the subject as it lies.
        starts = [(False, np.where(own.mirrored == side, own.search_costs, np.inf)) for side in (False, True)]
        starts.append((True, np.where(own.mirrored, np.inf, degrees_turned(own.rotations))))
        for same_frame, merits in starts:
            consensus = _Consensus(fits, same_frame)
            results[same_frame].append((consensus.settle(subject, int(merits.argmin())), consensus))
    (free_cost, free), (framed_cost, framed) = (min(each, key=lambda result: result[0]) for each in results.values())
    return framed if framed_cost < free_cost + _MAX_FRAME_COST and framed.keeps_its_frame() else free


def _odd_structures(
    subjects: Subjects, reference: Reference, consensus: _Consensus, options: Mapping[str, _Options], progress: Progress
) -> dict[str, tuple[str, ...]]:
    """By subject, the structures that fit badly in its best pose, and certainly better alone on the other side."""
    suspects = []
    for name in sorted(reference.parts):
        found = {
            each: own.mismatches[name][own.costs.argmin()] for each, own in options.items() if name in own.mismatches
        }
        limit = np.median(list(found.values())) + _ODD_MISMATCH if len(found) >= _MIN_SUBJECTS else np.inf
        suspects += [(each, name) for each in sorted(found) if found[each] > limit and len(subjects[each]) > 1]
    alone = [{name: subjects[subject][name]} for subject, name in suspects]
    odd: dict[str, tuple[str, ...]] = {}
    for (subject, name), fits in zip(suspects, spread(_fitted, reference, alone, progress, keep=always), strict=True):
        margin = consensus.options(subject, PoseFits(*fits)).side_margin
        if margin * np.sign(options[subject].side_margin) < -_CERTAIN_MIRROR[1]:
            odd[subject] = (*odd.get(subject, ()), name)
    return odd


def _most_are_mirrored(options: Mapping[str, _Options]) -> bool:
    """Whether the reference is of the rarer side. In a tie, the first subject by name has the usual one."""
    margins = np.array([options[subject].side_margin for subject in sorted(options)])
    return bool((np.sign(margins).sum() or margins[0]) < 0)


def _verdicts(options: Mapping[str, _Options], same_frame: bool) -> tuple[dict[str, Verdict], bool]:
    """Each subject's verdict, and whether the shape is symmetric."""
    verdicts = {}
    for subject, own in options.items():
        rotations, costs = own.rotations[~own.mirrored], own.costs[~own.mirrored]
        rotation = rotations[costs.argmin()]
        turned = degrees_turned(rotations @ rotation.T) > TURNED_DEGREES
        margin = float(costs[turned].min(initial=np.inf) - costs.min())
        verdicts[subject] = Verdict("usual", False, rotation, own.side_margin, margin)
    if len(verdicts) < _MIN_SUBJECTS:
        return verdicts, False
    symmetric = bool(np.median([own.pose_margin for own in verdicts.values()]) < _CLEAR_POSE)
    sides = _sides(np.array([own.side_margin for own in verdicts.values()]), same_frame)
    for (subject, each), side in zip(verdicts.items(), sides, strict=True):
        verdicts[subject] = replace(each, side=side, ambiguous_pose=not symmetric and each.pose_margin < _CLEAR_POSE)
    return verdicts, symmetric


def _sides(margins: Array, same_frame: bool) -> list[Side]:
    handedness = np.median(np.abs(margins))
    certain, possible = (np.interp(handedness, _HANDEDNESS, limits) for limits in (_CERTAIN_MIRROR, _POSSIBLE_MIRROR))
    if handedness < _HANDEDNESS[0]:
        return ["usual"] * len(margins)
    certain = max(certain, _NO_SIDE * handedness)
    if same_frame and margins.min() > -certain:  # nobody is clearly mirrored, so a shape with no side is hardly either
        return ["usual"] * len(margins)
    return ["mirrored" if each < -certain else "ambiguous" if each < -possible else "usual" for each in margins]
