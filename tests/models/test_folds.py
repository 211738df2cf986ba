import numpy as np
import pytest

from shapestudio.models.folds import deal_folds


@pytest.mark.parametrize("seed", range(5))
def test_stratified_folds_keep_people_whole_and_groups_even_in_any_order(seed):
    random = np.random.default_rng(seed)
    people = np.repeat(np.arange(30), 2)
    groups = random.choice(3, 30, p=[0.2, 0.3, 0.5])[people]
    folds = np.array(deal_folds(people, 4, groups, seed))
    assert (folds[::2] == folds[1::2]).all()
    for group in range(3):
        assert np.ptp(np.bincount(folds[groups == group], minlength=4)) <= 2
    order = random.permutation(60)
    assert deal_folds(people[order], 4, groups[order], seed) == tuple(folds[order])
