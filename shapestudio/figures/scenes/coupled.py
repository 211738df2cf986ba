"""Several structures of one subject, and predictions of them side by side."""

from collections.abc import Mapping

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Surface
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene

Structures = Mapping[str, Surface]
_ENCLOSING_OPACITY = 0.42
# An inner structure may stick out of the outer one's box by this share of its size.
_BOX_SLACK = 0.1
# The colour scale ends at this quantile, so that a few points do not leave all others dark.
_SCALE_QUANTILE = 0.97


def structure_layers(
    surfaces: Structures, colours: Mapping[str, str], values: Mapping[str, Array] = {}
) -> tuple[Layer, ...]:
    """A structure whose box holds another's is see-through, or the inner one would not show."""
    boxes = {name: (each.points.min(axis=0), each.points.max(axis=0)) for name, each in surfaces.items()}

    def encloses(outer: str) -> bool:
        low, high = boxes[outer]
        slack = _BOX_SLACK * (high - low)
        return any(
            name != outer
            and (low - slack <= a).all()
            and (b <= high + slack).all()
            and 0 < np.prod(b - a) < np.prod(high - low)
            for name, (a, b) in boxes.items()
        )

    return tuple(
        Layer(surface, colours[name], _ENCLOSING_OPACITY if encloses(name) else 1.0, values.get(name))
        for name, surface in surfaces.items()
    )


def side_by_side(
    versions: Mapping[str, tuple[Structures, Mapping[str, Array]]],
    colours: Mapping[str, str],
    scale_title: str,
    caption: str,
    framing: object,
) -> Scene:
    """Versions of one subject by their labels, each with any values that colour its structures."""
    layers = {label: structure_layers(surfaces, colours, values) for label, (surfaces, values) in versions.items()}
    centre = Cell(max(layers.values(), key=len)).pivot()
    shown = [each for _, values in versions.values() for each in values.values()]
    top = round_up(float(np.quantile(np.concatenate(shown), _SCALE_QUANTILE))) if shown else 0.0
    scale = ColourScale(scale_title, 0.0, top) if shown else None
    return Scene(tuple(Cell(each, label, centre) for label, each in layers.items()), scale, caption, framing)
