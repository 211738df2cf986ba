"""Paints the cells of a scene in software, so that figures need no display and no OpenGL."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize, to_rgb
from PIL import Image

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.figures.colours import ARROW_COLOUR, MISSING_COLOUR
from shapestudio.figures.scenes.scene import VIEWS, Cell, ColourScale, Layer
from shapestudio.geometry.mesh import vertex_normals

_SUPERSAMPLING = 2
# A picture is painted in bands of about this many samples, which bounds the memory that it takes.
_BAND_SAMPLES = 1_500_000
_MAX_ARROWS = 300
# Toward the light, as seen from the camera. Most light comes from the camera itself, to keep mapped colours true.
_KEY_LIGHT = np.array([-0.35, 0.5, 0.79], np.float32)
# Halfway between that and the camera, where a surface shines (Blinn-Phong shading).
_HIGHLIGHT = np.array([-0.185, 0.264, 0.946], np.float32)
# The strengths of the ambient light, the camera's light, the key light and the shine, and the shine's exponent.
_AMBIENT, _HEADLIGHT, _KEY, _GLOSS, _SHININESS = 0.3, 0.3, 0.42, 0.1, 36
# The spheres of a point set have at most this share of its reach, and are smooth only while they are few.
_MAX_SPHERE_RADIUS, _MAX_SMOOTH_SPHERES = 0.035, 500
# Many spheres have this share of the reach, over the root of their number.
_PACKING = 0.6
# As shares of a cell's reach: the radius of a link, and of a marker on a surface.
_LINK_RADIUS, _MARKER_RADIUS = 0.006, 0.022


class ViewWindow(NamedTuple):
    """A picture's size in pixels, and how many of them make a millimetre."""

    width: int
    height: int
    pixels_per_mm: float


def camera_axes(view: str | Array) -> Array:
    """(3, 3) rows: the picture's right, its up, and the way out of it. ``view`` is these, or one of ``VIEWS``."""
    if not isinstance(view, str):
        return view
    toward, up = np.array(VIEWS[view], float)
    return np.stack([np.cross(up, toward), up, toward])


def solid_layers(cell: Cell) -> Iterator[Layer]:
    """The cell's layers, with point sets, links and arrows made of triangles."""
    reach, only_points = cell.reach(), not any(len(layer.surface.faces) for layer in cell.layers)
    most_points = max(len(layer.surface.points) for layer in cell.layers)
    for layer in cell.layers:
        if len(layer.surface.faces):
            yield layer
        elif layer.dots:
            radius = min(
                _MAX_SPHERE_RADIUS if only_points else _MARKER_RADIUS,
                _PACKING / np.sqrt(most_points if only_points else len(layer.surface.points)),
            )
            yield _as_spheres(layer, radius * (reach or 1.0))
        if layer.links is not None and len(layer.links):
            yield Layer(_as_rods(layer.surface.points[layer.links], _LINK_RADIUS * reach), layer.colour)
        if layer.arrows is not None:
            yield _as_arrows(layer.surface, layer.arrows)


def paint(cell: Cell, view: str | Array, window: ViewWindow, scale: ColourScale | None = None) -> Array:
    """(height, width, 4) bytes: a parallel projection about the cell's pivot, on a clear background."""
    axes, pivot = camera_axes(view), cell.pivot()
    layers = [
        replace(layer, surface=layer.surface.with_points((layer.surface.points - pivot) @ axes.T))
        for layer in solid_layers(cell)
    ]
    # See-through layers come last, from the back to the front.
    layers.sort(key=lambda layer: (layer.opacity < 1, layer.surface.points[:, 2].max()))
    attributes = [_attributes(layer) for layer in layers]
    rows = max(1, _BAND_SAMPLES // (_SUPERSAMPLING**2 * window.width))
    bands = (range(top, min(top + rows, window.height)) for top in range(0, window.height, rows))
    return np.concatenate([_paint_band(layers, attributes, window, band, scale) for band in bands])


def _attributes(layer: Layer) -> Array:
    """Each point's normal, and then its value or colour."""
    normals = vertex_normals(layer.surface.points, layer.surface.faces)
    return normals if layer.values is None else np.hstack([normals, layer.values.reshape(len(normals), -1)])


def _paint_band(
    layers: list[Layer], attributes: list[Array], window: ViewWindow, rows: range, scale: ColourScale | None
) -> Array:
    width, height, zoom = (
        window.width * _SUPERSAMPLING,
        len(rows) * _SUPERSAMPLING,
        window.pixels_per_mm * _SUPERSAMPLING,
    )
    centre = (width / 2 - 0.5, (window.height / 2 - rows.start) * _SUPERSAMPLING - 0.5, 0)
    picture, front = np.zeros((width * height, 4), np.float32), np.full(width * height, -np.inf)
    for layer, own in zip(layers, attributes, strict=True):
        on_screen = layer.surface.points * (zoom, -zoom, zoom) + centre
        pixels, depths, blended = _rasterise(on_screen, layer.surface.faces, own, width, height, front)
        colours = _lit(_colours(layer, blended[:, 3:], scale), blended[:, :3])
        picture[pixels] = layer.opacity * colours + (1 - layer.opacity) * picture[pixels]
        if layer.opacity >= 1:
            front[pixels] = depths
    image = Image.frombytes("RGBa", (width, height), (255 * picture + 0.5).astype(np.uint8).tobytes())
    return np.asarray(image.reduce(_SUPERSAMPLING).convert("RGBA"))


def _rasterise(
    points: Array, faces: Array, attributes: Array, width: int, height: int, front: Array
) -> tuple[Array, Array, Array]:
    """The pixels where the mesh is nearer than ``front``, its depth there, and its ``attributes`` interpolated."""
    corners = np.concatenate([points[faces, :2], np.ones((len(faces), 3, 1))], axis=2)
    seen = abs(np.linalg.det(corners)) > 1e-9
    faces, corners = faces[seen], corners[seen]
    # Column k of a triangle's plane, dotted with (x, y, 1), is the weight of corner k.
    planes = np.linalg.inv(corners)
    rows = corners[..., 1]
    face, y = _spans(np.maximum(rows.min(axis=1), 0), np.minimum(rows.max(axis=1), height - 1))
    slopes, offsets = planes[face, 0], planes[face, 1] * y[:, None] + planes[face, 2] + 1e-7
    crossings = -offsets / np.where(slopes == 0, 1.0, slopes)
    left = np.where(slopes > 0, crossings, 0).max(axis=1).clip(0, width)
    right = np.where(slopes < 0, crossings, width - 1).min(axis=1).clip(-1, width - 1)
    span, x = _spans(left, right)
    face, y = face[span], y[span]
    pixels = y * width + x
    tilt = np.matvec(planes, points[faces, 2]).T
    depths = tilt[0][face] * x + tilt[1][face] * y + tilt[2][face]
    nearest = front.copy()
    np.maximum.at(nearest, pixels, depths)
    shown = np.flatnonzero(depths == nearest[pixels])
    along_x, along_y, base = (planes @ attributes[faces]).astype(np.float32).transpose(1, 0, 2)[:, face[shown]]
    blended = along_x * x[shown, None].astype(np.float32) + along_y * y[shown, None].astype(np.float32) + base
    return pixels[shown], depths[shown], blended


def _spans(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Every whole number in each closed interval, with the index of its interval."""
    first = np.ceil(starts).astype(np.intp)
    counts = np.maximum(np.floor(stops).astype(np.intp) - first + 1, 0)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (first - np.cumsum(counts) + counts)[owners]


def _colours(layer: Layer, tints: Array, scale: ColourScale | None) -> Array:
    if tints.shape[1] == 3:
        return tints / 255
    if tints.shape[1] == 1 and scale:
        return colormaps[scale.colour_map].with_extremes(bad=MISSING_COLOUR)(
            Normalize(scale.low, scale.high)(tints[:, 0])
        )[:, :3]
    return np.array(to_rgb(layer.colour), np.float32)


def _lit(colours: Array, normals: Array) -> Array:
    """(P, 4), opaque. Both sides of a surface are lit alike."""
    normals = normals / np.copysign(np.maximum(lengths(normals), 1e-20), normals[:, 2])[:, None]
    diffuse = _AMBIENT + _HEADLIGHT * np.sqrt(normals[:, 2]) + _KEY * np.maximum(normals @ _KEY_LIGHT, 0)
    gloss = _GLOSS * np.maximum(normals @ _HIGHLIGHT, 0.5) ** _SHININESS
    lit = np.ones((len(normals), 4), np.float32)
    lit[:, :3] = np.clip(colours * diffuse[:, None] + gloss[:, None], 0, 1)
    return lit


def _as_spheres(layer: Layer, radius: float) -> Layer:
    import pyvista as pv

    points = layer.surface.points
    ball = pv.Icosphere(nsub=2 if len(points) < _MAX_SMOOTH_SPHERES else 1)
    values = None if layer.values is None else layer.values.repeat(ball.n_points, axis=0)
    spheres = _copies(points[:, None] + radius * np.asarray(ball.points), ball.regular_faces)
    return replace(layer, surface=spheres, values=values)


def _as_rods(ends: Array, radius: float) -> Surface:
    """``ends`` (L, 2, 3) joined by cylinders."""
    import pyvista as pv

    rod = pv.Cylinder(center=(0.5, 0, 0), radius=1, height=1, resolution=8, capping=False).triangulate()
    return _along(rod, ends[:, 0], ends[:, 1] - ends[:, 0], radius)


def _as_arrows(surface: Surface, vectors: Array) -> Layer:
    import pyvista as pv

    arrow = pv.Arrow(shaft_radius=0.035, shaft_resolution=6, tip_resolution=8).triangulate()
    chosen = np.random.default_rng(0).permutation(len(vectors))[:_MAX_ARROWS]
    normals, vectors = vertex_normals(surface.points, surface.faces)[chosen], vectors[chosen]
    # An arrow that points inward ends on the surface; starting there would hide it.
    tails = surface.points[chosen] - vectors * (np.vecdot(normals, vectors) < 0)[:, None]
    return Layer(_along(arrow, tails, vectors, lengths(vectors)[:, None, None]), ARROW_COLOUR)


def _along(glyph: Any, starts: Array, vectors: Array, thickness: float | Array) -> Surface:
    """Copies of a mesh that runs from x = 0 to 1, each laid along one of the vectors."""
    across = np.linalg.svd(vectors[:, None])[2][:, 1:] * thickness
    frames = np.concatenate([vectors[:, None], across], axis=1)
    return _copies(starts[:, None] + np.asarray(glyph.points) @ frames, glyph.regular_faces)


def _copies(points: Array, faces: Array) -> Surface:
    """``points`` (C, P, 3) as one mesh."""
    starts = np.arange(len(points))[:, None, None] * points.shape[1]
    return Surface(points.reshape(-1, 3), (faces + starts).reshape(-1, 3))
