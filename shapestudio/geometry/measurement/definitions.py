"""The definition of one measurement, and the check of the names that it is built on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import folded, listed
from shapestudio.geometry.measurement.kinds import KINDS, Role

MYOCARDIAL_DENSITY = 1.05  # g/mL


@dataclass(frozen=True)
class Measurement:
    """A named measurement, or a point, line, plane or sphere that later ones are built on.

    Attributes
    ----------
    name : str
    kind : str
        Such as "distance", "angle", "diameter", "thickness", "axis" or "plane".
    of : tuple of str
        The names of structures, landmarks, regions and earlier constructions.
    density : float
        Of a mass, in g/mL.
    """

    name: str
    kind: str
    of: tuple[str, ...]
    density: float = MYOCARDIAL_DENSITY

    def __post_init__(self) -> None:
        object.__setattr__(self, "of", (self.of,) if isinstance(self.of, str) else tuple(self.of))
        if self.kind not in KINDS:
            raise ShapeStudioError(f"{self.kind} is no kind of measurement; choose {listed(KINDS, 'or', most=99)}")
        if not self.name.strip() or folded(self.name) == "subject":
            raise ShapeStudioError(f'a {self.kind} needs a name, other than "subject"')
        if not 0 < self.density < np.inf:
            raise ShapeStudioError(f"the density of {self.name} must be a positive number of g/mL")

    @property
    def unit(self) -> str:
        """Empty for a construction."""
        return KINDS[self.kind].unit


@dataclass(frozen=True)
class Meaning:
    """What a name stands for: the ``roles`` that it can take, and the ``structures`` that it needs."""

    roles: tuple[Role, ...]
    structures: frozenset[str]


def roles_of(definition: Measurement) -> tuple[Role, ...]:
    """The roles in which later definitions can take this one."""
    return KINDS[definition.kind].roles


def structures_needed(definition: Measurement, names: Mapping[str, list[Meaning]]) -> frozenset[str]:
    """Those of all that a definition names."""
    return frozenset().union(*(names[name][0].structures for name in definition.of))


def form_of(definition: Measurement, names: Mapping[str, list[Meaning]]) -> tuple[Role, ...]:
    """The roles in which a definition takes its names; or the refusal that says why there are none."""
    for name in definition.of:
        if name not in names:
            choices = listed(names, "or", most=20)
            raise ShapeStudioError(f"{definition.name}: nothing is named {name}; choose from {choices}")
        if len(names[name]) > 1:
            raise ShapeStudioError(f"{definition.name}: {len(names[name])} things are named {name}; rename one")
    if len(set(definition.of)) < len(definition.of) and len(definition.of) == 2:
        raise ShapeStudioError(f"{definition.name} needs two different things, not {definition.of[0]} twice")
    given, forms = [names[name][0].roles for name in definition.of], KINDS[definition.kind].forms
    for form in forms:
        if len(form) == len(given) and all(role in own for role, own in zip(form, given, strict=True)):
            return form
    accepted = listed((f"({', '.join(form)})" for form in forms), "or", most=9)
    raise ShapeStudioError(
        f"{definition.name}: {definition.kind} takes {accepted}, not ({', '.join(own[0] for own in given)})"
    )
