import pytest
from scipy.stats import ttest_rel

from shapestudio import compare, evaluate


def test_methods_are_compared_over_people_and_not_over_their_shapes(livers):
    people = {subject: f"p{row // 2}" for row, subject in enumerate(livers.subjects)}
    found = evaluate(livers, ["pca", "2dpca"], 2, people=people)
    averages = [errors.euclidean_mean.reshape(5, 2).mean(axis=1) for errors in found.errors.values()]
    assert compare(found)[0].p_paired == pytest.approx(ttest_rel(*averages).pvalue)
