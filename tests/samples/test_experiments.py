import numpy as np

from benchmarks.coupling_experiments import heart_experiment, sample_models, teacup_experiment
from shapestudio.geometry.topology import is_closed, volume
from shapestudio.geometry.voxelise import encloses, grid_around, voxelise
from shapestudio.samples.hearts import synthetic_heart_scan, synthetic_hearts
from shapestudio.samples.teacups import synthetic_teacup_silhouette, synthetic_teacups


def test_the_phantom_is_a_heart():
    hearts = synthetic_hearts(6)
    assert np.array_equal(hearts["rv"].points, synthetic_hearts(6)["rv"].points)
    for subject in hearts["lv"].subjects:
        surfaces = [cohort.surface(subject) for cohort in hearts.values()]
        grid = grid_around(np.vstack([each.points for each in surfaces]), 2.0)
        lv, rv, epi = (voxelise(each, grid).values for each in surfaces)
        assert all(is_closed(each.faces) and volume(each) > 30_000 for each in surfaces)
        assert not (lv & ~epi).any()
        assert (rv & epi).sum() < 0.01 * rv.sum()


def test_the_heart_experiment():
    scan = synthetic_heart_scan(1, subdivisions=2)
    assert encloses(scan.truth["lv"], scan.seed)
    assert encloses(scan.truth["rv"], scan.toward)
    found = heart_experiment(sample_models(synthetic_hearts(24, subdivisions=2), ["dcpca", "independent"]), scan)
    assert found["dcpca"].dice["epi"] > max(0.94, found["independent"].dice["epi"])


def test_the_teacup_experiment():
    models = sample_models(synthetic_teacups(24), ["dcpca", "plsr", "independent"])
    found = teacup_experiment(models, synthetic_teacup_silhouette(1))
    assert min(found["dcpca"].dice["cup"], found["plsr"].dice["cup"]) > 0.9 > found["independent"].dice["cup"]
    assert np.isnan(found["dcpca"].dice["section"])
