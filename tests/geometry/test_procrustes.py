import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from shapestudio.core.pose import Pose
from shapestudio.geometry.procrustes import align_shapes, best_pose

seeds = st.integers(0, 10_000)


@given(seeds, st.floats(0.001, 1000))
def test_a_known_pose_is_recovered(seed, scale):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(30, 3))
    pose = Pose(Rotation.random(rng=rng).as_matrix(), rng.normal(0, 100, 3), scale)
    found = best_pose(points, pose.apply(points), "similarity")
    assert found.scale == pytest.approx(scale)
    np.testing.assert_allclose(found.rotation, pose.rotation, atol=1e-8)
    np.testing.assert_allclose(found.inverse().apply(pose.apply(points)), points, atol=1e-7)


@given(seeds)
def test_the_rotation_is_scipys_and_never_a_reflection(seed):
    points = np.random.default_rng(seed).normal(size=(12, 3))
    points -= points.mean(axis=0)
    mirrored = points * (-1, 1, 1)
    expected = Rotation.align_vectors(mirrored, points)[0].as_matrix()
    np.testing.assert_allclose(best_pose(points, mirrored).rotation, expected, atol=1e-8)


@pytest.mark.parametrize("alignment", ["rigid", "similarity"])
def test_an_aligned_shape_is_where_a_new_one_would_be_put(livers, alignment):
    aligned = align_shapes(livers.points, alignment)
    for shape, expected in zip(livers.points, aligned, strict=True):
        np.testing.assert_allclose(best_pose(shape, aligned.mean(axis=0), alignment).apply(shape), expected, atol=1e-6)


def test_alignment_keeps_the_cohorts_place_and_ignores_its_order(livers):
    aligned = align_shapes(livers.points)
    np.testing.assert_allclose(aligned.mean(axis=(0, 1)), livers.points.mean(axis=(0, 1)))
    np.testing.assert_allclose(align_shapes(livers.points[::-1])[::-1], aligned, atol=1e-6)


@pytest.mark.parametrize("alignment", ["rigid", "similarity"])
def test_a_mirrored_2d_specimen_is_not_turned_over(alignment):
    rng = np.random.default_rng(0)
    shapes = (rng.normal(size=(8, 3)) + rng.normal(0, 0.05, (6, 8, 3))) * (1, 1, 0)
    shapes[3, :, 0] *= -1

    def windings(each):
        return np.sign(np.cross(each[:, 1] - each[:, 0], each[:, 2] - each[:, 0])[:, 2])

    np.testing.assert_array_equal(windings(align_shapes(shapes, alignment)), windings(shapes))
    assert best_pose(shapes[3], shapes[0], alignment).rotation[2, 2] == pytest.approx(1)
