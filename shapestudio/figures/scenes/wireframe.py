"""Lines between the landmarks of any scene."""

from dataclasses import replace

from shapestudio.core.shapes import Cohort
from shapestudio.figures.scenes.scene import Layer, Scene


def with_wireframe(scene: Scene, cohort: Cohort | None) -> Scene:
    """The scene with the ``cohort``'s links on every set of as many landmarks; itself if there are none."""
    if cohort is None or cohort.links is None:
        return scene

    def linked(layer: Layer) -> Layer:
        is_bare = layer.links is None and not len(layer.surface.faces)
        return replace(layer, links=cohort.links) if is_bare and layer.surface.points.shape == shape else layer

    shape = cohort.points.shape[1:]
    return replace(scene, cells=tuple(replace(cell, layers=tuple(map(linked, cell.layers))) for cell in scene.cells))
