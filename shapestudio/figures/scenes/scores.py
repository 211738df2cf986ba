"""Scenes of a patient's score and of a virtual cohort."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from shapestudio.core.progress import SILENT, Progress
from shapestudio.figures.scenes.gallery import gallery_framing, light_cells
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene
from shapestudio.models.norms.score import Score
from shapestudio.models.virtual.cohort import VirtualCohort

MapKind = Literal["z", "significant", "deviation"]
MAP_KINDS: dict[MapKind, str] = {"z": "z", "significant": "Only where significant", "deviation": "Millimetres"}
_SCALE_TOP = 1.25  # in thresholds, so that a normal subject's map stays pale


def score_scene(found: Score, kind: MapKind = "z", caption: str = "") -> Scene:
    """A patient's shape under its map, red where it lies outward and blue where inward.

    Parameters
    ----------
    found : Score
    kind : {"z", "significant", "deviation"}
        The whole z map, its significant part, or the distance from the likeliest normal shape.
    caption : str

    Returns
    -------
    Scene
        For ``scene_chart``.
    """
    values, top = found.z, float(np.ceil(_SCALE_TOP * found.threshold))
    title = f"z, inward (−) or outward (+); significant past ±{found.threshold:.1f}"
    if kind == "significant":
        values = found.z * (found.significant != 0)
    elif kind == "deviation":
        values, top = found.deviation, round_up(float(abs(found.deviation).max()))
        title = "Inside (−) or outside (+) the likeliest normal shape (mm)"
    cell = Cell((Layer(found.surface, values=values),))
    return Scene((cell,), ColourScale(title, -top, top, "coolwarm"), caption, framing=found.surface)


def sample_gallery(
    cohort: VirtualCohort, rows: Sequence[int], colour: str, anatomical: bool = False, progress: Progress = SILENT
) -> Scene:
    """These shapes of a virtual cohort, counted from 0, side by side. ``anatomical`` is that of their model."""
    names = cohort.names
    cells = light_cells([Cell((Layer(cohort.surface(row), colour),), names[row], key=row) for row in rows], progress)
    return Scene(cells, caption=f"Synthetic {cohort.structure}", framing=gallery_framing(cells), anatomical=anatomical)
