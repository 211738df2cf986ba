"""The answer to a question: its terms, their contrasts, and the fitted model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from shapestudio.analysis.statistics.design import Pairing
from shapestudio.analysis.statistics.effects import Estimate
from shapestudio.analysis.statistics.linear_model import Predictor
from shapestudio.analysis.statistics.mixed import Growth
from shapestudio.analysis.statistics.model_matrix import Setting, Variable
from shapestudio.analysis.statistics.question import SHAPE, Question
from shapestudio.analysis.statistics.spread import Spread
from shapestudio.analysis.statistics.wild_bootstrap import PointTests
from shapestudio.core.anatomical_frame import FrameSource
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.words import Displayed, listed
from shapestudio.geometry.procrustes import Alignment
from shapestudio.models.combined import CombinedPart


@dataclass(frozen=True, eq=False)
class Contrast:
    """One difference between adjusted means: from a group to another, or for a step of a number.

    Attributes
    ----------
    label : str
    displacement : array (M, C)
        The difference at each point, in the response's unit; C is 3 for shapes.
    outward, outward_low, outward_high : array (M,)
        Its part along the mean shape's normal, or for one value at each point the difference itself, with the 95%
        interval of that point alone.
    distance : Estimate
        Its root mean square over the points, less what chance adds.
    volumes : dict of str to Estimate
        In mL, for each closed structure, unless size is in the model.
    p_value : float
        Of the whole response, with Holm's correction over the term's contrasts.
    points : PointTests or None
        This contrast's own test at each point. A version 1 project lacks it where there were several groups.
    variable : str
        What changes, from ``start`` to ``end``, while the variables ``at`` are held. Empty for a difference between
        two such changes.
    """

    label: str
    displacement: Array
    outward: Array
    outward_low: Array
    outward_high: Array
    distance: Estimate
    volumes: dict[str, Estimate]
    p_value: float
    points: PointTests | None = None
    variable: str = ""
    start: float = 0.0
    end: float = 1.0
    at: dict[str, float] = field(default_factory=dict)

    @property
    def difference(self) -> Estimate:
        """For a single measurement, the difference with its interval."""
        return Estimate(self.outward.item(), self.outward_low.item(), self.outward_high.item())


@dataclass(frozen=True, eq=False)
class TermTest:
    """One row of the table of terms.

    Attributes
    ----------
    name : str
    variables : tuple of str
    given : tuple of str
        The terms that it is adjusted for.
    df, error_df : int
    sum_of_squares : float
        Over all the response's values, in its unit squared.
    r_squared : float
        That as a share of the total.
    f_statistic, p_value : float
    p_marginal : float
        The p-value given all other terms that do not contain this one; NaN if they span it.
    omega_squared : Estimate
        Partial ω²: the share explained of the variation that the other terms leave, less what chance explains.
    points : PointTests
    contrasts : tuple of Contrast
    spread : Spread or None
        For one variable of groups.
    scores : array (N,) or None
        For one number, each subject's regression score: its position along the effect, as a root mean square over the
        points (Drake and Klingenberg, 2008). For a single measurement, the measurement.
    """

    name: str
    variables: tuple[str, ...]
    given: tuple[str, ...]
    df: int
    error_df: int
    sum_of_squares: float
    r_squared: float
    f_statistic: float
    p_value: float
    p_marginal: float
    omega_squared: Estimate
    points: PointTests
    contrasts: tuple[Contrast, ...]
    spread: Spread | None = None
    scores: Array | None = None

    @property
    def partial_r_squared(self) -> float:
        """The share explained of the term's and the error's sums of squares."""
        return self.f_statistic * self.df / (self.f_statistic * self.df + self.error_df)


@dataclass(frozen=True, eq=False)
class Association(Displayed):
    """The answer to a question.

    Where one term is tested, its ``p_value``, ``f_statistic``, ``points`` and so on are also attributes here.

    Attributes
    ----------
    question : Question
    structure : str
    parts : tuple of CombinedPart
    subjects : tuple of str
        The N that were used.
    left_out : dict of str to str
        The reason for each of the others.
    pairing : {"independent", "within", "between", "mixed"}
        How a person's several shapes were allowed for.
    people : int
    mean : Surface
        The mean aligned shape, on which maps are drawn.
    alignment : {"rigid", "similarity", "none"}
    terms : tuple of TermTest
    predictor : Predictor
    response, unit : str
        What was explained: "shape", in "mm", or another response.
    growth : Growth or None
    joined_on : str
        The table's column that named the subjects.
    remarks : tuple of str
        Sentences on how the files and the table were read.
    test : {"wild bootstrap", "permutation"}
        The second only in a version 1 project.
    frame : FrameSource
        What settled how the mean shape stands, and so whether its sides have anatomical names.
    """

    question: Question
    structure: str
    parts: tuple[CombinedPart, ...]
    subjects: tuple[str, ...]
    left_out: dict[str, str]
    pairing: Pairing
    people: int
    mean: Surface
    alignment: Alignment
    terms: tuple[TermTest, ...]
    predictor: Predictor
    response: str = SHAPE
    unit: str = "mm"
    growth: Growth | None = None
    joined_on: str = ""
    remarks: tuple[str, ...] = ()
    test: str = "wild bootstrap"
    frame: FrameSource = "unknown"

    @property
    def is_shape(self) -> bool:
        """Whether the shapes themselves were explained."""
        return self.response == SHAPE

    @property
    def is_of_coordinates(self) -> bool:
        """Whether the shapes or their change were explained, so that the alignment matters."""
        return self.response in (SHAPE, f"change in {SHAPE}")

    @property
    def has_map(self) -> bool:
        """False for a single measurement."""
        return len(self.predictor.centre) == len(self.mean.points)

    @property
    def variables(self) -> dict[str, Variable]:
        """The model's covariates, with the subjects' values."""
        return self.predictor.matrix.variables

    @property
    def contrasts(self) -> tuple[Contrast, ...]:
        """Those of all the terms, in order."""
        return tuple(contrast for term in self.terms for contrast in term.contrasts)

    def term(self, name: str = "") -> TermTest:
        """The term of this name, such as ``"species:site"``; with no name, the only one."""
        found = [term for term in self.terms if name in ("", term.name)]
        if len(found) != 1:
            raise ShapeStudioError(f"say which term: {listed((term.name for term in self.terms), 'or', most=40)}")
        return found[0]

    @property
    def f_statistic(self) -> float:
        """Goodall's F of the only term."""
        return self.term().f_statistic

    @property
    def degrees_of_freedom(self) -> tuple[int, int]:
        """Of the only term, and of its error."""
        return self.term().df, self.term().error_df

    @property
    def p_value(self) -> float:
        """Of the only term, over the whole response."""
        return self.term().p_value

    @property
    def r_squared(self) -> float:
        """The partial R² of the only term."""
        return self.term().partial_r_squared

    @property
    def omega_squared(self) -> Estimate:
        """The partial ω² of the only term."""
        return self.term().omega_squared

    @property
    def points(self) -> PointTests:
        """The only term's test at each point."""
        return self.term().points

    @property
    def significant(self) -> Array:
        """(M,) the points at which the only term has an effect, with a 5% chance of any false one."""
        return self.points.significant

    @property
    def groups(self) -> tuple[str, ...]:
        """Those of a question about one variable, the reference first. Otherwise empty."""
        return self.variables[self.terms[0].variables[0]].groups if self.question.has_one_variable else ()

    def predict(self, person: str = "", /, **values: str | float) -> Array:
        """The expected response at any values of the covariates.

        Parameters
        ----------
        person : str, optional
            In a model of growth, whose own course to follow.
        **values : str or float
            A group, a number or a date for some variables; ``size`` is the centroid size in mm. The result is averaged
            over the subjects' values of the others, or over the person's.

        Returns
        -------
        array (M, 3), (M,) or ()
            As the response was given.
        """
        expected = self.expected(self.setting(values), person)
        return expected if expected.shape[1] > 1 else expected[:, 0] if self.has_map else expected[0, 0]

    def predicted_shape(self, person: str = "", /, **values: str | float) -> Surface:
        """``predict`` as a surface, in the frame of the mean shape."""
        if not self.is_shape:
            raise ShapeStudioError(f"the model is of {self.response}, not of shape")
        return self.mean.with_points(self.predict(person, **values))

    def setting(self, values: Mapping[str, str | float]) -> Setting:
        """Groups, numbers and dates as a user gives them, coded and under the variables' own names."""
        variables = {name: self.predictor.matrix.variable(name) for name in values}
        return {variable.name: variable.coded(values[name]) for name, variable in variables.items()}

    def expected(self, at: Setting, person: str = "") -> Array:
        """(M, C) like ``predict``, for coded values under the variables' own names."""
        matrix, growth = self.predictor.matrix, self.growth
        own, departure = None, 0.0
        if person and not growth:
            raise ShapeStudioError("a person's own course needs a model of growth; name the column of times")
        if person and growth:
            if person not in growth.people:
                raise ShapeStudioError(f"there is no person named {person}; there are {listed(growth.people)}")
            index = growth.people.index(person)
            own = growth.persons == index
            time = at.get(growth.time, matrix.variables[growth.time].values[own].mean())
            departure = growth.intercepts[index] + time * growth.slopes[index]
        row = matrix.average_row(at, own)
        if not self.predictor.can_estimate(row - matrix.array.mean(axis=0)):
            asked = listed((matrix.variables[name].text(value) for name, value in at.items()), most=20)
            raise ShapeStudioError(f"the subjects say nothing of {asked}, since some combination of groups is empty")
        return self.predictor.at(row) + departure

    def morph(self, position: float, contrast: int = 0) -> Surface:
        """From 0 to 1: one group to the other, or the lowest value to the highest. Beyond that exaggerates.

        Where the response is not shape, it is the mean shape throughout.
        """
        change, matrix = self.contrasts[contrast], self.predictor.matrix
        if not self.is_shape:
            return self.mean
        if not change.variable:
            return self.mean.with_points(self.predictor.centre + position * change.displacement)
        if matrix.variables[change.variable].groups:
            start = self.predictor.at(matrix.average_row(change.at | {change.variable: change.start}))
            return self.mean.with_points(start + position * change.displacement)
        at = change.at | {change.variable: self._value_at(position, change)}
        return self.mean.with_points(self.predictor.at(matrix.average_row(at)))

    def morph_label(self, position: float, contrast: int = 0) -> str:
        """What ``morph`` shows at this position."""
        change = self.contrasts[contrast]
        if not change.variable:
            return f"{position:.0%} of the difference"
        variable = self.variables[change.variable]
        if not variable.groups:
            return variable.text(self._value_at(position, change))
        start, end = variable.text(change.start), variable.text(change.end)
        return {0.0: start, 1.0: end}.get(position, f"{position:.0%} from {start} to {end}")

    def _value_at(self, position: float, change: Contrast) -> float:
        factors = (factor for term in self.predictor.matrix.terms for factor in term)
        if any(factor.variable == change.variable and factor.transform == "log" for factor in factors):
            return change.start * (change.end / change.start) ** position
        return change.start + position * (change.end - change.start)


def regression_scores(changes: Array, direction: Array) -> Array:
    """How far ``changes`` (..., M, C) go along ``direction`` (M, C), as a root mean square over the points."""
    return np.tensordot(changes, direction, 2) / max(np.sqrt(np.vdot(direction, direction) * len(direction)), 1e-300)
