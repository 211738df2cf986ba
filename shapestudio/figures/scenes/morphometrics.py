"""Maps of asymmetry, and the mean shapes of clusters."""

from dataclasses import replace
from typing import Literal

import numpy as np

from shapestudio.analysis.morphometrics.asymmetry import Asymmetry, on_map
from shapestudio.analysis.morphometrics.clusters import Clusters
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.figures.colours import MISSING_COLOUR
from shapestudio.figures.scenes.model import round_up, scale_bar_length
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene
from shapestudio.figures.scenes.statistics import _greyed
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.vectors import radius_of

AsymmetryMap = Literal["significant", "directional", "fluctuating"]

# In radii: arrows are lengthened until the longest is at least this.
_ARROW_LENGTH = 0.3
_MAX_COLUMNS = 4


def asymmetry_scene(found: Asymmetry, kind: AsymmetryMap = "directional", subject: str = "") -> Scene:
    """A map of asymmetry on the symmetric mean shape.

    Parameters
    ----------
    found : Asymmetry
    kind : {"directional", "significant", "fluctuating"}
        The mean difference between the sides; the same, grey where it is not significant; or its standard deviation.
    subject : str, optional
        Show this individual's own difference instead.

    Returns
    -------
    Scene
    """
    arrows = None
    if subject:
        if subject not in found.subjects:
            raise ShapeStudioError(f"the asymmetry of {found.structure} has no individual named {subject}")
        values, caption = found.differences[found.subjects.index(subject)], f"The asymmetry of {subject}"
        scale = _difference_scale(found, found.differences)
    elif kind == "fluctuating":
        values, caption = found.fluctuation, "Fluctuating asymmetry"
        scale = ColourScale("Standard deviation of the difference (mm)", 0, round_up(float(values.max())))
    else:
        values, caption = found.directional_map, "Directional asymmetry"
        scale = _difference_scale(found, values)
        if not len(found.mean.faces) and found.shifts is not None:
            longest = max(float(lengths(found.shifts).max()), np.finfo(float).eps)
            factor = max(1.0, scale_bar_length(_ARROW_LENGTH * radius_of(found.mean.points) / longest))
            arrows, scale = factor * found.shifts, replace(scale, title=f"{scale.title}; arrows × {factor:g}")
        if kind == "significant" and (tests := found.directional.terms[0].points):
            values, caption = _greyed(values, tests.significant, scale), f"{caption}; grey where not significant"
    layer = Layer(found.mean, MISSING_COLOUR, values=values, arrows=arrows, links=found.symmetric.links)
    return Scene((Cell((layer,)),), scale, caption, ("asymmetry", found.structure))


def cluster_scene(found: Clusters) -> Scene:
    """The clusters' mean shapes side by side, coloured by how they differ from the mean of all.

    Parameters
    ----------
    found : Clusters

    Returns
    -------
    Scene
        With no clusters, the one mean shape.
    """
    mean, framing = found.mean, ("clusters", found.structure, found.count)
    if found.count == 1:
        return Scene((Cell((Layer(mean),)),), caption=f"Mean {found.structure}; no clusters", framing=framing)
    maps, centre = on_map(found.means - mean.points, mean), Cell((Layer(mean),)).pivot()
    cells = tuple(
        Cell(
            (Layer(Surface(points, found.faces), MISSING_COLOUR, values=own),), f"{name.capitalize()} ({size})", centre
        )
        for name, size, points, own in zip(found.names, found.sizes, found.means, maps, strict=True)
    )
    scale = _scale(mean, maps, "Inside (−) or outside (+) the mean", "Distance from the mean")
    columns = found.count if found.count < _MAX_COLUMNS else None
    return Scene(cells, scale, "The clusters' mean shapes", framing, columns=columns)


def member_scene(found: Clusters, cohort: Cohort, subject: str) -> Scene:
    """One subject of the clustered ``cohort`` beside its cluster's mean shape, and aligned to it."""
    index = found.labels[found.subjects.index(subject)] - 1
    mean, shape = Surface(found.means[index], found.faces), cohort.surface(subject)
    aligned = shape.with_points(best_pose(shape.points, mean.points, found.alignment).apply(shape.points))
    whose = found.names[index] if found.count > 1 else "all"
    cells = Cell((Layer(aligned),), subject), Cell((Layer(mean),), f"Mean of {whose}")
    return Scene(cells, framing=("member", found.structure), columns=len(cells))


def _difference_scale(found: Asymmetry, values: Array) -> ColourScale:
    signed = "Inside (−) or outside (+) the other side"
    if found.symmetry == "matching":
        signed = "Right inside (−) or outside (+) left"
    return _scale(found.mean, values, signed, "Distance between the sides")


def _scale(mean: Surface, values: Array, on_surface: str, at_landmarks: str) -> ColourScale:
    top = round_up(float(abs(values).max()))
    if len(mean.faces):
        return ColourScale(f"{on_surface} (mm)", -top, top, "RdBu_r")
    return ColourScale(f"{at_landmarks} (mm)", 0, top)
