"""Scenes for judging and correcting a correspondence."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.quality import point_distances
from shapestudio.figures.scenes.gallery import gallery_framing, light_cells, matching_colours
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene
from shapestudio.geometry.mesh import finite_part
from shapestudio.geometry.procrustes import best_pose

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
    mean: AnatomicalFrame | None = None,
) -> Scene:
    """A cell for each original. Where some subjects have a fit, the others are grey.

    Each is turned so that its fit lies on the ``mean``, or on the first fit. One that was matched the wrong way round
    then stands out.
    """
    references = {mean.faces.tobytes(): mean.points} if mean else {}
    for fit in fits.values():  # drafts have meshes of their own
        references.setdefault(fit.faces.tobytes(), fit.points)
    tints = {key: matching_colours(points) for key, points in references.items()}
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
        if fitted is not None:
            pose = best_pose(fitted.points, references[fitted.faces.tobytes()])
            layer = replace(layer, surface=layer.surface.with_points(pose.apply(layer.surface.points)))
        cells.append(Cell((layer,), subject, key=subject))
    top = round_up(float(np.quantile(np.concatenate(distances), _SCALE_QUANTILE))) if distances else 0.0
    scale = ColourScale("Distance to the original (mm)", 0.0, top) if distances else None
    drawn = light_cells(cells, progress)
    anatomical = bool(mean and mean.anatomical and len(references) == 1 and originals.keys() <= fits.keys())
    return Scene(drawn, scale, framing=gallery_framing(drawn), anatomical=anatomical)
