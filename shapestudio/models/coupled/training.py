"""From the cohorts of several structures to a coupled model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import listed
from shapestudio.geometry.procrustes import align_shapes, best_pose
from shapestudio.geometry.topology import area, volume
from shapestudio.models.combined import complete_cases
from shapestudio.models.coupled.dcpca import DC_PCA
from shapestudio.models.coupled.method import CoupledMethod, paired_basis
from shapestudio.models.coupled.model import CoupledModel, CoupledPart
from shapestudio.models.coupled.registry import coupled_method_named
from shapestudio.models.folds import DEFAULT_FOLDS, deal_folds, held_out_rows, mean_by_person, people_of
from shapestudio.models.relations import relations_in
from shapestudio.models.training import COORDINATE_PRECISION, mode_signs, principal_axes

MIN_SUBJECTS = 3  # two to learn from, and one to hold out for the uncertainty
# A regression with more than about one component for every three subjects fits their noise.
_SUBJECTS_PER_COMPONENT, _MIN_DEFAULT_COMPONENTS, _MAX_DEFAULT_COMPONENTS = 3, 6, 30
_MAX_RESIDUAL_MODES = 40  # each one slows every step of a refined fit
_FLAT_VOLUME = 1e-6  # over area^1.5; a flat surface encloses this little, by rounding


@serial_blas
def couple(
    cohorts: Mapping[str, Cohort],
    observed: str,
    hidden: str | Sequence[str],
    method: str = DC_PCA.name,
    components: int | None = None,
    progress: Progress = SILENT,
    people: Mapping[str, str] | None = None,
) -> CoupledModel:
    """Fit a model that predicts hidden structures from an observed one.

    Only the subjects that have every one of the structures are used; ``paired_cohorts`` says who is left out.

    Parameters
    ----------
    cohorts : mapping of str to Cohort
        By structure, with triangles. A subject's structures lie in one frame, in mm.
    observed : str
    hidden : str or sequence of str
    method : {"dcpca", "joint", "plsr", "cca", "independent", "plsr-pca"}
    components : int, optional
        By default a third of the subjects, from 6 to 30 where the cohort supports that.
    progress : Progress
    people : mapping of subject to person, optional
        The model's uncertainty is cross-validated with each person's shapes in one fold. By default, the observed
        cohort's ``people``.

    Returns
    -------
    CoupledModel

    References
    ----------
    Dahiya, Fan, Bignardi, Sandhu and Yezzi, "Dependently Coupled Principal Component Analysis for Bivariate Inversion
    Problems".
    """
    progress.update(0.0, f"Fitting {coupled_method_named(method).label}")
    paired = paired_cohorts(cohorts, observed, hidden)
    training = CoupledTraining(paired, people)
    progress.update(0.5)
    model = training.model(method, usual_coupled_components(len(training)) if components is None else components)
    return replace(model, relations=relations_in(paired))


def usual_coupled_components(subjects: int) -> int:
    """The default number of components for so many training ``subjects``."""
    wanted = np.clip(subjects // _SUBJECTS_PER_COMPONENT, _MIN_DEFAULT_COMPONENTS, _MAX_DEFAULT_COMPONENTS)
    return max(1, min(int(wanted), subjects - 2))


def paired_cohorts(cohorts: Mapping[str, Cohort], observed: str, hidden: str | Sequence[str]) -> dict[str, Cohort]:
    """The cohorts that a coupled model is fitted to.

    Parameters
    ----------
    cohorts, observed, hidden
        As for ``couple``.

    Returns
    -------
    dict of str to Cohort
        The observed one first. Each has the subjects that all of them have, in one order, and ``remarks`` that name
        the others.
    """
    names = [observed, *([hidden] if isinstance(hidden, str) else hidden)]
    for name in names:
        if name not in cohorts:
            raise ShapeStudioError(f"there is no structure named {name}; choose from {listed(cohorts, most=20)}")
        if names.count(name) > 1:
            raise ShapeStudioError(f"{name} is named twice; a structure is either observed or hidden, once")
    if len(names) < 2:
        raise ShapeStudioError("choose at least one hidden structure")
    paired = complete_cases({name: cohorts[name] for name in names}, "the coupled model")
    if len(paired[observed]) < MIN_SUBJECTS:
        raise ShapeStudioError(
            f"a coupled model needs at least {MIN_SUBJECTS} subjects with {listed(names)}, not {len(paired[observed])}"
        )
    return paired


def facing_outward(surface: Surface) -> Surface:
    """The fits tell inside from outside by the winding. A flat surface has neither, and keeps its own."""
    inside_out = volume(surface) < -_FLAT_VOLUME * area(surface) ** 1.5
    return Surface(surface.points, surface.faces[:, ::-1]) if inside_out else surface


class CoupledTraining:
    """Paired cohorts, posed by the observed structure alone and reduced without loss to N columns a side."""

    def __init__(self, cohorts: Mapping[str, Cohort], people: Mapping[str, str] | None = None) -> None:
        name, observed = next(iter(cohorts.items()))
        self._people = people_of(observed, people)
        target = align_shapes(observed.points).mean(axis=0)
        poses = [best_pose(points, target) for points in observed.points]
        turns = Rotation.from_matrix([pose.rotation.T for pose in poses]).as_rotvec()
        self._rotation_covariance = turns.T @ turns / len(turns)
        self._means, rows = {}, []
        for structure, cohort in cohorts.items():
            aligned = np.array([pose.apply(points) for pose, points in zip(poses, cohort.points, strict=True)])
            self._means[structure] = facing_outward(Surface(aligned.mean(axis=0), cohort.faces))
            rows.append((aligned - self._means[structure].points).reshape(len(aligned), -1))
        shifts = rows[1].reshape(len(observed), -1, 3).mean(axis=1)
        self._place_covariance = np.cov(shifts.T)
        if np.linalg.norm(rows[0]) <= COORDINATE_PRECISION * np.linalg.norm(observed.points):
            raise ShapeStudioError(f"the {name} shapes are all alike, so they can predict nothing")
        self._observed, self._observed_axes = principal_axes(rows[0], len(observed))
        self._hidden, self._hidden_axes = principal_axes(np.hstack(rows[1:]), len(observed))

    def __len__(self) -> int:
        return len(self._observed)

    def model(self, method_name: str, count: int, with_uncertainty: bool = True) -> CoupledModel:
        """Components in which the cohort does not vary are dropped. The uncertainty takes most of the time."""
        method = coupled_method_named(method_name)
        if not 1 <= count < len(self):
            raise ShapeStudioError(f"{len(self)} subjects support 1 to {len(self) - 1} components, not {count}")
        coupling = method.couple(self._observed, self._hidden, count)
        scores = coupling.scores
        real = np.flatnonzero(coupling.readout.any(axis=1))
        if not len(real):
            raise ShapeStudioError(f"{method.label} finds no variation that the structures share")
        units = (mode_signs(scores.T) * scores.std(axis=0, ddof=1))[real, None]
        modes = self._fields(coupling.observed[real] * units, coupling.hidden[real] * units)
        residual_modes, spreads = [each[:0] for each in modes], [np.zeros(each.shape[1]) for each in modes]
        if with_uncertainty:
            misses = self._misses(method, count)
            spreads = [np.sqrt((each**2).sum(axis=2).mean(axis=0)) for each in self._fields(*misses)]
            sizes, axes = principal_axes(np.hstack(misses), min(_MAX_RESIDUAL_MODES, len(self) - 2))
            rows = axes * np.sqrt((sizes**2).mean(axis=0))[:, None]
            residual_modes = self._fields(*np.split(rows, [self._observed.shape[1]], axis=1))
        parts = tuple(map(CoupledPart, self._means, self._means.values(), modes, residual_modes, spreads))
        readout = (coupling.readout[real] / units @ self._observed_axes).reshape(modes[0].shape)
        return CoupledModel(method.name, parts, readout, self._rotation_covariance, self._place_covariance, len(self))

    def _misses(self, method: CoupledMethod, count: int) -> tuple[Array, Array]:
        """Each subject's observed and hidden residuals, after a fit by a model that has not seen that person."""
        observed, hidden = np.empty_like(self._observed), np.empty_like(self._hidden)
        for rows in held_out_rows(self._folds()):
            held = np.isin(np.arange(len(self)), rows)
            seen, unseen = (side - side[~held].mean(axis=0) for side in (self._observed, self._hidden))
            coupling = method.couple(seen[~held], unseen[~held], min(count, int((~held).sum()) - 1))
            scores = paired_basis(coupling.observed.T, seen[held].T).T
            observed[held] = seen[held] - scores @ coupling.observed
            hidden[held] = unseen[held] - scores @ coupling.hidden
        return observed, hidden

    def _folds(self) -> tuple[int, ...]:
        """People go by the rank of their first score, so that a model depends neither on names nor on their order."""
        names, rows = np.unique(self._people, return_inverse=True)
        if len(names) < MIN_SUBJECTS:
            raise ShapeStudioError(f"a coupled model needs at least {MIN_SUBJECTS} people, not {len(names)}")
        ranks = np.argsort(np.argsort(mean_by_person(np.abs(self._observed[:, 0]), rows)))
        return deal_folds(ranks[rows], min(DEFAULT_FOLDS, len(names)))

    def _fields(self, observed: Array, hidden: Array) -> list[Array]:
        """Reduced rows as (K, M, 3) for each structure."""
        rows = np.hstack([observed @ self._observed_axes, hidden @ self._hidden_axes])
        ends = np.cumsum([len(mean.points) for mean in self._means.values()])
        return np.split(rows.reshape(len(rows), -1, 3), ends[:-1], axis=1)
