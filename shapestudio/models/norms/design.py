"""The covariates that a model allows for, and the normal ranges of single quantities given them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import folded, listed

# A subject's covariates by name: numbers, or the names of groups.
Values = Mapping[str, float | str]

# The covariate that is measured on the shape itself: the logarithm of its radius.
SIZE = "size of the shape"
RANGE_COVERAGE = 0.95
_MIN_RELATIVE_SPREAD = 1e-4  # a quantity that does not vary still has rounding errors


@dataclass(frozen=True)
class Covariate:
    """A quantity with the training subjects' ``mean`` and standard ``deviation``; or groups, if it has ``levels``."""

    name: str
    levels: tuple[str, ...] = ()
    mean: float = 0.0
    deviation: float = 1.0

    @property
    def width(self) -> int:
        """Its number of columns in a design."""
        return max(len(self.levels) - 1, 1)

    def encoded(self, value: float | str) -> list[float]:
        """Its columns for one subject: standard deviations from the mean, or a one for each group but the first."""
        if self.levels:
            text = value if isinstance(value, str) else f"{value:.15g}"
            own = [level for level in self.levels if level == text]
            own = own or [level for level in self.levels if folded(level) == folded(text)]
            if len(own) != 1:
                raise ShapeStudioError(f"the model knows {self.name} as {listed(self.levels, 'or', 12)}, not '{text}'")
            return [float(level == own[0]) for level in self.levels[1:]]
        return [(number_from(self.name, value) - self.mean) / self.deviation]


@dataclass(frozen=True, eq=False)
class Design:
    """A linear regression's Q columns, apart from the intercept.

    Attributes
    ----------
    count : int
        Of the subjects that it was fitted to.
    covariates : tuple of Covariate
    centre : array (Q,)
    covariance : array (Q, Q)
    """

    count: int
    covariates: tuple[Covariate, ...] = ()
    centre: Array = field(default_factory=lambda: np.zeros(0))
    covariance: Array = field(default_factory=lambda: np.zeros((0, 0)))

    @classmethod
    def of(cls, covariates: Sequence[Covariate], subjects: Sequence[Values]) -> "Design":
        """From each training subject's values."""
        columns = np.array([_encoded(covariates, each) for each in subjects]).reshape(len(subjects), -1)
        offsets = columns - columns.mean(axis=0)
        return cls(len(subjects), tuple(covariates), columns.mean(axis=0), offsets.T @ offsets / (len(subjects) - 1))

    @property
    def names(self) -> list[str]:
        """Those of the covariates."""
        return [each.name for each in self.covariates]

    def row(self, values: Values) -> Array:
        """(1 + Q,) a one, and a subject's centred columns."""
        return np.append(1.0, np.subtract(_encoded(self.covariates, values), self.centre))

    def widening(self, row: Array) -> float:
        """How much wider a prediction is than the residuals, because the regression is itself an estimate."""
        distance = row[1:] @ np.linalg.solve(self.covariance, row[1:]) / (self.count - 1)
        return float(np.sqrt(1 + 1 / self.count + distance))


@dataclass(frozen=True)
class RangedValue:
    """A subject's measurement against its normal range.

    Attributes
    ----------
    name, unit : str
    value : float
        NaN if it does not exist on this shape.
    expected, low, high : float
        The middle of the range, and the limits that hold 95% of new normal subjects.
    z : float
        The distance from ``expected``, in standard deviations of a new subject.
    p : float
        Two-sided, and not corrected for other measurements.
    """

    name: str
    unit: str
    value: float
    expected: float
    low: float
    high: float
    z: float
    p: float

    @property
    def verdict(self) -> str:
        """ "low", "high", "normal"; or empty if there is no value."""
        if np.isnan(self.value):
            return ""
        return "low" if self.value < self.low else "high" if self.value > self.high else "normal"


@dataclass(frozen=True, eq=False)
class NormalRange:
    """One quantity's regression on a ``Design``.

    Attributes
    ----------
    name, unit : str
    coefficients : array (1 + Q,)
    deviation : float
        Of the residuals.
    degrees_of_freedom : int
    logarithmic : bool
        Whether the regression is of its logarithm, as for sizes, which are skewed.
    """

    name: str
    unit: str
    coefficients: Array
    deviation: float
    degrees_of_freedom: int
    logarithmic: bool

    @classmethod
    def of(cls, name: str, unit: str, values: Array, rows: Array, people: Array, logarithmic: bool) -> "NormalRange":
        """From the training subjects' ``values`` (N,), design ``rows`` (N, 1 + Q) and ``people`` (N,)."""
        fitted = np.log(values) if logarithmic else values
        coefficients = np.linalg.lstsq(rows, fitted)[0]
        # A person's two sides or visits tell little more than one does.
        persons = len(set(people.tolist()))
        freedom = max(persons - rows.shape[1], 1)
        deviation = np.sqrt(np.mean((fitted - rows @ coefficients) ** 2) * persons / freedom)
        least = _MIN_RELATIVE_SPREAD * (1.0 if logarithmic else max(np.abs(values).mean(), 1.0))
        return cls(name, unit, coefficients, float(max(deviation, least)), freedom, logarithmic)

    def judge(self, value: float, row: Array, widening: float, slack: float = 0.0) -> RangedValue:
        """By Student's prediction interval. ``slack`` is the least standard deviation, in the regression's unit."""
        from scipy.special import stdtr, stdtrit

        middle, spread = float(row @ self.coefficients), max(self.deviation * widening, slack)
        reach = spread * stdtrit(self.degrees_of_freedom, (1 + RANGE_COVERAGE) / 2)
        own = np.log(np.maximum(value, np.finfo(float).tiny)) if self.logarithmic else value
        limits = np.array([middle, middle - reach, middle + reach])
        expected, low, high = (np.exp(limits) if self.logarithmic else limits).tolist()
        z = float((own - middle) / spread)
        p = float(2 * stdtr(self.degrees_of_freedom, -abs(z)))
        return RangedValue(self.name, self.unit, value, expected, low, high, z, p)


def number_from(name: str, value: float | str) -> float:
    """A typed value as a finite number, or the refusal that names it."""
    try:
        number = float(value)
    except ValueError:
        number = np.nan
    if not np.isfinite(number):
        raise ShapeStudioError(f"{name} must be a number such as 27.5, not '{value}'")
    return number


def _encoded(covariates: Sequence[Covariate], values: Values) -> list[float]:
    return [column for each in covariates for column in each.encoded(values[each.name])]
