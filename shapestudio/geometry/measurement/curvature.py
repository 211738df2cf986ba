"""The curvature of a surface at its points."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from shapestudio.core.arrays import Array
from shapestudio.geometry.measurement.meshes import Mesh
from shapestudio.geometry.topology import half_edges
from shapestudio.geometry.vectors import dots, unit

# Keeps the fit solvable at a corner that has fewer than five neighbours.
_RIDGE = 1e-9


def two_rings(faces: Array, count: int) -> csr_array:
    """(M, M) which points lie within two edges of each other."""
    sides = half_edges(faces)
    ring = csr_array((np.ones(len(sides)), tuple(sides.T)), shape=(count, count))
    ring = ring + ring.T + eye_array(count)
    return csr_array(ring @ ring)


def curvatures(mesh: Mesh, neighbours: csr_array) -> tuple[Array, Array]:
    """The mean (1/mm) and the Gaussian (1/mm²) curvature (M,), both positive on a ball.

    They are those of the least-squares paraboloid through each point and its ``neighbours`` (Cazals and Pouget,
    Computer Aided Geometric Design 2005; 22: 121-146).
    """
    normals, counts, starts = mesh.normals, np.diff(neighbours.indptr), neighbours.indptr[:-1]
    across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    offsets = mesh.points[neighbours.indices] - mesh.points.repeat(counts, axis=0)
    sizes = np.sqrt(np.maximum(np.add.reduceat(dots(offsets, offsets), starts) / counts, 1e-300))
    frame = (across, np.cross(normals, across), -normals)
    x, y, depth = (dots(offsets, (axis / sizes[:, None]).repeat(counts, axis=0)) for axis in frame)
    terms = np.stack([x * x / 2, x * y, y * y / 2, x, y], axis=1)
    gram = np.add.reduceat(terms[:, :, None] * terms[:, None], starts) + _RIDGE * np.eye(5)
    xx, xy, yy, dx, dy = np.linalg.solve(gram, np.add.reduceat(terms * depth[:, None], starts)[..., None])[..., 0].T
    slope = 1 + dx**2 + dy**2
    mean = ((1 + dy**2) * xx - 2 * dx * dy * xy + (1 + dx**2) * yy) / (2 * slope**1.5)
    return mean / sizes, (xx * yy - xy**2) / (slope * sizes) ** 2
