"""Points spread over a surface. The same mesh gives the same places in any pose and unit."""

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.mesh import face_normals
from shapestudio.geometry.vectors import unit


def surface_samples(surface: Surface, count: int) -> tuple[Array, Array]:
    """``count`` points in random order, each standing for the same area, and their triangles' unit normals."""
    normals = face_normals(surface.points, surface.faces)
    random = np.random.default_rng(0)
    faces = stratified_choice(lengths(normals), count, random)
    weights = random.dirichlet(np.ones(3), count)
    return np.einsum("kc,kci->ki", weights, surface.points[surface.faces[faces]]), unit(normals[faces])


def stratified_choice(sizes: Array, count: int, random: np.random.Generator) -> Array:
    """``count`` indices in random order, each as often as its share of ``sizes`` asks, give or take one."""
    totals = np.cumsum(sizes)
    return random.permutation(np.searchsorted(totals, (np.arange(count) + random.random(count)) / count * totals[-1]))


def spread_order(points: Array, count: int) -> Array:
    """Indices of up to ``count`` points, each the farthest from those before it, so that every prefix is even."""
    centred = points - points.mean(axis=0)
    squares = (centred**2).sum(axis=1)
    lifted = np.vstack([-2 * centred.T, squares, np.ones(len(points))])
    probes = np.column_stack([centred, np.ones(len(points)), squares])
    order = np.zeros(min(count, len(points)), np.intp)
    gaps = np.full(len(points), np.inf)
    for step in range(1, len(order)):
        np.minimum(gaps, probes[order[step - 1]] @ lifted, out=gaps)
        order[step] = gaps.argmax()
    return order
