import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapestudio.correspondence.pose_search import candidate_poses, degrees_turned
from shapestudio.correspondence.target import sampled
from tests.correspondence.synthetic import as_subjects, lump, random_pose

LUMP = lump()
MOVING, FIXED = sampled(LUMP), sampled(as_subjects({"shuffled": LUMP})["shuffled"]["organ"])


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([1e-3, 1.0, 25.4]))
def test_any_pose_and_unit_is_found(seed, scale):
    truth = random_pose(seed, scale)
    found = candidate_poses([MOVING], [FIXED.moved(truth)])[0].pose
    assert degrees_turned(found.rotation.T @ truth.rotation) < 8
    assert np.abs(found.apply(MOVING.centre) - truth.apply(MOVING.centre)).max() < 3 * scale
    assert found.scale == pytest.approx(scale, rel=0.02)


def test_a_mirror_image_is_never_reflected():
    for candidate in candidate_poses([MOVING], [FIXED.mirrored()]):
        assert np.linalg.det(candidate.pose.rotation) == pytest.approx(1)
