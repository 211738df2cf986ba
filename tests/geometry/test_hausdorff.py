import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import directed_hausdorff

from shapestudio.geometry.hausdorff import hausdorff_distances


def oracle(a, b):
    return max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0])


@given(st.integers(0, 10_000), st.integers(1, 300), st.sampled_from([0.0, 0.01, 0.3, 5.0]))
def test_matches_scipy(seed, size, noise):
    rng = np.random.default_rng(seed)
    original = rng.normal(size=(size, 3)) + 1000
    versions = original + noise * rng.normal(size=(3, size, 3))
    assert hausdorff_distances(original, versions) == pytest.approx([oracle(original, each) for each in versions])


def test_large_sets_whose_correspondence_is_no_guide():
    rng = np.random.default_rng(0)
    original = rng.normal(size=(5000, 3))
    shuffled = rng.permutation(original) + rng.normal(0, 0.01, original.shape)
    assert hausdorff_distances(original, shuffled[None])[0] == pytest.approx(oracle(original, shuffled))
