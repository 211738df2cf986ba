"""Handles and inner surfaces."""

import numpy as np

from shapestudio.correspondence.cohort import correspond
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.repair import repair_mesh
from shapestudio.geometry.topology import genus
from tests.correspondence import synthetic


def test_a_pinhole_is_not_in_the_template_and_a_real_arch_is():
    def field(points):
        x, y, z = points.T
        body = np.linalg.norm(points / [40, 28, 12], axis=1) * 12 - 12
        pinhole = 0.9 - np.hypot(x + 22, y)
        arch = np.hypot(np.hypot(x - 10, z) - 20, y) - 3.5
        return np.minimum(np.maximum(body, pinhole), np.maximum(arch, -z))

    shape = synthetic.implicit(field, (46, 34, 28), 0.8)
    assert genus(shape.faces) == 2
    result = correspond(synthetic.as_subjects(synthetic.copies(shape, 3, 0.01)), 1000)
    assert genus(result.cohorts["organ"].faces) == 1
    assert max(each.folded_pct for each in result.quality.values()) < 0.1


def test_a_shell_around_a_sponge_gives_its_outside():
    def field(points):
        radius = np.linalg.norm(points / [1.2, 1, 1], axis=1)
        sponge = np.sum(np.sin(points * 0.9) * np.cos(np.roll(points, 1, axis=1) * 0.9), axis=1)
        return np.maximum(radius - 20, np.minimum(17 - radius, sponge))

    shape = synthetic.implicit(field, (27, 23, 23), 0.6)
    assert genus(shape.faces) > 50
    repaired = repair_mesh(shape)
    (envelope,) = repaired.pieces.sizeable
    assert (genus(envelope.faces), repaired.hidden_share > 0.5) == (0, True)
    assert np.abs(np.linalg.norm(envelope.points / [1.2, 1, 1], axis=1) - 20).max() < 0.6
    assert distances_to(envelope.points, shape).mean() < 0.1
