"""A formula's terms and the subjects' covariates as columns of numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, reduce
from itertools import product
from math import prod

import numpy as np

from shapestudio.analysis.statistics.formula import Factor, Term, term_name
from shapestudio.analysis.statistics.question import CENTROID_SIZE, SIZE
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Column
from shapestudio.core.covariates.dates import in_years
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import folded, listed

# Values that some variables are set to: a number, or the index of a group.
Setting = Mapping[str, float]

_MAX_COLUMNS = 2000
_CUBIC = 3


@dataclass(frozen=True, eq=False)
class Variable:
    """A covariate of the subjects that are tested.

    Attributes
    ----------
    name : str
    values : array (N,)
        Each subject's number, or its index into ``groups``.
    groups : tuple of str
        The reference first. Empty for a number.
    dates : bool
        Whether the numbers are dates, in calendar years.
    """

    name: str
    values: Array
    groups: tuple[str, ...] = ()
    dates: bool = False

    @property
    def step(self) -> float:
        """The change that a number's effect is given for: the power of ten nearest to its standard deviation."""
        return 1.0 if self.groups or self.dates else float(10 ** np.round(np.log10(self.values.std() or 1.0)))

    def coded(self, value: str | float) -> float:
        """A group's name, a number or a date, as it stands in ``values``."""
        if self.groups:
            return self.groups.index(Column(self.name, self.groups).level(str(value)))
        number = Column(self.name, (), self.values, dates=self.dates).number(value) if isinstance(value, str) else value
        if not np.isfinite(number):
            raise ShapeStudioError(f"{self.name} must be a finite number, not {value}")
        return float(number)

    def text(self, value: float) -> str:
        """A group's name, or such as ``age = 61``."""
        if self.groups:
            return self.groups[int(value)]
        return f"{self.name} = {self.number_text(value)}"

    def number_text(self, value: float) -> str:
        """To a hundredth of a step, or a date."""
        if self.dates:
            return _date_text(value)
        return f"{round(value, 2 - round(np.log10(self.step))):.10g}"


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """The columns of a linear model: an intercept, and then those of each term.

    Every group has a column, the reference last. The fit drops each column that those before it already span, which
    leaves the usual treatment coding, and makes nested terms and empty cells need no rule of their own.

    Attributes
    ----------
    terms : tuple of Term
    variables : dict of str to Variable
    """

    terms: tuple[Term, ...]
    variables: dict[str, Variable]

    def __post_init__(self) -> None:
        for term in self.terms:
            if prod(len(self._names(factor)) for factor in term) > _MAX_COLUMNS:
                raise ShapeStudioError(f"{term_name(term)} has more than {_MAX_COLUMNS:,} combinations of groups")

    def __len__(self) -> int:
        return len(next(iter(self.variables.values())).values)

    @cached_property
    def array(self) -> Array:
        """(N, p) for the subjects as they are."""
        return self.of_terms(self.terms)

    @property
    def column_names(self) -> list[str]:
        """Such as ``group[patient]:age``."""
        return ["Intercept", *(":".join(names) for term in self.terms for names in product(*map(self._names, term)))]

    def variable(self, name: str) -> Variable:
        """The variable of this name, whatever its letter case."""
        for variable in self.variables.values():
            own = folded(variable.name)
            if folded(name) in (own, own.partition(" (")[0]) or (folded(name), own) == (SIZE, CENTROID_SIZE):
                return variable
        raise ShapeStudioError(f"the model has no variable named {name}; it has {listed(self.variables, most=20)}")

    def of_terms(self, terms: tuple[Term, ...], at: Setting | None = None) -> Array:
        """(N, k) the intercept and the ``columns`` of these terms."""
        return np.hstack([np.ones((len(self), 1)), *(self.columns(term, at) for term in terms)])

    def columns(self, term: Term, at: Setting | None = None) -> Array:
        """(N, k) of one term, with the variables in ``at`` set to those values for everyone."""
        each = [self._encoded(factor, (at or {}).get(factor.variable)) for factor in term]
        return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), each)

    def average_row(self, at: Setting, among: Array | None = None) -> Array:
        """(p,) the subjects' average row if all had the values ``at``: the row of an adjusted mean.

        ``among`` (N,) picks the subjects. Groups that are nested in those of ``at``, as wards are in hospitals, are
        averaged over the subjects that truly are in that hospital.
        """
        among = np.ones(len(self), bool) if among is None else among
        grouping = [self.variables[name] for name in at if self.variables[name].groups]
        members = np.all([among, *(each.values == at[each.name] for each in grouping)], axis=0)
        nested = {
            name
            for name, variable in self.variables.items()
            if variable.groups and name not in at and any(_is_nested(variable, outer) for outer in grouping)
        }
        averages = []
        for term in self.terms:
            is_nested = members.any() and any(factor.variable in nested for factor in term)
            averages.append(self.columns(term, at)[members if is_nested else among].mean(axis=0))
        return np.concatenate([[1.0], *averages])

    def _names(self, factor: Factor) -> list[str]:
        groups = self.variables[factor.variable].groups
        levels = (*groups[1:], *groups[:1]) or range(1, factor.df + 1)
        return [f"{factor}[{level}]" for level in levels] or [str(factor)]

    def _encoded(self, factor: Factor, value: float | None) -> Array:
        variable = self.variables[factor.variable]
        values = variable.values if value is None else np.full(len(self), value)
        if variable.groups:
            return (values[:, None] == np.roll(np.arange(len(variable.groups)), -1)).astype(float)
        if factor.transform == "log":
            if values.min() <= 0:
                raise ShapeStudioError(f"{factor} needs values above 0, and {variable.name} reaches {values.min():g}")
            return np.log(values)[:, None]
        return _curve(factor, variable.values, values) if factor.df else values[:, None]


def _date_text(years: float) -> str:
    """The nearest day to a value of ``in_years``."""
    origin, day = datetime(2000, 1, 1), timedelta(days=1)
    days = (years - in_years(origin)) / (in_years(origin + day) - in_years(origin))
    try:
        return (origin + round(days) * day).date().isoformat()
    except OverflowError:
        return f"{years:g}"


def _is_nested(inner: Variable, outer: Variable) -> bool:
    return len(np.unique(inner.values * len(outer.groups) + outer.values)) == len(np.unique(inner.values))


def _curve(factor: Factor, observed: Array, values: Array) -> Array:
    """(N, df). A spline has its knots at the quantiles of ``observed``, and goes on straight beyond them."""
    from scipy.interpolate import BSpline, CubicSpline

    if factor.transform == "poly":
        return ((values - observed.mean()) / observed.std())[:, None] ** np.arange(1, factor.df + 1)
    shares = np.linspace(0, 1, factor.df + 1 if factor.transform == "spline" else factor.df - 1)
    knots = np.quantile(observed, shares)
    if len(set(knots)) < len(knots):
        knots = np.quantile(np.unique(observed), shares)
    if factor.transform == "spline":
        basis = CubicSpline(knots, np.eye(factor.df + 1), bc_type="natural")
    else:
        basis = BSpline(np.pad(knots, _CUBIC, mode="edge"), np.eye(factor.df + 1), _CUBIC)
    inside = np.clip(values, knots[0], knots[-1])
    return (basis(inside) + basis(inside, 1) * (values - inside)[:, None])[:, 1:]
