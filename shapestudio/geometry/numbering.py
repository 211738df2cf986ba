"""Whether meshes are in correspondence, decided by their faces."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import NotCorrespondedError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import listed


def points_numbered_like(surface: Surface, reference: Surface) -> Array | None:
    """The surface's points in the reference's order, or None if the two are not the same mesh.

    Either the numbers agree and the triangles may come in any order, or the triangles come in the same order and
    the numbers may differ, as they do after a trip through STL.
    """
    if len(surface.faces) != len(reference.faces):
        return None
    same_count = len(surface.points) == len(reference.points)
    if same_count and np.array_equal(surface.faces, reference.faces):
        return surface.points
    if same_count and np.array_equal(_triangle_set(surface.faces), _triangle_set(reference.faces)):
        return surface.points
    order = np.full(len(reference.points), -1)
    order[reference.faces] = surface.faces
    if order.min() >= 0 and np.array_equal(order[reference.faces], surface.faces):
        return surface.points[order]
    return None


def cohort_from(surfaces: Mapping[str, Surface], structure: str = "shape") -> Cohort:
    """Stack the subjects' surfaces. Raises ``NotCorrespondedError``, naming those that differ from most."""
    reference = _commonest(list(surfaces.values()))
    numbered = {name: points_numbered_like(surface, reference) for name, surface in surfaces.items()}
    odd = [name for name, points in numbered.items() if points is None]
    if odd:
        usual = next(name for name, surface in surfaces.items() if surface is reference)
        raise NotCorrespondedError(
            f"the shapes of {structure} are not in correspondence: the points or faces of {listed(odd)} "
            f"differ from those of {usual}"
        )
    stacked = np.array([points for points in numbered.values() if points is not None])
    return Cohort(tuple(surfaces), stacked, reference.faces, structure)


def _commonest(surfaces: list[Surface]) -> Surface:
    keys = [(len(surface.points), hash(surface.faces.tobytes())) for surface in surfaces]
    return surfaces[keys.index(Counter(keys).most_common(1)[0][0])]


def _triangle_set(faces: Array) -> Array:
    corners = np.sort(faces, axis=1)
    return corners[np.lexsort(corners.T)]
