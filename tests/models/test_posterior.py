import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapestudio.models.posterior import posterior


@given(st.integers(0, 1000), st.integers(1, 8), st.integers(1, 8))
def test_it_equals_the_conditional_of_the_joint_gaussian(seed, weights, observations):
    random = np.random.default_rng(seed)
    design, observed = random.normal(size=(weights, observations)), random.normal(size=observations)
    prior = np.diag(random.uniform(0.1, 5, weights))
    gain = prior @ design @ np.linalg.inv(design.T @ prior @ design + np.eye(observations))
    found = posterior(design, observed, 1 / np.diag(prior))
    np.testing.assert_allclose(found.mean, gain @ observed, atol=1e-9)
    np.testing.assert_allclose(found.root().T @ found.root(), prior - gain @ design.T @ prior, atol=1e-9)
