"""Every individual's two sides as shapes of one handedness, with matching points."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shapestudio.analysis.morphometrics.midplane import CLEARLY_MIRRORED, MIRROR, mirror_evidence
from shapestudio.analysis.morphometrics.pairing import Pairing, pair_landmarks, pair_surface, pair_surfaces
from shapestudio.analysis.morphometrics.point_names import index_pairs, point_names
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Column, Covariates, Joined
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import SIDES, LeftOut, identify
from shapestudio.core.words import folded, listed
from shapestudio.geometry.procrustes import align_shapes

Symmetry = Literal["object", "matching"]

# The test of one side against the other needs three degrees of freedom.
MIN_INDIVIDUALS = 4
_INDIVIDUAL_COLUMNS = ("individual", "ind", "person", "patient", "participant", "animal", "specimen")


@dataclass(frozen=True, eq=False)
class Sides:
    """The shapes to compare, as ``second`` minus ``first``.

    Attributes
    ----------
    symmetry : {"object", "matching"}
        For "object", ``first`` holds the mirror images of ``second``; for "matching", they are left and right.
    first, second : Cohort
        In one handedness and correspondence. Both have the same people.
    own : Cohort
        The shapes whose frames the symmetric parts are given in, with the remarks on all the shapes.
    pairing : Pairing
        It was applied to the mirror images, or to the right sides.
    """

    symmetry: Symmetry
    first: Cohort
    second: Cohort
    own: Cohort
    pairing: Pairing


def side_pairs(structures: Iterable[str]) -> list[tuple[str, str]]:
    """The left and right structures that belong together by their names, such as hip_l and hip_r."""
    names, pairs = list(structures), []
    for left in names:
        for right in names:
            first, second = identify([f"the {left}", f"the {right}"])
            if (first.side, second.side) == SIDES and first.person == second.person:
                pairs.append((left, right))
    return pairs


def comparisons(structures: Collection[str]) -> list[tuple[str, ...]]:
    """The ``side_pairs``, and then each other structure alone."""
    pairs = side_pairs(structures)
    return [*pairs, *((name,) for name in structures if not any(name in pair for pair in pairs))]


def shared_name(left: str, right: str) -> str:
    """Such as "hip" for left_hip and right_hip."""
    stem = identify([f"the {left}", f"the {right}"])[0].person[len("the ") :] if side_pairs([left, right]) else ""
    return stem or f"{left} and {right}"


def with_table_identities(cohort: Cohort, covariates: Covariates | None, individual: str, side: str) -> Cohort:
    """The cohort with the individuals and sides that a table gives.

    Columns that are not named are used if they have the usual names, and show several shapes of an individual.
    """
    if covariates is None:
        if individual or side:
            raise ShapeStudioError(f"the column {individual or side} needs a table of covariates")
        return cohort
    table = covariates.join(cohort.identities)
    whose = table.column(individual) if individual else _usual_column(table, _INDIVIDUAL_COLUMNS)
    people = table.people(whose.name) if whose else dict(zip(cohort.subjects, cohort.people, strict=True))
    if not (individual or side) and max(Counter(filter(None, people.values())).values(), default=0) < 2:
        return cohort
    which = table.column(side) if side else _usual_column(table, ("side",))
    sides, notes = [each.side for each in cohort.identities], []
    if whose:
        notes.append(f"The column '{whose.name}' of {table.source or 'the table'} names each shape's individual.")
    if which and (side or not any(sides)):
        left, right = _left_and_right(which)
        sides = [{left: "left", right: "right"}.get(text, "") for text in which.texts]
        notes.append(f"The column '{which.name}' gives the sides: {left} is taken as left, and {right} as right.")
    identities = (
        replace(each, person=people[each.id], side=own) for each, own in zip(cohort.identities, sides, strict=True)
    )
    cohort = replace(cohort, identities=tuple(identities), notes=(*cohort.notes, *notes))
    return _leaving_out(cohort, [not people[name] for name in cohort.subjects], "the table names no individual")


def may_name_individuals(covariates: Covariates | None) -> bool:
    """Whether a table has a column that ``with_table_identities`` would use unasked."""
    return covariates is not None and any(folded(each.name) in _INDIVIDUAL_COLUMNS for each in covariates.columns)


def has_both_sides(cohort: Cohort) -> bool:
    """Whether some individual has a left and a right shape in it."""
    left, right = ({each.person for each in cohort.identities if each.side == side} for side in SIDES)
    return not left.isdisjoint(right)


def halves_of(cohort: Cohort, pairs: Sequence[tuple[str, str]], across: tuple[float, ...]) -> Sides:
    """Each object beside its own mirror image, whose points have changed places with their partners."""
    _check_enough(cohort, "")
    mean = _mean(cohort)
    if len(cohort.faces):
        if pairs:
            raise ShapeStudioError(
                f"pairs are for landmarks; the halves of the {cohort.structure} surface pair up alone"
            )
        pairing = pair_surface(mean, across, cohort.structure)
    else:
        pairing = pair_landmarks(mean, point_names(cohort), index_pairs(pairs, cohort), across, cohort.structure)
    images = replace(cohort, points=pairing.apply(cohort.points) * MIRROR)
    return Sides("object", images, cohort, cohort, pairing)


def sides_within(cohort: Cohort) -> Sides:
    """From one correspondence that holds both sides, whether or not they have been mirrored already."""
    cohort = _leaving_out(cohort, [not each.side for each in cohort.identities], "its side is not known")
    lacking = _lacking_a_side(*(_of_side(cohort, side) for side in SIDES))
    cohort = _leaving_out(cohort, [person in lacking for person in cohort.people], "the other side is missing")
    _check_enough(cohort, " with both sides")
    is_left = np.array([each.side == "left" for each in cohort.identities])
    cohort = replace(cohort, points=_one_handed(cohort.points, is_left))
    left, right = (_of_side(cohort, side) for side in SIDES)
    pairing = Pairing.of_points(np.arange(cohort.points.shape[1]), "The two sides share one correspondence.")
    notes = cohort.notes + tuple(remark for remark in cohort.remarks if remark.startswith("Partly estimated"))
    return Sides("matching", left, right, replace(left, notes=notes), pairing)


def sides_between(left: Cohort, right: Cohort, progress: Progress) -> Sides:
    """From a cohort for each side, which need not share a correspondence."""
    if bool(len(left.faces)) != bool(len(right.faces)):
        raise ShapeStudioError(f"of {left.structure} and {right.structure}, one is a surface and one is landmarks")
    lacking, name = _lacking_a_side(left, right), shared_name(left.structure, right.structure)
    left, right = (
        _leaving_out(each, [person in lacking for person in each.people], "the other side is missing")
        for each in (left, right)
    )
    own = replace(
        left,
        structure=name,
        notes=tuple(dict.fromkeys((*left.notes, *replace(right, left_out=()).remarks))),
        left_out=(*left.left_out, *right.left_out),
    )
    _check_enough(own, " with both sides")
    if len(left.faces):
        mean = _mean(right)
        pairing = pair_surfaces(_mean(left), mean.with_points(mean.points * MIRROR), progress)
        points = pairing.apply(right.points) * MIRROR
    else:
        pairing = _landmarks_between(left, right)
        both = np.concatenate([left.points, pairing.apply(right.points)])
        points = _one_handed(both, np.arange(len(both)) < len(left))[len(left) :]
    return Sides("matching", left, replace(right, points=points, faces=left.faces), own, pairing)


def _usual_column(table: Joined, names: Sequence[str]) -> Column | None:
    found = {folded(column.name): column.name for column in table.columns}
    return next((table.column(found[name]) for name in names if name in found), None)


def _left_and_right(column: Column) -> tuple[str, str]:
    if len(column.levels) != 2:
        raise ShapeStudioError(f"{column.name} must have two values, one for each side, not {listed(column.levels)}")
    first, second = column.levels
    return (second, first) if side_pairs(column.levels) == [(second, first)] else (first, second)


def _of_side(cohort: Cohort, side: str) -> Cohort:
    return cohort.select(each.id for each in cohort.identities if each.side == side)


def _lacking_a_side(left: Cohort, right: Cohort) -> set[str]:
    return set(left.people) ^ set(right.people)


def _leaving_out(cohort: Cohort, gone: Sequence[bool], reason: str) -> Cohort:
    names = [name for name, is_gone in zip(cohort.subjects, gone, strict=True) if is_gone]
    left_out = (*cohort.left_out, *(LeftOut(name, cohort.structure, reason) for name in names))
    return replace(cohort.without(*names), left_out=left_out)


def _check_enough(cohort: Cohort, having: str) -> None:
    if (count := len(set(cohort.people))) < MIN_INDIVIDUALS:
        raise ShapeStudioError(
            f"the asymmetry of {cohort.structure} needs at least {MIN_INDIVIDUALS} individuals{having}, not {count}"
        )
    if cohort.points.shape[1] < 3:
        raise ShapeStudioError(f"the asymmetry of {cohort.structure} needs at least 3 points")


def _mean(cohort: Cohort) -> Surface:
    return Surface(align_shapes(cohort.points).mean(axis=0), cohort.faces)


def _landmarks_between(left: Cohort, right: Cohort) -> Pairing:
    """By their names, less any word for the side; or else by their order."""
    count = left.points.shape[1]
    if count != right.points.shape[1]:
        raise ShapeStudioError(f"{left.structure} has {count} points, and {right.structure} {right.points.shape[1]}")
    ours, theirs = ([folded(each.person) for each in identify(side.point_labels)] for side in (left, right))
    if len(set(ours)) == count and set(ours) == set(theirs):
        return Pairing.of_points(np.array([theirs.index(name) for name in ours]), "The points are paired by name.")
    return Pairing.of_points(np.arange(count), "The points are paired by their order.")


def _one_handed(shapes: Array, is_left: Array) -> Array:
    """Mirror the shapes (N, M, 3) that are not of the handedness of most left ones."""
    evidence = np.array([mirror_evidence(points, shapes[is_left.argmax()]) for points in shapes])
    # Nearly flat shapes fit almost as well either way, so each side decides as a whole.
    by_side = np.where(is_left, np.median(evidence[is_left]), np.median(evidence[~is_left]))
    mirrored = np.where(abs(evidence) > CLEARLY_MIRRORED, evidence, by_side) > 0
    if 2 * mirrored[is_left].sum() > is_left.sum():
        mirrored = ~mirrored
    return np.where(mirrored[:, None, None], shapes * MIRROR, shapes)
