"""Measurements drawn on a shape, and maps of values on the surface."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np
from matplotlib.colors import to_rgba_array

from shapestudio.analysis.measurement.surface_values import SurfaceValues
from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.figures.colours import SERIES, structure_colour
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene
from shapestudio.geometry.measurement.definitions import Measurement
from shapestudio.geometry.measurement.features import Feature, Line, Plane, Point, Value
from shapestudio.geometry.measurement.kinds import sphere_outline
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.vectors import unit

# The first is just solid enough for a click to hit it, and both let the lines inside show.
_FRONT_OPACITY, _BACKGROUND_OPACITY = 0.55, 0.2
_LANDMARK_COLOUR, _CONSTRUCTION_COLOUR = "#c2185b", "#4a5563"
_REGION_COLOURS = ("#7fc8f8", "#9be3a5", "#f7a8c4", "#ffe066", "#c3a6f5")
# Of a dense point set, only the points that a definition uses are named.
_MAX_NAMED = 60
# A colour scale spans these quantiles, so that a few points do not wash out all others.
_SCALE_QUANTILES = (0.02, 0.98)
# This many subjects settle a group's mean shape, which only the drawing needs.
_AVERAGED = 100


def definition_colours(protocol: MeasurementProtocol) -> dict[str, str]:
    """By name, the colour in which each region and definition is drawn."""
    regions = [name for own in protocol.regions.values() for name in own]
    colours = {name: _REGION_COLOURS[index % len(_REGION_COLOURS)] for index, name in enumerate(regions)}
    colours |= dict.fromkeys((each.name for each in protocol.definitions), _CONSTRUCTION_COLOUR)
    return colours | {name: SERIES[index % len(SERIES)] for index, name in enumerate(protocol.units)}


def measurement_scene(
    protocol: MeasurementProtocol,
    points: Mapping[str, Array] | None = None,
    features: Mapping[Measurement, Feature] | None = None,
    colour: Callable[[str], str] | None = None,
    front: Collection[str] | None = None,
    placed: Mapping[str, Array] = {},
) -> Scene:
    """A see-through shape with its landmarks, regions and measurements.

    Parameters
    ----------
    protocol : MeasurementProtocol
    points : mapping of str to array (M, 3), optional
        One subject's structures. By default, the means.
    features : mapping, optional
        Those of ``protocol.features(points)`` to draw. By default, all.
    colour : callable (structure) -> str, optional
    front : collection of str, optional
        The structures that stand out, and can be clicked. By default, all.
    placed : mapping of str to array (3,), optional
        Landmarks whose places on this subject are known.

    Returns
    -------
    Scene
    """
    points = points or {name: mean.points for name, mean in protocol.means.items()}
    features = protocol.features(points, placed) if features is None else features
    colours, layers = definition_colours(protocol), []
    for index, (name, mean) in enumerate(protocol.means.items()):
        if name in points:
            own, in_front = colour(name) if colour else structure_colour(name, index), front is None or name in front
            opacity = 1.0 if not len(mean.faces) else _FRONT_OPACITY if in_front else _BACKGROUND_OPACITY
            painted = _painted(protocol, name, own, colours) if in_front else None
            layers.append(Layer(mean.with_points(points[name]), own, opacity, painted))
    shapes = Cell(tuple(layers))
    drawn = {each.name: list(_feature_layers(found, colours[each.name])) for each, found in features.items()}
    layers += [*_landmark_layers(protocol, points, placed), *(layer for own in drawn.values() for layer in own)]
    named = [
        *(name for structure in points for name in protocol.regions.get(structure, ())),
        *(name for name in protocol.units if drawn.get(name)),
    ]
    return Scene((Cell(tuple(layers), centre=shapes.pivot()),), legend=tuple((name, colours[name]) for name in named))


def _painted(protocol: MeasurementProtocol, structure: str, ground: str, colours: Mapping[str, str]) -> Array | None:
    """(M, 3) bytes that show a structure's regions; None if it has none."""
    if not (names := list(protocol.regions.get(structure, ()))):
        return None
    which = np.zeros(len(protocol.means[structure].points), int)
    for number, name in enumerate(names, 1):
        which[protocol.inside(name, structure)] = number
    return (255 * to_rgba_array([ground, *(colours[name] for name in names)])[:, :3]).astype(np.uint8)[which]


def _landmark_layers(
    protocol: MeasurementProtocol, points: Mapping[str, Array], placed: Mapping[str, Array]
) -> Iterator[Layer]:
    used = {name for each in protocol.definitions for name in each.of}
    for structure, anchors in protocol.landmarks.items():
        rows = [row for row, name in enumerate(anchors.names) if name in used or len(anchors.names) <= _MAX_NAMED]
        if rows and structure in points:
            names = tuple(anchors.names[row] for row in rows)
            places = [placed.get(*each) for each in zip(names, anchors.at(points[structure])[rows], strict=True)]
            yield Layer(Surface(np.array(places)), _LANDMARK_COLOUR, names=names)


def _feature_layers(feature: Feature, colour: str) -> Iterator[Layer]:
    segments = np.empty((0, 2, 3))
    if isinstance(feature, Value):
        segments = feature.segments
    elif isinstance(feature, Line):
        segments = feature.position + feature.reach * np.array([[-feature.direction, feature.direction]])
    elif isinstance(feature, Plane):
        across = unit(np.cross(feature.direction, np.eye(3)[np.abs(feature.direction).argmin()]))
        up = np.cross(feature.direction, across)
        corners = feature.position + feature.reach * np.array([across, up, -across, -up])
        segments = np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
    elif isinstance(feature, Point):
        yield Layer(Surface(feature.position[None]), colour)
        segments = sphere_outline(feature) if feature.radius else segments
    if len(segments) and np.isfinite(segments).all():
        ends = segments.reshape(-1, 3)
        yield Layer(Surface(ends), colour, links=np.arange(len(ends)).reshape(-1, 2), dots=False)


def values_scene(
    found: SurfaceValues, cohort: Cohort, groups: Mapping[str, Sequence[str]] | None = None, spread: bool = False
) -> Scene:
    """A map of values on the surface, for everyone or for each of some groups, on one colour scale.

    Parameters
    ----------
    found : SurfaceValues
    cohort : Cohort
        That of the values. Each map lies on its own subjects' mean shape.
    groups : mapping of str to sequence of str, optional
        The subjects under each label. A group of one shows that subject.
    spread : bool
        Whether to show the standard deviation at each point, and not the mean.

    Returns
    -------
    Scene
    """
    parts = {label: found.select(subjects) for label, subjects in (groups or {"": found.subjects}).items()}
    cells, centre = [], Cell((Layer(found.mean_shape),)).pivot()
    for label, part in parts.items():
        if part.subjects:
            shapes = (cohort.surface(name).points for name in part.subjects[:: 1 + len(part.subjects) // _AVERAGED])
            mean = np.mean([best_pose(each, found.mean_shape.points).apply(each) for each in shapes], axis=0)
            layer = Layer(found.mean_shape.with_points(mean), values=part.deviation if spread else part.mean)
            count = f" (n = {len(part.subjects)})" if label and len(part.subjects) > 1 else ""
            cells.append(Cell((layer,), label + count, centre))
    if not cells:
        return Scene(caption=f"None of these subjects has {found.name}.")
    heading = f"SD of {found.heading}" if spread else found.heading[0].upper() + found.heading[1:]
    scale = _scale(heading, np.concatenate([cell.layers[0].values for cell in cells]))
    return Scene(tuple(cells), scale, framing=(found.mean_shape, len(cells)), anatomical=cohort.oriented)


def _scale(title: str, values: Array) -> ColourScale:
    """Symmetric about zero if the values have both signs."""
    low, high = map(float, np.quantile(values, _SCALE_QUANTILES))
    if low < 0 < high:
        return ColourScale(title, -round_up(max(-low, high)), round_up(max(-low, high)), "coolwarm")
    step = round_up((high - low) / 10, (1, 2, 5))
    return ColourScale(title, step * np.floor(low / step), step * (np.floor(high / step) + 1))
