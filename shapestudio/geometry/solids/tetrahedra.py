"""Fill a closed surface with tetrahedra, and carry a change of the surface into them."""

import os
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import loky
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.topology import area, is_closed
from shapestudio.geometry.vectors import cross, dots

# Each side of a positive tetrahedron, wound to face outward; side k lies opposite corner k.
_SIDES = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])
# The mesher may leave the surface by this share of an edge. Less gives slivers where the surface's own triangles meet.
_ENVELOPE = 0.05
_OPTIMISING_PASSES = 12


def mesher_obstacle() -> str:
    """Why there can be no tetrahedra in this installation; empty if there can."""
    return "" if find_spec("pytetwild") else "tetrahedra need the optional mesher: pip install pytetwild"


def fill(surface: Surface, surface_points: int) -> tuple[Array, Array]:
    """Nodes (P, 3) and positive tetrahedra (T, 4), with about so many of the nodes on the surface.

    By fTetWild: Hu, Schneider, Wang, Zorin and Panozzo, "Fast tetrahedral meshing in the wild", ACM Transactions on
    Graphics, 2020.
    """
    if not (len(surface.faces) and is_closed(surface.faces)):
        raise ShapeStudioError("tetrahedra need a closed surface, and this model's is not")
    if obstacle := mesher_obstacle():
        raise ShapeStudioError(obstacle)
    edge = float(np.sqrt(area(surface) / surface_points / np.sqrt(0.75)))
    # The mesher writes a file into the working folder and holds the interpreter lock, so it gets a process of its own.
    with TemporaryDirectory() as folder, loky.ProcessPoolExecutor(1, initializer=os.chdir, initargs=(folder,)) as pool:
        nodes, tetrahedra = pool.submit(_meshed, surface, edge).result()
    if not len(tetrahedra):
        raise ShapeStudioError("the mesher found no inside to the model's mean")
    used, numbers = np.unique(tetrahedra, return_inverse=True)
    nodes, corners = nodes[used], numbers.reshape(-1, 4)
    return nodes, np.where(volumes(nodes, corners)[:, None] < 0, corners[:, [1, 0, 2, 3]], corners)


def _meshed(surface: Surface, edge: float) -> tuple[Array, Array]:
    from pytetwild import tetrahedralize

    nodes, tetrahedra = tetrahedralize(
        np.array(surface.points),
        np.array(surface.faces),
        edge_length_abs=edge,
        epsilon=_ENVELOPE * edge / float(np.linalg.norm(np.ptp(surface.points, axis=0))),
        num_threads=1,  # with more, no two runs give the same mesh
        num_opt_iter=_OPTIMISING_PASSES,
    )
    return nodes, tetrahedra


def volumes(nodes: Array, tetrahedra: Array) -> Array:
    """(T,) signed; negative for one that is inside out."""
    origin, *others = (nodes.take(tetrahedra[:, k], axis=0) for k in range(4))
    return dots(others[0] - origin, cross(others[1] - origin, others[2] - origin)) / 6


def boundary(tetrahedra: Array) -> Array:
    """(F, 3) the sides that only one tetrahedron has, facing outward."""
    sides = tetrahedra[:, _SIDES].reshape(-1, 3)
    _, first, counts = np.unique(np.sort(sides, axis=1), axis=0, return_index=True, return_counts=True)
    return sides[first[counts == 1]]


def carried_inward(nodes: Array, tetrahedra: Array, outer: Array, values: Array) -> Array:
    """(P, V) the harmonic extension of ``values`` (O, V) at the ``outer`` (O,) nodes. It keeps an affine map exact."""
    a, b, c = (nodes[tetrahedra[:, _SIDES[:, k]]] for k in range(3))
    normals = np.cross(b - a, c - a)
    local = normals @ normals.mT / volumes(nodes, tetrahedra)[:, None, None]
    places = tetrahedra.repeat(4, axis=1).ravel(), np.tile(tetrahedra, 4).ravel()
    stiffness = csr_array((local.ravel(), places), shape=(len(nodes), len(nodes)))
    inner, carried = np.setdiff1d(np.arange(len(nodes)), outer), np.zeros((len(nodes), values.shape[1]))
    carried[outer] = values
    if len(inner):
        rows = stiffness[inner]
        carried[inner] = splu(rows[:, inner].tocsc(), "MMD_AT_PLUS_A").solve(-(rows @ carried))
    return carried
