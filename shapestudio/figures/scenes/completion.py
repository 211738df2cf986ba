"""A completed shape, beside its fragment and its alternatives."""

from shapestudio.core.shapes import Surface
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene
from shapestudio.fitting.completion.complete import INTERVAL, Completion
from shapestudio.geometry.mesh import finite_part


def completion_scene(
    found: Completion, name: str, fragment: Surface | None, colour: str, as_map: bool, with_samples: bool
) -> Scene:
    """The fragment if given, the most likely whole, coloured by its uncertainty if ``as_map``, and any alternatives."""
    whole = Layer(found.surface, colour, values=found.uncertainty if as_map else None)
    layers = {"As given": Layer(finite_part(fragment), colour)} if fragment else {}
    layers["Most likely"] = whole
    if with_samples:
        layers |= {f"Alternative {number}": Layer(sample, colour) for number, sample in enumerate(found.samples, 1)}
    centre = Cell((whole,)).pivot()
    scale = ColourScale(f"{INTERVAL:.0%} interval (± mm)", 0.0, round_up(float(found.uncertainty.max())))
    cells = tuple(Cell((layer,), label, centre) for label, layer in layers.items())
    return Scene(cells, scale if as_map else None, f"{name} (estimated)", found)
