"""Where shape differs, drawn on the mean shape; and the morph from one end to the other."""

from dataclasses import replace
from itertools import product
from typing import Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE
from shapestudio.analysis.statistics.association import outward_directions
from shapestudio.analysis.statistics.comparisons import MAX_GROUPS
from shapestudio.analysis.statistics.model_matrix import Setting
from shapestudio.analysis.statistics.results import Association, TermTest
from shapestudio.analysis.statistics.sentences import extrapolation_note
from shapestudio.core.anatomical_frame import is_anatomical
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.figures.colours import structure_colour
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene

MapKind = Literal["effect", "significant effect", "significance"]

_NOT_SIGNIFICANT = (205, 208, 213)
_MAX_COLUMNS = 5


def map_scene(
    found: Association, kind: MapKind = "significant effect", contrast: int | None = None, term: int = 0
) -> Scene:
    """A result on the mean shape, with a cell for each structure, since one may lie inside another.

    Parameters
    ----------
    found : Association
    kind : {"significant effect", "effect", "significance"}
        A contrast's outward difference, grey where its own test is not significant; that difference everywhere; or
        the corrected p-value.
    contrast : int, optional
        An index into ``found.contrasts``. By default the term's first, or for "significance" the whole term.
    term : int
        An index into ``found.terms``.

    Returns
    -------
    Scene
    """
    if not found.has_map:
        raise ShapeStudioError(f"{found.response} is one measurement, so it has no map")
    whole = found.terms[term]
    change = found.contrasts[contrast] if contrast is not None else None
    if change is None and kind != "significance" and whole.contrasts:
        change = whole.contrasts[0]
    tests = change.points if change else whole.points
    caption = change.label if change else str(found.question) if found.question.has_one_variable else whole.name
    if tests and (kind == "significance" or not change):
        lowest, highest = -np.log10(SIGNIFICANCE), np.log10(found.question.permutations + 1)
        scale = ColourScale("−log10 of the corrected p-value", float(lowest), float(highest))
        shown = _greyed(-np.log10(tests.p_corrected), tests.significant, scale)
        caption += "; grey where not significant"
    else:
        assert change
        shown, scale = change.outward, effect_scale(found, next(t for t in found.terms if change in t.contrasts))
        if kind != "effect" and tests:
            shown = _greyed(shown, tests.significant, scale)
            caption += "; grey where not significant"
        elif kind != "effect":
            caption += "; significant or not: test again for this pair's own map"
    return Scene(_coloured_cells(found, shown), scale, caption, ("map", found.structure), anatomical=_named(found))


def morph_scene(found: Association, position: float, contrast: int = 0) -> Scene:
    """The shape at a slider's ``position`` from 0 to 1 along one of ``found.contrasts``. The framing holds still."""
    *ends, cell = (
        _shape_cell(found, found.morph(place, contrast).points, found.morph_label(place, contrast))
        for place in (0.0, 1.0, position)
    )
    framing = ("morph", found.structure, found.question)
    reach = max(end.reach() for end in ends)
    return Scene((cell,), None, found.contrasts[contrast].label, framing, reach, anatomical=_named(found))


def predicted_scene(found: Association, at: Setting, person: str = "") -> Scene:
    """The expected shape, or values on the mean shape, as ``Association.expected`` gives them."""
    scene = _expected_scene(found, {_label(found, at, person): found.expected(at, person)}, "predicted")
    return replace(scene, caption=extrapolation_note(found, at))


def ends_scene(found: Association, term: int = 0) -> Scene:
    """The adjusted shape in each of a term's groups, and at the lowest, the middle and the highest of its numbers."""
    matrix, variables = found.predictor.matrix, [found.variables[name] for name in found.terms[term].variables]
    levels = [range(len(each.groups)) or np.linspace(each.values.min(), each.values.max(), 3) for each in variables]
    expected: dict[str, Array] = {}
    for cell in product(*levels):
        at = {variable.name: float(value) for variable, value in zip(variables, cell, strict=True)}
        row = matrix.average_row(at)
        if len(expected) < MAX_GROUPS and found.predictor.can_estimate(row - matrix.array.mean(axis=0)):
            expected[_label(found, at)] = found.predictor.at(row)
    scene = _expected_scene(found, expected or {"Average": found.predictor.centre}, "ends")
    return replace(scene, columns=min(len(levels[-1]), len(scene.cells), _MAX_COLUMNS))


def effect_scale(found: Association, term: TermTest) -> ColourScale:
    """One for all of a term's contrasts, so that they can be compared."""
    top = round_up(max(float(abs(contrast.outward).max()) for contrast in term.contrasts))
    is_vector = found.predictor.centre.shape[1] > 1
    title = "Inward (−) or outward (+) difference" if is_vector else f"Difference in {found.response}"
    return ColourScale(_with_unit(title, found), -top, top, "RdBu_r")


def _expected_scene(found: Association, expected: dict[str, Array], view: str) -> Scene:
    scene = Scene(framing=(view, found.structure), anatomical=_named(found))
    if found.is_shape:
        return replace(scene, cells=tuple(_shape_cell(found, points, label) for label, points in expected.items()))
    is_vector = found.predictor.centre.shape[1] > 1
    normals = outward_directions(found.mean, found.parts) if is_vector else 1.0
    shown = {label: (each * normals).sum(axis=1) for label, each in expected.items()}
    cells = tuple(Cell((Layer(found.mean, values=values),), label) for label, values in shown.items())
    everything = np.concatenate(list(shown.values()))
    scale = ColourScale(_with_unit(found.response, found), float(everything.min()), float(everything.max()))
    if is_vector or found.question.is_change:
        top = round_up(float(abs(everything).max()))
        title = f"Inward (−) or outward (+) {found.response}" if is_vector else found.response
        scale = ColourScale(_with_unit(title, found), -top, top, "RdBu_r")
    return replace(scene, cells=cells, scale=scale)


def _named(found: Association) -> bool:
    return is_anatomical(found.frame)


def _with_unit(title: str, found: Association) -> str:
    return f"{title} ({found.unit})" if found.unit else title


def _label(found: Association, at: Setting, person: str = "") -> str:
    values = (found.variables[name].text(value) for name, value in at.items())
    return ", ".join(filter(None, [person, *values])) or "Average"


def _coloured_cells(found: Association, values: Array) -> tuple[Cell, ...]:
    is_several = len(found.parts) > 1
    return tuple(
        Cell((Layer(part.of(found.mean.points), values=values[part.span]),), part.structure if is_several else "")
        for part in found.parts
    )


def _shape_cell(found: Association, points: Array, label: str) -> Cell:
    layers = tuple(Layer(part.of(points), structure_colour(part.structure, n)) for n, part in enumerate(found.parts))
    return Cell(layers, label, Cell((Layer(found.mean),)).pivot())


def _greyed(values: Array, kept: Array, scale: ColourScale) -> Array:
    colours = colormaps[scale.colour_map](Normalize(scale.low, scale.high)(values), bytes=True)[:, :3]
    return np.where(kept[:, None], colours, _NOT_SIGNIFICANT).astype(np.uint8)
