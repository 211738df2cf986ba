"""Which place on the other side is the mirror partner of each point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shapestudio.analysis.morphometrics.midplane import LEFT_RIGHT, NORMAL_WEIGHT, Plane, midplanes, plane_between
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.subject import identify
from shapestudio.core.words import counted, listed
from shapestudio.geometry.closest import closest_weights, point_tree
from shapestudio.geometry.mesh import face_normals, vertex_normals
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.topology import edges, volume
from shapestudio.geometry.vectors import dots, radius_of, unit

# In radii: a mean shape that is farther than this from its mirror image has no two sides.
_MAX_SURFACE_ERROR, _MAX_LANDMARK_ERROR = 0.07, 0.15
# In radii: a landmark whose partner's mirror image is this far away is not its partner.
_MAX_PARTNER_GAP = 0.5
_MAX_LANDMARKS_TO_PAIR = 3000
_CANDIDATE_FACES = 12
# In edges: two numberings that put a point this close along the surface mean the same place.
_SAME_PLACE = 0.5


class NoTwoSidesError(ShapeStudioError):
    """A shape that is too unlike its mirror image to have a left and a right half."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """The partner of each of M points, among the K points of the other side.

    Attributes
    ----------
    weights : sparse array (M, K)
        Each partner as a blend of points.
    description : str
        A sentence on how the partners were found.
    partners : array (M,) or None
        Where every partner is one of the points, its index.
    sagittas : array (M,) or None
        Otherwise: how far the curved surface lies outside the flat triangle at each partner, in mm.
    """

    weights: sparse.csr_array
    description: str
    partners: Array | None = None
    sagittas: Array | None = None

    @classmethod
    def of_points(cls, partners: Array, description: str) -> "Pairing":
        """Where ``partners`` (M,) index the other side's points."""
        return cls(sparse.eye_array(len(partners), format="csr")[partners], description, partners)

    def apply(self, values: Array) -> Array:
        """``values`` (N, K, ...) at the partners: (N, M, ...)."""
        return values[:, self.partners] if self.partners is not None else np.array([self.weights @ v for v in values])


def outward_normals(surface: Surface) -> Array:
    """(M, 3), also for a mesh that was mirrored and so is inside out."""
    return vertex_normals(surface.points, surface.faces) * (-1 if volume(surface) < 0 else 1)


def pair_landmarks(
    mean: Surface, labels: Sequence[str], pairs: Sequence[tuple[int, int]], across: tuple[float, ...], name: str
) -> Pairing:
    """Pair the landmarks of one object: as ``pairs`` say, or else their ``labels``, or else their places.

    A landmark that is in no pair lies on the midline, and is its own partner.
    """
    partners, how = np.arange(len(labels)), "as given"
    if not pairs and not across and (pairs := _pairs_by_name(labels)):
        how = "by their names"
    for first, second in pairs:
        if first != second and (partners[first] != second) and (partners[[first, second]] != [first, second]).any():
            raise ShapeStudioError(f"the pair {labels[first]}, {labels[second]} has a point that is in another pair")
        partners[[first, second]] = second, first
    doubt = ""
    if not pairs:
        planes = midplanes(mean, across) if len(labels) <= _MAX_LANDMARKS_TO_PAIR else []
        partners, how, doubt = _assigned(mean, planes, name), "by their mirror positions", _other_planes(planes)
    count = int(np.sum(partners > np.arange(len(labels))))
    if not count:
        raise ShapeStudioError(f"no two points of {name} are paired")
    gaps = lengths(plane_between(mean.points, mean.points[partners]).reflect(mean.points) - mean.points[partners])
    if len(lost := np.flatnonzero(gaps > _MAX_PARTNER_GAP * radius_of(mean.points)).tolist()):
        raise ShapeStudioError(
            f"with the points of {name} paired {how}, {listed(labels[row] for row in lost)} would be far from the "
            "mirror image; every point needs its partner on the other side, or must lie on the midline"
        )
    midline = len(labels) - 2 * count
    return Pairing.of_points(
        partners, f"The points are paired {how}: {counted(count, 'pair')}, and {midline} on the midline.{doubt}"
    )


def pair_surface(mean: Surface, across: tuple[float, ...], name: str) -> Pairing:
    """Pair the two halves of one surface, through the mirror image of the cohort's ``mean``."""
    planes = midplanes(mean, across)
    if not planes or (planes[0].error > _MAX_SURFACE_ERROR and not across):
        raise _no_two_sides(name, "give the direction from left to right with --across")
    plane, normals = planes[0], outward_normals(mean)
    images = plane.reflect(mean.points)
    found = f"The midplane is the mean shape's plane of symmetry, across {_direction(plane)}.{_other_planes(planes)}"
    pairing = _located(images, plane.reflect_vectors(normals), mean, found)
    places = pairing.weights @ mean.points
    partners = _mesh_symmetry(mean, places)
    if partners is not None and _are_same_places(mean, mean.points[partners] - places, normals[partners]):
        return Pairing.of_points(partners, f"{found} The mesh is symmetric, so its points are paired one to one.")
    return pairing


def pair_surfaces(left: Surface, right: Surface, progress: Progress) -> Pairing:
    """Pair the mean of the ``left`` shapes with that of the ``right`` ones, which has been mirrored."""
    from shapestudio.correspondence.single import register

    if len(left.points) == len(right.points) and np.array_equal(np.sort(left.faces), np.sort(right.faces)):
        moved = best_pose(right.points, left.points, "similarity").apply(right.points)
        if _are_same_places(left, (moved - left.points) / 2, outward_normals(left)):
            return Pairing.of_points(np.arange(len(moved)), "The two sides share one correspondence.")
    left, right = (each if volume(each) >= 0 else Surface(each.points, each.faces[:, ::-1]) for each in (left, right))
    laid = register({"side": left}, {"side": right}, progress=progress)["side"]
    found = "The points are paired by registering the left mean shape to the mirrored right one."
    return _located(laid.points, outward_normals(laid), right, found)


def _pairs_by_name(labels: Sequence[str]) -> list[tuple[int, int]]:
    """Such as ASIS_L and ASIS_R. Empty unless every label that has a side has its partner."""
    sided = [(row, each) for row, each in enumerate(identify(labels)) if each.side]
    left, right = (
        {(each.person, each.phase): row for row, each in sided if each.side == side} for side in ("left", "right")
    )
    is_whole = left.keys() == right.keys() and 2 * len(left) == len(sided)
    return [(left[key], right[key]) for key in left] if is_whole else []


def _assigned(mean: Surface, planes: Sequence[Plane], name: str) -> Array:
    """The one-to-one pairing that brings the mirror images nearest."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    if planes:
        squares = cdist(planes[0].reflect(mean.points), mean.points, "sqeuclidean")
        rows, partners = linear_sum_assignment(squares)
        error = np.sqrt(squares[rows, partners].mean()) / radius_of(mean.points)
        if np.array_equal(partners[partners], rows) and error <= _MAX_LANDMARK_ERROR:
            return partners
    raise _no_two_sides(name, "list its left and right points in a table of pairs (--pairs)")


def _no_two_sides(name: str, advice: str) -> NoTwoSidesError:
    return NoTwoSidesError(
        f"the shape of {name} is not its own mirror image. If it is one of a left and a right object, give both: "
        "as two structures, with left and right in the names, or with a table that has the columns "
        f"individual and side. Otherwise {advice}"
    )


def _other_planes(planes: Sequence[Plane]) -> str:
    if len(planes) < 2:
        return ""
    why = "it is the scanner's left and right" if planes[0].is_along(LEFT_RIGHT) else "it fits best"
    others = listed(map(_direction, planes[1:]), most=2)
    return (
        f" The shape is also nearly symmetric across {others}; {_direction(planes[0])} is taken because {why}. "
        "--across chooses another."
    )


def _direction(plane: Plane) -> str:
    normal = plane.normal * np.sign(plane.normal[abs(plane.normal).argmax()])
    return f"({', '.join(f'{round(value, 2) + 0.0:g}' for value in normal.tolist())})"


def _located(points: Array, normals: Array, surface: Surface, description: str) -> Pairing:
    """The closest places on ``surface`` that face the way of the ``normals``."""
    corners, weight = surface.points[surface.faces], NORMAL_WEIGHT * radius_of(surface.points)
    facing = unit(face_normals(surface.points, surface.faces)) * (-1 if volume(surface) < 0 else 1)
    tree = point_tree(np.hstack([corners.mean(axis=1), weight * facing]))
    near = tree.query(np.hstack([points, weight * normals]), range(1, min(_CANDIDATE_FACES, len(corners)) + 1))[1]
    blends = np.stack([closest_weights(points, corners[faces]) for faces in near.T], axis=1)
    feet = np.einsum("mkc,mkci->mki", blends, corners[near])
    gaps = lengths(feet - points[:, None]) + weight * (dots(facing[near], normals[:, None]) < 0)
    rows, best = np.arange(len(points)), gaps.argmin(axis=1)
    blend, foot, vertices = blends[rows, best], feet[rows, best], surface.faces[near[rows, best]]
    # A flat triangle cuts through a curved surface, which would make every partner seem to lie inward. Half of the way
    # to the corners' tangent planes is right to second order.
    heights = dots(surface.points[vertices] - foot[:, None], outward_normals(surface)[vertices])
    weights = sparse.csr_array((blend.ravel(), (rows.repeat(3), vertices.ravel())), (len(rows), len(surface.points)))
    return Pairing(
        weights,
        f"{description} Differences are measured across the surface, since those along it cannot be seen.",
        sagittas=dots(blend, heights) / 2,
    )


def _are_same_places(surface: Surface, offsets: Array, normals: Array) -> bool:
    along = lengths(offsets - dots(offsets, normals)[:, None] * normals)
    spacing = np.median(lengths(np.subtract(*surface.points[edges(surface.faces).T])))
    return bool(np.median(along) <= _SAME_PLACE * spacing)


def _mesh_symmetry(mesh: Surface, places: Array) -> Array | None:
    """The renumbering that turns the triangles into their own mirror images, near ``places``; None if there is none.

    The image of one edge settles it, since each triangle's image gives those of its neighbours.
    """
    gaps, nearest = point_tree(mesh.points).query(places)
    opposite = {
        edge: corner for a, b, c in mesh.faces.tolist() for edge, corner in (((a, b), c), ((b, c), a), ((c, a), b))
    }
    images = nearest.tolist()
    by_fit = mesh.faces[np.argsort(gaps[mesh.faces].max(axis=1))].tolist()
    seed = next(((a, b) for a, b, c in by_fit if opposite.get((images[b], images[a])) == images[c]), None)
    if seed is None:
        return None
    partners, waiting, seen = {point: images[point] for point in seed}, [seed], {seed}
    while waiting:
        a, b = waiting.pop()
        c, image = opposite[a, b], opposite.get((partners[b], partners[a]))
        if image is None or partners.setdefault(c, image) != image:
            return None
        fresh = [edge for edge in ((b, a), (c, b), (a, c)) if edge in opposite and edge not in seen]
        seen.update(fresh)
        waiting += fresh
    if len(partners) < len(places):
        return None
    result = np.array([partners[point] for point in range(len(places))])
    return result if np.array_equal(result[result], np.arange(len(result))) else None
