"""A left and a right structure made into one, so that the sides can be modelled together and compared."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.subject import SIDES, LeftOut
from shapestudio.core.words import listed
from shapestudio.study.quality.fixes import adjusted
from shapestudio.study.shapes import Shape, by_structure, identities_of
from shapestudio.study.state import Study

Named = TypeVar("Named", Shape, LeftOut)


def pool_sides(shapes: Sequence[Shape], name: str, left: str, right: str) -> tuple[Shape, ...]:
    """The structures ``left`` and ``right`` as one, ``name``, whose subjects end in ``_left`` and ``_right``.

    The right ones are mirrored, unless one of the sides already is. Both keep their person.

    Parameters
    ----------
    shapes : sequence of Shape
    name : str
        The pooled structure.
    left, right : str
        The structures that become its sides.

    Returns
    -------
    tuple of Shape
        With any other structures unchanged.
    """
    groups = by_structure(shapes)
    if unknown := [each for each in (left, right) if each not in groups]:
        raise ShapeStudioError(f"there is no structure named {listed(unknown, 'or')}; choose from {listed(groups)}")
    if left == right:
        raise ShapeStudioError(f"{left} cannot be both the left and the right side")
    if name in groups.keys() - {left, right}:
        raise ShapeStudioError(f"there is already a structure named {name}")
    if _mostly_mirrored(groups[left]) == _mostly_mirrored(groups[right]):
        # One plane for all, so that a side's structures keep their relative pose although pooled one at a time.
        shapes = adjusted(shapes, None, [right], lambda _: np.diag([-1.0, 1.0, 1.0, 1.0]))
    who, sides = identities_of(shapes), dict(zip((left, right), SIDES, strict=True))
    return tuple(
        replace(new, identity=replace(who[old.subject], id=new.subject, side=sides[old.structure]))
        if new is not old
        else old
        for old, new in zip(shapes, with_pooled_names(shapes, name, left, right), strict=True)
    )


def with_pooled_names(items: Sequence[Named], name: str, left: str, right: str) -> tuple[Named, ...]:
    sides = dict(zip((left, right), SIDES, strict=True))
    return tuple(
        replace(item, subject=f"{item.subject}_{sides[item.structure]}", structure=name)
        if item.structure in sides
        else item
        for item in items
    )


def with_sides_pooled(study: Study, name: str, left: str, right: str) -> Study:
    """A study without covariates gets a table of its subjects, so that their sides can be compared."""
    pooled = replace(
        study.without_structure(left).without_structure(right),
        left_out=with_pooled_names(study.left_out, name, left, right),
        excluded=study.excluded | {f"{subject}_{side}" for subject in study.excluded for side in SIDES},
        covariates=study.covariates or Covariates.of(subject=study.subjects),
    )
    return pooled.with_shapes(pool_sides(study.shapes, name, left, right)).with_landmarks_from(study)


def _mostly_mirrored(shapes: Sequence[Shape]) -> bool:
    return 2 * sum(shape.mirrored for shape in shapes) > len(shapes)
