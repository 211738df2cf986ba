"""Scenes for judging and correcting a correspondence."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.quality import point_distances
from shapestudio.figures.scenes.gallery import light_cells, matching_colours
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene
from shapestudio.geometry.mesh import finite_part

FitDisplay = Literal["matching", "distance", "original"]
_WAITING_COLOUR = "#aab1bb"
# The scale of distances ends at this quantile, which is high because the worst places are the ones to find.
_SCALE_QUANTILE = 0.995


def fit_gallery(
    originals: Mapping[str, Surface],
    fits: Mapping[str, Surface],
    display: FitDisplay,
    colour: str,
    progress: Progress = SILENT,
) -> Scene:
    """A cell for each original. Where some subjects have a fit, the others are grey."""
    tints: dict[bytes, Array] = {}
    for fit in fits.values():  # drafts have meshes of their own
        if (key := fit.faces.tobytes()) not in tints:
            tints[key] = matching_colours(fit.points)
    cells, distances = [], []
    for subject, original in progress.track(originals.items()):
        original, fitted = finite_part(original), fits.get(subject)
        if fitted is None or display == "original":
            layer = Layer(original, _WAITING_COLOUR if fits and display != "original" else colour)
        elif display == "distance" and len(original.faces):
            distances.append(point_distances(fitted, original))
            layer = Layer(fitted, values=distances[-1])
        else:
            layer = Layer(fitted, values=tints[fitted.faces.tobytes()])
        cells.append(Cell((layer,), subject, key=subject))
    top = round_up(float(np.quantile(np.concatenate(distances), _SCALE_QUANTILE))) if distances else 0.0
    scale = ColourScale("Distance to the original (mm)", 0.0, top) if distances else None
    return Scene(light_cells(cells, progress), scale, framing=(tuple(originals), colour))
