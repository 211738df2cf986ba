"""A model's mean and modes on the mesh that its samples are to have."""

from dataclasses import dataclass, field

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.limits import MAX_TEMPLATE_POINTS, room_for
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import SurfaceLocator
from shapestudio.geometry.remesh import remesh
from shapestudio.geometry.solids.tetrahedra import boundary, carried_inward, fill
from shapestudio.geometry.topology import area
from shapestudio.models.shape_model import ShapeModel

MIN_POINTS, MAX_POINTS = 50, MAX_TEMPLATE_POINTS
MAX_SOLID_POINTS = 20_000  # on the surface; that is about a million tetrahedra


@dataclass(frozen=True, eq=False)
class SampleMesh:
    """P points, or nodes, that move with K modes.

    Attributes
    ----------
    mean : Surface
        With tetrahedra, all the nodes and the outer triangles.
    modes : array (K, P, 3)
        In mm per standard deviation.
    stops : tuple of int
        Where each structure's points end.
    tetrahedra : int array (T, 4)
    """

    mean: Surface
    modes: Array
    stops: tuple[int, ...]
    tetrahedra: Array = field(default_factory=lambda: np.empty((0, 4), np.int32))

    def points_at(self, deviations: Array) -> Array:
        """(P, 3) for ``deviations`` (K,)."""
        return self.mean.points + np.tensordot(deviations, self.modes, 1)


def sample_mesh(model: ShapeModel, points: int | None, tetrahedra: bool, progress: Progress) -> SampleMesh:
    """The model's own mesh; or one of so many ``points``, which lie on it; or ``tetrahedra`` that fill it."""
    modes = model.basis * model.standard_deviations[:, None, None]
    stops = [part.stop for part in model.parts] or [len(model.mean.points)]
    if not tetrahedra and points in (None, stops[-1]):
        return SampleMesh(model.mean, modes, tuple(map(int, stops)))
    if not len(model.mean.faces):
        raise ShapeStudioError("a model of landmarks has no surface to mesh")
    most = MAX_SOLID_POINTS if tetrahedra else MAX_POINTS
    if not MIN_POINTS * len(stops) <= (points := points or min(stops[-1], most)) <= most:
        raise ShapeStudioError(f"a sample has {MIN_POINTS * len(stops)} to {most:,} surface points, not {points:,}")
    room_for(
        len(modes) * points * 100.0 * (10 if tetrahedra else 1), f"samples of {points:,} points", "use fewer points"
    )

    means = list(model.structures_of(model.mean.points).values())
    shares = np.cumsum([0.0, *map(area, means)])
    counts = MIN_POINTS + np.diff(np.round(shares / shares[-1] * (points - MIN_POINTS * len(means))).astype(int))
    jobs = list(zip(means, np.split(modes, stops[:-1], axis=1), counts.tolist(), strict=True))
    parts = [_meshed(*job, tetrahedra, part) for job, part in progress.split(jobs)]
    starts = np.cumsum([0, *(len(part.mean.points) for part in parts)])
    return SampleMesh(
        Surface(
            np.vstack([part.mean.points for part in parts]),
            np.vstack([part.mean.faces + start for part, start in zip(parts, starts, strict=False)]),
        ),
        np.concatenate([part.modes for part in parts], axis=1),
        tuple(starts[1:].tolist()),
        np.vstack([part.tetrahedra + start for part, start in zip(parts, starts, strict=False)]),
    )


def _meshed(mean: Surface, modes: Array, count: int, solid: bool, progress: Progress) -> SampleMesh:
    progress.update(0.0, "Meshing the mean")
    if not solid:
        meshed = remesh(mean, count, progress)
        return SampleMesh(meshed, _modes_at(meshed.points, mean, modes), (count,))
    nodes, tetrahedra = fill(mean, count)
    progress.update(0.9)
    faces = boundary(tetrahedra)
    outer = np.unique(faces)
    known = _modes_at(nodes[outer], mean, modes).transpose(1, 0, 2).reshape(len(outer), -1)
    carried = carried_inward(nodes, tetrahedra, outer, known).reshape(len(nodes), -1, 3).transpose(1, 0, 2)
    return SampleMesh(Surface(nodes, faces), np.ascontiguousarray(carried), (len(nodes),), tetrahedra)


def _modes_at(points: Array, mean: Surface, modes: Array) -> Array:
    """(K, P, 3) interpolated at the places on the mean that are closest to ``points`` (P, 3)."""
    feet = SurfaceLocator(mean).closest(points)
    corners = mean.faces[feet.faces]
    return np.sum([feet.weights[:, [k]] * modes.take(corners[:, k], axis=1) for k in range(3)], axis=0)
