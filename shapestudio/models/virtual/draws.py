"""Random coefficients within a limit, given covariates and measurements."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.words import folded, listed
from shapestudio.models.norms.design import Values, number_from
from shapestudio.models.norms.score import check_covariates, mode_effects
from shapestudio.models.posterior import covariance_root
from shapestudio.models.shape_model import ShapeModel

_BATCH = 256
# So many draws in a row may miss before a refusal: quick ones past the limit, and slow ones that are measured.
_MAX_OUTSIDE, _MAX_UNREACHED = 50_000, 200
_STEP = 0.25  # standard deviations, for the measurements' slopes
_MAX_STEPS = 12
_TOLERANCE = 1e-3  # of a measurement's standard deviation
_MIN_SPREAD = 1e-6  # of a measurement's value; and of the largest singular value, where several are given


class Draws:
    """Coefficients in standard deviations, as ``centre + noise @ root`` with standard Gaussian noise.

    Covariates change ``centre`` and ``root``, by their regression. For measurements, each draw's noise is moved the
    shortest way to where they have the given values, which for linear ones is exact conditioning.
    """

    def __init__(self, model: ShapeModel, given: Values, limit: float, progress: Progress) -> None:
        self._model, self._limit, self._progress = model, limit, progress
        covariates, measured = _sorted_out(model, given)
        self.given: dict[str, float | str] = {**covariates, **measured}
        self.notes: list[str] = []
        scale = 1 / np.where(model.standard_deviations > 0, model.standard_deviations, np.inf)
        self._centre, covariance = np.zeros(len(scale)), model.prior_covariance * np.outer(scale, scale)
        if covariates and model.norms and (reference := model.norms.adjusted):
            self.notes = check_covariates(reference, covariates)
            design, effects = reference.design, mode_effects(model, reference) * scale
            known = np.concatenate([[each.name in covariates] * each.width for each in design.covariates])
            own = [each.encoded(covariates[each.name]) for each in design.covariates if each.name in covariates]
            shared = design.covariance[known] @ effects
            slopes = np.linalg.solve(design.covariance[np.ix_(known, known)], shared)
            self._centre, covariance = (
                (np.concatenate(own) - design.centre[known]) @ slopes,
                covariance - shared.T @ slopes,
            )
        self._root = covariance_root(covariance)
        self._protocol, self._names = model.measurements.only(measured), list(measured)
        self._targets = np.array(list(measured.values()))
        if measured:
            self._aim()

    def endless(self, seed: int) -> Iterator[Array]:
        """One (K,) after another, each within the limit. The first few do not depend on how many are taken."""
        random, misses = np.random.default_rng(seed), 0
        # Independent modes are drawn within the limit at once; with many modes, few free draws would be.
        independent = not self.given and np.allclose(self._root, np.diag(np.diag(self._root)), atol=1e-6)
        tail = max(float(ndtr(-self._limit)) if independent else 0.0, 1e-15)
        while True:
            for noise in ndtri(random.uniform(tail, 1 - tail, (_BATCH, len(self._root)))):
                if self._names:
                    noise = self._start + noise - noise @ self._inverse @ self._slopes
                deviations, misses = self._within(noise), misses + 1
                if self._names and deviations is not None:
                    deviations = self._within(self._reached(noise))
                    misses += _MAX_OUTSIDE // _MAX_UNREACHED
                if deviations is not None:
                    misses = 0
                    yield deviations
                elif misses > _MAX_OUTSIDE:
                    raise self._out_of_reach()
                self._progress.check()

    def _within(self, noise: Array) -> Array | None:
        deviations = self._centre + noise @ self._root
        return deviations if abs(deviations).max() <= self._limit else None

    def _measured(self, noise: Array) -> Array:
        values = self._model.measure(self._model.shape_at(self._centre + noise @ self._root).points, self._protocol)
        return np.array([values[name] for name in self._names])

    def _aim(self) -> None:
        """Find the likeliest noise that has the measurements, and their slopes there."""
        self._start = np.zeros(len(self._root))
        usual = self._measured(self._start)
        for attempt in range(2):
            steps = self._progress.track(list(_STEP * np.eye(len(self._root))), "Finding the measurements")
            changes = [self._measured(self._start + step) - self._measured(self._start - step) for step in steps]
            slopes = np.nan_to_num(changes).T / (2 * _STEP)
            if not attempt:
                self._spreads = np.linalg.norm(slopes, axis=1)
                ranges = zip(self._names, usual, self._spreads, strict=True)
                self._usual = listed(f"{name} is {value:.4g} ± {spread:.2g}" for name, value, spread in ranges)
                if not (self._spreads > _MIN_SPREAD * abs(usual)).all():
                    raise ShapeStudioError(f"the model cannot vary what is given: {self._usual}")
            self._slopes = slopes / self._spreads[:, None]
            self._inverse = np.linalg.pinv(self._slopes, _MIN_SPREAD)
            self._start = self._reached(self._start)
            if self._within(self._start) is None:
                raise self._out_of_reach()
        # Draws spread around it, across the slopes only.
        self._start = self._start @ self._inverse @ self._slopes

    def _reached(self, noise: Array) -> Array:
        """By Broyden's method within the span of the slopes. NaN if it fails."""
        inverse, gaps = self._inverse, (self._targets - self._measured(noise)) / self._spreads
        for _ in range(_MAX_STEPS):
            if abs(gaps).max() < _TOLERANCE:
                return noise
            step = inverse @ gaps
            if not np.isfinite(step).all() or abs(step).max() > 10 * self._limit:
                break
            noise, before = noise + step, gaps
            gaps = (self._targets - self._measured(noise)) / self._spreads
            change = before - gaps
            inverse = inverse + np.outer(step - inverse @ change, change) / max(change @ change, 1e-30)
        return noise * np.nan

    def _out_of_reach(self) -> ShapeStudioError:
        wish = f" with {listed(f'{name} = {value}' for name, value in self.given.items())}" if self.given else ""
        usual = f"; in the model, {self._usual}" if self._names else ""
        return ShapeStudioError(
            f"hardly any shape{wish} has every mode within {self._limit:g} SD{usual}; "
            "check the values, or raise the limit"
        )


def names_to_give(model: ShapeModel) -> list[str]:
    """The model's covariates and measurements."""
    return [*(each.name for each in (model.norms.covariates if model.norms else ())), *model.measurements.units]


def _sorted_out(model: ShapeModel, given: Values) -> tuple[dict[str, float | str], dict[str, float]]:
    """The covariates and the measurements, by the model's own names. A name that is both is the measurement."""
    names = {folded(name): name for name in names_to_give(model)}
    if strangers := [name for name in given if folded(name) not in names]:
        has = f"it has {listed(names.values(), most=20)}" if names else "it has none"
        raise ShapeStudioError(f"the model has no covariate or measurement named {listed(strangers, 'or')}; {has}")
    own = {names[folded(name)]: value for name, value in given.items()}
    measured = {name: number_from(name, value) for name, value in own.items() if name in model.measurements.units}
    return {name: value for name, value in own.items() if name not in measured}, measured
