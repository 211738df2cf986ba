"""A value at each corresponded point of every subject."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shapestudio.analysis.measurement.measuring import wall_notes
from shapestudio.analysis.statistics.response import Response
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import LeftOut
from shapestudio.core.volume import Volume
from shapestudio.core.words import counted, listed
from shapestudio.geometry.anatomy.frames import mean_shape
from shapestudio.geometry.closest import SurfaceLocator, point_tree
from shapestudio.geometry.measurement.curvature import curvatures, two_rings
from shapestudio.geometry.measurement.meshes import Mesh
from shapestudio.geometry.measurement.thickness import gaps, own_thickness, wall_thickness
from shapestudio.geometry.slicing import values_at
from shapestudio.geometry.topology import surface_radius
from shapestudio.geometry.vectors import dots

MAX_DEPTH = 100.0  # mm
# A smoothed surface may overshoot the scan's last voxel centre by this many voxels, and takes the edge's value there.
_OVERSHOOT = 1.5
# A mesh is another subject's, or in another frame, if it usually lies this share of its radius from the cohort's.
_ASTRAY = 0.1


@dataclass(frozen=True, eq=False)
class SurfaceValues:
    """One quantity on the surfaces of a cohort.

    Attributes
    ----------
    name, unit : str
    subjects : tuple of str
        The N subjects that have it.
    values : array (N, M)
    means : array (N,)
        Each subject's mean over its area.
    mean_shape : Surface
        On which maps are drawn.
    meaning : str
        The quantity in words.
    notes : tuple of str
    left_out : tuple of LeftOut
        The cohort's subjects that do not have it, each with the reason.
    """

    name: str
    unit: str
    subjects: tuple[str, ...]
    values: Array
    means: Array
    mean_shape: Surface
    meaning: str
    notes: tuple[str, ...] = ()
    left_out: tuple[LeftOut, ...] = ()

    @property
    def heading(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def summary(self) -> str:
        """A sentence on the subjects' averages."""
        unit, who = f" {self.unit}".rstrip(), counted(len(self.subjects), "subject")
        return (
            f"The {self.name} averages {self.means.mean():.4g}{unit} over {who}, "
            f"from {self.means.min():.4g} to {self.means.max():.4g}{unit}."
        )

    @cached_property
    def mean(self) -> Array:
        """(M,) over the subjects."""
        return self.values.mean(axis=0, dtype=float)

    @cached_property
    def deviation(self) -> Array:
        """(M,) the standard deviation over the subjects; zero if there is only one."""
        return self.values.std(axis=0, ddof=min(1, len(self.values) - 1), dtype=float)

    def select(self, subjects: Iterable[str]) -> "SurfaceValues":
        """Of those of these subjects that have it, such as one phase or one group."""
        wanted = set(subjects)
        rows = [row for row, subject in enumerate(self.subjects) if subject in wanted]
        chosen = tuple(self.subjects[row] for row in rows)
        return replace(self, subjects=chosen, values=self.values[rows], means=self.means[rows])

    def response(self, cohort: Cohort) -> Response:
        """For ``answer`` and ``associate``, which then test these values of ``cohort`` in place of its shape."""
        own = replace(cohort.select(self.subjects), left_out=(*cohort.left_out, *self.left_out))
        return Response(own, self.values, self.name, self.unit)


@serial_blas
def values_of(
    cohort: Cohort,
    compute: Callable[[str, Mesh], Array | str],
    name: str,
    unit: str,
    meaning: str,
    progress: Progress = SILENT,
) -> SurfaceValues:
    """Gather ``compute(subject, mesh)``, which gives a subject's values (M,) or the reason why it has none."""
    if not len(cohort.faces):
        raise ShapeStudioError(f"{cohort.structure} is a point set, and has no surface")
    shared = Mesh.of(Surface(cohort.points[0], cohort.faces))

    def one(subject: str) -> tuple[Array, float] | str:
        mesh = shared.at(cohort.surface(subject).points)
        found = compute(subject, mesh)
        if isinstance(found, str):
            return found
        if not np.isfinite(found).all():
            return f"its {name} is not a number everywhere"
        return found.astype(np.float32), float(np.average(found, weights=mesh.point_areas))

    outcomes = dict(zip(cohort.subjects, parallel_map(one, cohort.subjects, progress, f"Finding {name}"), strict=True))
    kept = {subject: each for subject, each in outcomes.items() if not isinstance(each, str)}
    left_out = tuple(LeftOut(subject, name, each) for subject, each in outcomes.items() if isinstance(each, str))
    if not kept:
        raise ShapeStudioError(f"no subject has {name}; for {left_out[0].subject}, {left_out[0].reason}")
    values, means = (np.array(each) for each in zip(*kept.values(), strict=True))
    return SurfaceValues(name, unit, tuple(kept), values, means, mean_shape(cohort), meaning, (), left_out)


def thickness_map(cohort: Cohort, outer: Cohort | None = None, progress: Progress = SILENT) -> SurfaceValues:
    """The thickness at each point, in mm.

    Parameters
    ----------
    cohort : Cohort
        The inner surface of a wall, or a thin structure.
    outer : Cohort, optional
        The wall's outer surface; the thickness is the distance to its nearest place. Without it, the thickness is the
        diameter of the ball that touches the structure's two sides from within.
    progress : Progress

    Returns
    -------
    SurfaceValues
    """
    if outer is None:
        meaning = f"the diameter of the ball between the two sides of {cohort.structure}"
        return values_of(cohort, lambda _, mesh: own_thickness(mesh), "thickness", "mm", meaning, progress)
    meaning = f"the distance from {cohort.structure} to the nearest place on {outer.structure}"
    found = values_of(cohort, _toward(cohort, outer, wall_thickness), "wall thickness", "mm", meaning, progress)
    typical = found.subjects[np.argsort(found.means)[len(found.means) // 2]]
    notes = wall_notes("the thickness", *((each.structure, each.surface(typical)) for each in (cohort, outer)))
    return replace(found, notes=tuple(notes))


def gap_map(cohort: Cohort, neighbour: Cohort, progress: Progress = SILENT) -> SurfaceValues:
    """The distance in mm from each point to a neighbouring structure; negative inside it.

    Parameters
    ----------
    cohort, neighbour : Cohort
    progress : Progress

    Returns
    -------
    SurfaceValues
    """
    meaning = f"the distance from {cohort.structure} to the nearest place on {neighbour.structure}, negative inside it"
    return values_of(cohort, _toward(cohort, neighbour, gaps), f"gap to {neighbour.structure}", "mm", meaning, progress)


def _toward(
    cohort: Cohort, other: Cohort, distances: Callable[[Mesh, Mesh], tuple[Array, Array]]
) -> Callable[[str, Mesh], Array | str]:
    if other is cohort:
        raise ShapeStudioError(f"choose another structure than {cohort.structure} itself")
    other = other.unrestricted
    shared, present = Mesh.of(Surface(other.points[0], other.faces)), set(other.subjects)

    def compute(subject: str, mesh: Mesh) -> Array | str:
        if subject not in present:
            return f"it lacks {other.structure}"
        return distances(mesh, shared.at(other.surface(subject).points))[0]

    return compute


def curvature_map(cohort: Cohort, gaussian: bool = False, progress: Progress = SILENT) -> SurfaceValues:
    """The curvature at each point, positive on a ball.

    Parameters
    ----------
    cohort : Cohort
    gaussian : bool
        Whether to give the Gaussian curvature, in 1/mm², and not the mean curvature, in 1/mm.
    progress : Progress

    Returns
    -------
    SurfaceValues
    """
    name, unit = ("Gaussian curvature", "1/mm²") if gaussian else ("mean curvature", "1/mm")
    neighbours = two_rings(cohort.faces, cohort.points.shape[1])
    meaning = f"the {name} of the least-squares paraboloid through the points within two edges"
    return values_of(cohort, lambda _, mesh: curvatures(mesh, neighbours)[gaussian], name, unit, meaning, progress)


def displacement_map(
    cohort: Cohort, start: str, end: str, outward: bool = False, progress: Progress = SILENT
) -> SurfaceValues:
    """How far each point moves between two phases, in mm. Nothing is aligned, so the phases must share a frame.

    Parameters
    ----------
    cohort : Cohort
        With each phase as a subject, such as ``PhaseCohort.stacked``.
    start, end : str
        The phases. The values belong to the subjects of ``start``.
    outward : bool
        Whether to give only the part along the surface's normal, positive outward.
    progress : Progress

    Returns
    -------
    SurfaceValues
    """
    phases = phases_of(cohort)
    spelled = {phase.casefold(): phase for phase in phases}
    start, end = (each if each in phases else spelled.get(each.casefold(), each) for each in (start, end))
    if start == end or not {start, end} <= set(phases):
        choices = f"choose two of {listed(phases, most=20)}" if len(phases) > 1 else f"{cohort.structure} has none"
        raise ShapeStudioError(f"a displacement needs two phases; {choices}")
    later = {(each.person, each.side): each.id for each in cohort.identities if each.phase == end}
    partners = {each.id: later.get((each.person, each.side)) for each in cohort.identities if each.phase == start}

    def compute(subject: str, mesh: Mesh) -> Array | str:
        if not (partner := partners[subject]):
            return f"it lacks the phase {end}"
        moves = cohort.surface(partner).points - mesh.points
        return dots(moves, mesh.normals) if outward else lengths(moves)

    name = f"{'outward ' if outward else ''}displacement from {start} to {end}"
    meaning = f"how far each point of {cohort.structure} moves{' outward' if outward else ''} from {start} to {end}"
    return values_of(cohort.select(partners), compute, name, "mm", meaning, progress)


def phases_of(cohort: Cohort) -> list[str]:
    """Those of its subjects, in order."""
    return list(dict.fromkeys(each.phase for each in cohort.identities if each.phase))


def grey_values(mesh: Mesh, image: Volume, depth: float, adjustment: Array) -> Array | str:
    """The image's mean (M,) from each point to ``depth`` mm beneath it; or the reason why there is none.

    ``adjustment`` (4, 4) leads from the image's coordinates to the mesh's.
    """
    placed = Volume(image.values, adjustment @ image.matrix)
    count = int(np.ceil(2 * abs(depth) / placed.spacing.min())) or 1
    depths = depth * (np.arange(count) + 0.5) / count
    indices = placed.to_index(mesh.points - depths[:, None, None] * mesh.normals)
    inside = indices.clip(0, np.subtract(image.values.shape, 1))
    if (beyond := (np.abs(indices - inside) > _OVERSHOOT).any(axis=(0, 2))).any():
        return "it lies outside its image" if beyond.all() else "part of it lies outside its image"
    return values_at(placed, placed.to_world(inside)).mean(axis=0)


def carried_values(mesh: Mesh, original: Surface, values: Array) -> Array | str:
    """An ``original`` surface's ``values`` (K,) at the places nearest to the mesh's points; or why there are none.

    Whole numbers are labels, and are not blended.
    """
    if original.points.shape == mesh.points.shape and np.allclose(original.points, mesh.points):
        return values.astype(float)
    if len(original.faces):
        found = SurfaceLocator(original).closest(mesh.points)
        distances, corners, weights = found.distances, original.faces[found.faces], found.weights
    else:
        distances, nearest = point_tree(original.points).query(mesh.points)
        corners, weights = nearest[:, None], np.ones((len(nearest), 1))
    if np.median(distances) > _ASTRAY * surface_radius(mesh.surface):
        return "its original mesh lies elsewhere"
    if values.dtype.kind in "iub":
        return values[corners[np.arange(len(corners)), weights.argmax(axis=1)]].astype(float)
    return (weights * values[corners]).sum(axis=1)
