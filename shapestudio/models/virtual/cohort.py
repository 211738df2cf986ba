"""A virtual cohort, kept as coefficients so that a large one takes little room."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.limits import MAX_SUBJECTS
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import counted, listed
from shapestudio.models.norms.calibration import with_measurements
from shapestudio.models.norms.design import Values
from shapestudio.models.shape_model import ShapeModel
from shapestudio.models.virtual.draws import Draws
from shapestudio.models.virtual.mending import Mender, with_sound_mean
from shapestudio.models.virtual.meshes import SampleMesh, sample_mesh

DEFAULT_LIMIT, MIN_LIMIT, MAX_LIMIT = 3.0, 0.1, 10.0
_MAX_PAST_MENDING = 100  # in a row


@dataclass(frozen=True, eq=False)
class VirtualCohort:
    """N synthetic shapes on one mesh, in the model's frame.

    Attributes
    ----------
    structure : str
    mesh : SampleMesh
        Its ``tetrahedra`` (T, 4) are those of every shape, if they were asked for.
    mode_names : tuple of str
    deviations, coefficients : array (N, K)
        In standard deviations, and in mm.
    measurements : mapping of str to array (N,)
        The model's, taken on its own mesh before any mending.
    given : mapping
        The covariates and measurements that all share.
    limit : float
    seed : int
    mended : int array (C, 2)
        In rising order, the shapes and points that were moved to undo a self-intersection.
    moves : array (C, 3)
        By how much, in mm.
    notes : tuple of str
    """

    structure: str
    mesh: SampleMesh
    mode_names: tuple[str, ...]
    deviations: Array
    coefficients: Array
    measurements: Mapping[str, Array]
    given: Values
    limit: float
    seed: int
    mended: Array
    moves: Array
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.deviations)

    @property
    def names(self) -> list[str]:
        """``synthetic_0001`` and so on."""
        return [f"synthetic_{number:04d}" for number in range(1, len(self) + 1)]

    @property
    def largest_moves(self) -> Array:
        """(N,) how far mending moved any point of each shape, in mm."""
        largest = np.zeros(len(self))
        np.maximum.at(largest, self.mended[:, 0], lengths(self.moves))
        return largest

    @property
    def summary(self) -> str:
        """A sentence on what was drawn."""
        size = f"{len(self.mesh.mean.points):,} points"
        size += f" and {len(self.mesh.tetrahedra):,} tetrahedra" if len(self.mesh.tetrahedra) else ""
        values = (f"{name} = {value if isinstance(value, str) else f'{value:g}'}" for name, value in self.given.items())
        given = f", given {listed(values, most=20)}" if self.given else ""
        limit = f"with every mode within {self.limit:g} SD{given}"
        return f"{counted(len(self), 'synthetic shape')} of {size}, {limit} (seed {self.seed})."

    def surface(self, index: int) -> Surface:
        """One shape, counted from 0. With tetrahedra, its points are all their nodes."""
        points = self.mesh.points_at(self.deviations[index])
        own = slice(*np.searchsorted(self.mended[:, 0], [index, index + 1]))
        points[self.mended[own, 1]] += self.moves[own]
        return self.mesh.mean.with_points(points)


@serial_blas
def virtual_cohort(
    model: ShapeModel,
    count: int,
    seed: int = 0,
    limit: float = DEFAULT_LIMIT,
    given: Values | None = None,
    points: int | None = None,
    tetrahedra: bool = False,
    allow_intersections: bool = False,
    progress: Progress = SILENT,
) -> VirtualCohort:
    """Draw plausible synthetic shapes that do not pass through themselves.

    Parameters
    ----------
    model : ShapeModel
    count : int
    seed : int
        The same seed gives the same shapes, and a larger ``count`` adds to them.
    limit : float
        No mode goes further from the mean, in standard deviations.
    given : mapping, optional
        Values of the model's covariates and measurements, such as ``{"sex": "F", "head_diameter": 48}``.
    points : int, optional
        On each surface, in place of the model's own. With tetrahedra, it is only a guide.
    tetrahedra : bool
        Whether to fill the shapes, all with the same connectivity. This needs the package ``pytetwild``.
    allow_intersections : bool
        Whether to leave every shape as it was drawn.
    progress : Progress

    Returns
    -------
    VirtualCohort
        For ``write_virtual_cohort``.
    """
    if not 1 <= count <= MAX_SUBJECTS:
        raise ShapeStudioError(f"a virtual cohort has 1 to {MAX_SUBJECTS:,} shapes, not {count:,}")
    if not MIN_LIMIT <= limit <= MAX_LIMIT:
        raise ShapeStudioError(f"the limit is {MIN_LIMIT:g} to {MAX_LIMIT:g} standard deviations, not {limit:g}")
    if seed < 0:
        raise ShapeStudioError(f"a seed is 0 or more, not {seed}")
    model = with_measurements(model)
    draws = Draws(model, given or {}, limit, progress.part(0.0, 0.05))
    mesh = sample_mesh(model, points, tetrahedra, progress.part(0.05, 0.3))
    mesh = mesh if allow_intersections else with_sound_mean(mesh)
    mender, stream = Mender(mesh), draws.endless(seed)
    rows, measured, mended, moves, dropped = [], [], [np.empty((0, 2), int)], [np.empty((0, 3))], 0
    for index in progress.part(0.3, 1.0).track(range(count), "Drawing shapes"):
        for misses, deviations in enumerate(stream):
            drawn = mesh.points_at(deviations)
            if (sound := drawn if allow_intersections else mender.mended(drawn)) is not None:
                break
            dropped += 1
            if misses == _MAX_PAST_MENDING:
                raise ShapeStudioError(
                    "nearly every shape passes through itself; lower the limit, or allow self-intersections "
                    "(--allow-intersections)"
                )
        assert sound is not None
        rows.append(deviations)
        measured.append(model.measure(model.shape_at(deviations).points))
        if sound is not drawn:
            moved = np.flatnonzero((sound != drawn).any(axis=1))
            mended.append(np.column_stack([np.full(len(moved), index), moved]))
            moves.append((sound - drawn)[moved])
    return VirtualCohort(
        model.structure,
        mesh,
        tuple(model.mode_names),
        np.array(rows),
        model.coefficient_mean + np.array(rows) * model.standard_deviations,
        {name: np.array([row[name] for row in measured]) for name in model.measurements.units},
        draws.given,
        float(limit),
        seed,
        np.asfortranarray(np.vstack(mended), np.int32),
        np.vstack(moves),
        (*draws.notes, *_notes(model, moves[1:], dropped, allow_intersections)),
    )


def _notes(model: ShapeModel, moves: list[Array], dropped: int, unchecked: bool) -> list[str]:
    notes = ["They were not checked for self-intersections."] if unchecked else []
    if moves:
        largest = [lengths(each).max() for each in moves]
        notes.append(
            f"{counted(len(moves), 'shape')} had to be mended in places, typically by {np.median(largest):.2g} mm "
            f"and at most by {max(largest):.2g} mm."
        )
    if dropped:
        notes.append(f"{counted(dropped, 'draw')} could not be mended, and others took their place.")
    if model.alignment == "similarity":
        notes.append("The model was aligned by similarity, so all have about the same size.")
    return notes
