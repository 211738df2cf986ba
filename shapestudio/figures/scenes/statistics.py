"""Where shape differs, drawn on the mean shape; and the morph from one end to the other."""

from typing import Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE
from shapestudio.analysis.statistics.association import Association
from shapestudio.core.arrays import Array
from shapestudio.figures.colours import structure_colour
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene

MapKind = Literal["effect", "significant effect", "significance"]

_NOT_SIGNIFICANT = (205, 208, 213)


def map_scene(found: Association, kind: MapKind = "significant effect", contrast: int = 0) -> Scene:
    """A cell for each structure, since one may lie inside another. Points that are not significant are grey.

    With more than two groups, significance is that of any difference among them, not of the one contrast.
    """
    if kind == "significance":
        values = -np.log10(found.points.p_corrected)
        lowest, highest = -np.log10(SIGNIFICANCE), np.log10(found.question.permutations + 1)
        scale = ColourScale("−log10 of the corrected p-value", float(lowest), float(highest))
    else:
        values, scale = found.contrasts[contrast].outward, effect_scale(found)
    shown = values if kind == "effect" else _greyed(values, found.significant, scale)
    cells = tuple(
        Cell((Layer(part.of(found.mean.points), values=shown[part.span]),), part.structure * (len(found.parts) > 1))
        for part in found.parts
    )
    caption = str(found.question) if kind == "significance" else found.contrasts[contrast].label
    if kind != "effect":
        caption += f"; grey where {'no groups differ' if len(found.groups) > 2 else 'not significant'}"
    return Scene(cells, scale, caption, ("map", found.structure))


def morph_scene(found: Association, position: float, contrast: int = 0) -> Scene:
    """The shape at a slider's ``position`` from 0 to 1. The framing holds still as it moves."""
    ends = [_morph_cell(found, end, contrast) for end in (0.0, 1.0)]
    cell = _morph_cell(found, position, contrast)
    framing = ("morph", found.structure, found.question)
    return Scene((cell,), None, found.contrasts[contrast].label, framing, max(end.reach() for end in ends))


def ends_scene(found: Association) -> Scene:
    """The adjusted shape of each group, or those at the lowest, the middle and the highest value."""
    places = [(0.0, 0), *((1.0, index) for index in range(len(found.contrasts)))]
    cells = tuple(_morph_cell(found, *place) for place in (places if found.groups else [(0.0, 0), (0.5, 0), (1.0, 0)]))
    return Scene(cells, framing=("ends", found.structure), columns=min(len(cells), 5))


def effect_scale(found: Association) -> ColourScale:
    """One for all the contrasts, so that they can be compared."""
    top = round_up(max(float(abs(contrast.outward).max()) for contrast in found.contrasts))
    return ColourScale("Inward (−) or outward (+) difference (mm)", -top, top, "RdBu_r")


def _morph_cell(found: Association, position: float, contrast: int) -> Cell:
    points = found.morph(position, contrast).points
    layers = tuple(Layer(part.of(points), structure_colour(part.structure, n)) for n, part in enumerate(found.parts))
    return Cell(layers, found.morph_label(position, contrast), Cell((Layer(found.mean),)).pivot())


def _greyed(values: Array, kept: Array, scale: ColourScale) -> Array:
    colours = colormaps[scale.colour_map](Normalize(scale.low, scale.high)(values), bytes=True)[:, :3]
    return np.where(kept[:, None], colours, _NOT_SIGNIFICANT).astype(np.uint8)
