"""Cut-off shapes, and shapes in several pieces, through the check and the correspondence."""

from pathlib import Path

import numpy as np
import pytest

import shapestudio as ss
from shapestudio.geometry.clipping import clipped
from shapestudio.geometry.pieces import joined
from shapestudio.geometry.topology import is_closed, volume
from shapestudio.study.shapes import Shape
from tests.correspondence import synthetic
from tests.raw_inputs import ball, chiral

DOWN = np.array([0.0, 0.0, -1.0])


def shapes_of(surfaces):
    return [Shape(f"s{n}", "bone", surface, Path(f"s{n}.ply")) for n, surface in enumerate(surfaces)]


def bones(levels, capped=True):
    """Each ends at its level, in a pose of its own. The head leans forward, which gives it a side."""
    whole = synthetic.bone()
    whole = whole.with_points(whole.points + np.outer((whole.points[:, 2] - 100).clip(0) ** 2 / 250, [0, 1, 0]))
    cut = (clipped(synthetic.warped(whole, n, 0.004), -level * DOWN, DOWN, capped) for n, level in enumerate(levels))
    return shapes_of(synthetic.posed(surface, synthetic.random_pose(n)) for n, surface in enumerate(cut))


def lowest(cohort, subject):
    return synthetic.random_pose(int(subject[1:])).inverse().apply(cohort.surface(subject).points)[:, 2].min()


def test_a_plane_takes_a_known_cap_off_a_ball():
    rest = clipped(ball(10, subdivisions=4), -4 * DOWN, -DOWN)
    assert is_closed(rest.faces)
    assert volume(rest) == pytest.approx(np.pi * (4000 / 3 - 6**2 * (30 - 6) / 3), rel=0.01)


@pytest.mark.parametrize("capped", [True, False])
def test_shafts_are_trimmed_to_one_level_and_a_stump_shrinks_nobody(capped):
    result = ss.correspond_shapes(bones([60, 20, 45, 0, 35, 10, 118], capped), 400)
    cohort = result.correspondence.cohorts["bone"]
    assert [(each.subject, "cut off" in each.reason) for each in result.left_out] == [("s6", True)]
    assert [lowest(cohort, name) for name in cohort.subjects] == pytest.approx([60] * 6, abs=6)


def test_one_cut_mesh_among_whole_ones_is_held_out():
    surfaces = [chiral(seed) for seed in range(6)]
    surfaces[2] = clipped(surfaces[2], np.array([-8.0, 0, 0]), np.array([-1.0, 0, 0]))
    shapes = shapes_of(surfaces)
    assert [(each.subject, "cut off" in each.reason) for each in ss.check_shapes(shapes).doubtful(shapes)] == [
        ("s2", True)
    ]


def test_of_two_pieces_the_one_like_the_others_is_kept():
    surfaces = [chiral(seed) for seed in range(5)]
    surfaces[1] = joined([surfaces[1], ball(40, (150, 0, 0), 3)])
    result = ss.correspond_shapes(shapes_of(surfaces), 200)
    assert not result.left_out
    assert result.correspondence.cohorts["bone"].surface("s1").points[:, 0].max() < 80
