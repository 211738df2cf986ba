"""The kinds of measurement and of construction. A new one is a function and a row of ``KINDS``.

Each function takes the features that its definition names, as they are on one subject.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.geometry.measurement.features import Feature, Line, Patch, Plane, Point, Value
from shapestudio.geometry.measurement.fits import farthest_pair, fit_sphere, fit_tube_axis, principal_axes
from shapestudio.geometry.measurement.sections import CrossSection, cross_section
from shapestudio.geometry.measurement.thickness import gaps, own_thickness, wall_thickness

# A "surface" is a region or a whole structure.
Role = Literal["point", "line", "plane", "sphere", "surface", "structure"]
Place = Point | Patch
_ARC_STEPS = 24
_DRAWN_THICKNESSES = 150


@dataclass(frozen=True)
class Kind:
    """One way to define something from what is already named.

    Attributes
    ----------
    forms : mapping
        For each list of roles that it accepts, a phrase for the result, with a ``{}`` for each name.
    compute : callable
    unit : str
        Of a measurement. A construction has none.
    roles : tuple of str
        What a construction can serve as.
    """

    forms: Mapping[tuple[Role, ...], str]
    compute: Callable[..., Feature]
    unit: str = ""
    roles: tuple[Role, ...] = ()


def _direction(vector: Array) -> Array:
    """NaN if it has no length, so that whatever is built on it is missing too."""
    length = lengths(vector)
    return vector / length if length > 1e-9 else np.full(3, np.nan)


def _path(*points: Array) -> Array:
    return np.stack([points[:-1], points[1:]], axis=1)


def _distance(start: Place, other: Place | Line | Plane) -> Value:
    offset = start.position - other.position
    if isinstance(other, Plane):
        height = offset @ other.direction
        return Value(height, _path(start.position, start.position - height * other.direction))
    foot = other.position + (offset @ other.direction * other.direction if isinstance(other, Line) else 0.0)
    return Value(float(lengths(start.position - foot)), _path(start.position, foot))


def _opening(apex: Array, first: Array, second: Array, reach: float) -> Value:
    """The angle between two unit vectors, drawn as two arms and an arc."""
    angle = np.arctan2(lengths(np.cross(first, second)), first @ second)
    across = second - (first @ second) * first
    turns = np.linspace(0, angle, _ARC_STEPS)[:, None]
    arc = apex + reach / 2 * (np.cos(turns) * first + np.sin(turns) * across / max(lengths(across), 1e-12))
    return Value(np.degrees(angle), np.vstack([_path(*arc), _path(apex + reach * first, apex, apex + reach * second)]))


def _angle(*of: Place | Line | Plane) -> Value:
    first, second, *rest = of
    if not (isinstance(first, Line | Plane) and isinstance(second, Line | Plane)):
        start, apex, end = (each.position for each in of)
        reach = float(min(lengths(start - apex), lengths(end - apex)))
        found = _opening(apex, _direction(start - apex), _direction(end - apex), reach)
        return Value(found.number, np.vstack([_path(start, apex, end), found.segments]))
    one, other, apex, sign = first.direction, second.direction, first.position, 1.0
    if rest and isinstance(view := rest[0], Line | Plane):
        one, other = (_direction(each - (each @ view.direction) * view.direction) for each in (one, other))
        sign = np.sign(np.cross(one, other) @ view.direction) or 1.0
    elif isinstance(first, Line) and isinstance(second, Plane):
        rise = one @ other
        flat = one - rise * other
        drawn = _opening(apex, one, flat / max(lengths(flat), 1e-12), first.reach).segments
        return Value(np.degrees(np.arctan2(rise, lengths(flat))), drawn)
    elif isinstance(first, Line) and 1 - (one @ other) ** 2 > 0.01:  # drawn where the lines come closest
        apex = apex + one * ((second.position - apex) @ (one - (one @ other) * other)) / (1 - (one @ other) ** 2)
    found = _opening(apex, one, other, min(first.reach, second.reach))
    return Value(sign * found.number, found.segments)


def _sphere(patch: Patch) -> Point:
    return Point(*fit_sphere(patch.mesh.points, patch.mesh.point_areas))


def _diameter(of: Place) -> Value:
    sphere = _sphere(of) if isinstance(of, Patch) else of
    return Value(2 * sphere.radius, sphere_outline(sphere))


def sphere_outline(sphere: Point) -> Array:
    """(S, 2, 3) three great circles."""
    turns = np.linspace(0, 2 * np.pi, 2 * _ARC_STEPS + 1)
    circle = sphere.radius * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    return np.vstack([_path(*(sphere.position + np.roll(circle, axis, axis=1))) for axis in range(3)])


def _length(patch: Patch, line: Line | None = None) -> Value:
    if line is None:
        start, end = farthest_pair(patch.mesh.points)
        return Value(float(lengths(end - start)), _path(start, end))
    heights = (patch.mesh.points - line.position) @ line.direction
    ends = [heights.argmin(), heights.argmax()]
    (low, high), feet = patch.mesh.points[ends], line.position + heights[ends, None] * line.direction
    return Value(np.ptp(heights), _path(low, *feet, high))


def _section(of: Callable[[CrossSection], float]) -> Callable[[Patch, Plane], Value]:
    def measure(patch: Patch, plane: Plane) -> Value:
        section = cross_section(patch.mesh.surface, plane.position, plane.direction)
        return Value(of(section), section.segments) if section else Value(np.nan)

    return measure


def _wall_volume(inner: Patch, outer: Patch) -> Value:
    wall = outer.mesh.volume - inner.mesh.volume
    return Value(wall if wall >= 0 else np.nan)


def _thickness(patch: Patch, outer: Patch | None = None) -> Value:
    if outer is not None:
        values, ends = wall_thickness(patch.mesh, outer.mesh)
    else:
        values, normals = own_thickness(patch.whole), patch.whole.normals
        if patch.region:
            values, normals = patch.region.points_of(values[:, None])[:, 0], patch.region.points_of(normals)
        ends = patch.mesh.points - values[:, None] * normals
    segments = np.stack([patch.mesh.points, ends], axis=1)[:: 1 + len(ends) // _DRAWN_THICKNESSES]
    return Value(float(patch.mean_of(values)), segments)


def _gap(patch: Patch, other: Patch) -> Value:
    distances, places = gaps(patch.mesh, other.mesh)
    nearest = distances.argmin()
    return Value(distances[nearest], _path(patch.mesh.points[nearest], places[nearest]))


def _line(start: Place, end: Place) -> Line:
    step = end.position - start.position
    return Line(start.position + step / 2, _direction(step), float(lengths(step)))


def _axis_leaving(patch: Patch, position: Array, direction: Array, start: Place | None) -> Line:
    """It points away from ``start``; else a region's from the middle of its structure, and a structure's to its tip."""
    heights = (patch.mesh.points - position) @ direction
    if start or patch.region:
        lead = (position - (start or Patch(patch.whole, patch.whole)).position) @ direction
    else:
        lead = patch.mean_of(heights**3)
    return Line(position, direction if lead >= 0 else -direction, np.ptp(heights) * (1.0 if patch.region else 0.6))


def _tube_axis(patch: Patch, start: Place | None = None) -> Line:
    normals = patch.region.points_of(patch.whole.normals) if patch.region else patch.whole.normals
    return _axis_leaving(patch, *fit_tube_axis(patch.mesh.points, normals, patch.mesh.point_areas), start)


def _long_axis(patch: Patch, start: Place | None = None) -> Line:
    centre, axes = principal_axes(patch.mesh.points, patch.mesh.point_areas)
    return _axis_leaving(patch, centre, axes[2], start)


def _plane(first: Place, *rest: Place | Line) -> Plane:
    if not rest and isinstance(first, Patch):
        centre, axes = principal_axes(first.mesh.points, first.mesh.point_areas)
        return Plane(centre, axes[0], float(lengths(first.mesh.points - centre).max()))
    if isinstance(rest[0], Line):
        return Plane(first.position, rest[0].direction, rest[0].reach / 2)
    corners = np.array([each.position for each in (first, *rest)])
    centre = corners.mean(axis=0)
    return Plane(centre, _direction(np.cross(*(corners[1:] - corners[0]))), float(lengths(corners - centre).max()))


def _axis_forms(phrase: str) -> dict[tuple[Role, ...], str]:
    return {("surface",): phrase, ("surface", "point"): phrase + ", pointing away from {}"}


KINDS: dict[str, Kind] = {
    "distance": Kind(
        {
            ("point", "point"): "the distance between {} and {}",
            ("point", "line"): "the distance from {} to the line {}",
            ("point", "plane"): "the distance from {} to the plane {}",
        },
        _distance,
        "mm",
    ),
    "angle": Kind(
        {
            ("point", "point", "point"): "the angle at {1} between {0} and {2}",
            ("line", "line"): "the angle between the lines {} and {}",
            ("line", "plane"): "the angle between the line {} and the plane {}",
            ("plane", "plane"): "the angle between the planes {} and {}",
            ("line", "line", "line"): "the angle between the lines {} and {}, seen along {}",
            ("line", "line", "plane"): "the angle between the lines {} and {}, projected on the plane {}",
        },
        _angle,
        "°",
    ),
    "diameter": Kind(
        {("surface",): "the diameter of the least-squares sphere of {}", ("sphere",): "the diameter of the sphere {}"},
        _diameter,
        "mm",
    ),
    "length": Kind(
        {
            ("surface",): "the greatest distance between two points of {}",
            ("surface", "line"): "the extent of {} along {}",
        },
        _length,
        "mm",
    ),
    "section-area": Kind(
        {("structure", "plane"): "the area of the cross-section of {} in the plane {}"},
        _section(lambda section: section.area),
        "mm²",
    ),
    "girth": Kind(
        {("structure", "plane"): "the perimeter of the cross-section of {} in the plane {}"},
        _section(lambda section: section.girth),
        "mm",
    ),
    "area": Kind({("surface",): "the surface area of {}"}, lambda patch: Value(patch.mesh.point_areas.sum()), "mm²"),
    "volume": Kind({("structure",): "the volume of {}"}, lambda patch: Value(patch.mesh.volume), "mm³"),
    "thickness": Kind(
        {
            ("surface", "structure"): "the mean, over the area of {}, of the distance to the nearest place on {}",
            ("surface",): "the mean, over the area of {}, of the diameter of the ball between its two sides",
        },
        _thickness,
        "mm",
    ),
    "wall-volume": Kind({("structure", "structure"): "the volume between {} and {}"}, _wall_volume, "mm³"),
    "mass": Kind({("structure", "structure"): "the mass of the wall between {} and {}"}, _wall_volume, "g"),
    "gap": Kind(
        {("surface", "structure"): "the smallest distance from {} to {}, negative where they overlap"}, _gap, "mm"
    ),
    "midpoint": Kind(
        {("point", "point"): "the point halfway between {} and {}"},
        lambda first, second: Point((first.position + second.position) / 2),
        roles=("point",),
    ),
    "sphere": Kind({("surface",): "the least-squares sphere of {}"}, _sphere, roles=("sphere", "point")),
    "line": Kind({("point", "point"): "the line from {} to {}"}, _line, roles=("line",)),
    "axis": Kind(_axis_forms("the axis of the tube {}"), _tube_axis, roles=("line",)),
    "long-axis": Kind(_axis_forms("the longest principal axis of {}"), _long_axis, roles=("line",)),
    "plane": Kind(
        {
            ("point", "point", "point"): "the plane through {}, {} and {}",
            ("point", "line"): "the plane through {} at right angles to {}",
            ("surface",): "the least-squares plane of {}",
        },
        _plane,
        roles=("plane",),
    ),
}
