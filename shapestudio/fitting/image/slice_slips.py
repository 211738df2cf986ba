"""Thick slices are often taken one breath at a time, and so lie shifted against each other."""

from collections.abc import Mapping

import numpy as np

from shapestudio.core.volume import Volume
from shapestudio.fitting.inversion import Deformable, FitState

_THICK = 0.12  # radii
_FLAT = 2.0  # the least thickness, against the spacing within a slice
_SLIP = 0.1  # radii: the standard deviation of a slice's shift


def with_slips(
    shapes: Mapping[str, Deformable], state: FitState, image: Volume, radius: float
) -> dict[str, Deformable]:
    """With two more modes for each thick slice that the shapes cross, which shift it within its plane."""
    *within, across = np.argsort(image.spacing)
    if image.spacing[across] < max(_THICK * radius, _FLAT * image.spacing[within[-1]]):
        return dict(shapes)
    last = image.values.shape[across] - 1
    depths = {name: image.to_index(shape.at(state))[:, across].clip(0, last) for name, shape in shapes.items()}
    slices = np.unique(np.concatenate(list(depths.values())).round())
    shifts = _SLIP * radius * (image.matrix[:3, within] / image.spacing[within]).T @ state.rotation

    def slipping(name: str) -> Deformable:
        shares = (1 - np.abs(depths[name] - slices[:, None])).clip(0)
        modes = (shares[:, :, None] * shift for shift in shifts)
        return Deformable(shapes[name].points, np.concatenate([shapes[name].modes, *modes]))

    return {name: slipping(name) for name in shapes}
