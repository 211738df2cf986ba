import csv
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from shapestudio.analysis.evaluation import reconstruction as evaluation
from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.core.errors import Cancelled, ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.models.fit import fit
from shapestudio.models.registry import METHODS
from shapestudio.study.loading.cohorts import load_cohort


@pytest.mark.parametrize(
    ("align", "centred"), [("rigid", True), ("similarity", True), ("none", False), ("rigid", False)]
)
def test_each_row_is_a_fit_without_that_subject(livers, align, centred):
    result = evaluate(livers, METHODS, [1, 4], align, centred)
    for name, errors in result.errors.items():
        for row in (0, 7):
            model = fit(livers.without(livers.subjects[row]), name, 4, align, centred)
            found = model.reconstruct(livers.points[row])
            measured = errors.euclidean_sum[row, 1], errors.euclidean_mean[row, 1], errors.hausdorff[row, 1]
            assert measured == pytest.approx((found.errors.sum(), found.errors.mean(), found.hausdorff), rel=1e-5), name
            assert errors.coefficients[1] == model.method.coefficient_count(4)


def test_the_held_out_shape_cannot_reach_its_folds_model(livers, monkeypatch):
    """With the first subject swapped for noise, its fold's mean, alignment and bases stay the same to the bit."""
    score = evaluation._errors

    def first_fold(cohort):
        models = []

        def spy(shape, training, subspaces, *rest):
            if np.array_equal(shape, cohort.points[0]):
                models.extend([training.mean, training.offsets, *(subspace.fields() for subspace in subspaces)])
            return score(shape, training, subspaces, *rest)

        monkeypatch.setattr(evaluation, "_errors", spy)
        evaluate(cohort, METHODS, [1, 3])
        return models

    noise = np.random.default_rng(0).normal(0, 500, livers.points[:1].shape)
    honest, swapped = first_fold(livers), first_fold(replace(livers, points=np.r_[noise, livers.points[1:]]))
    assert len(honest) == 4 * len(METHODS)
    for before, after in zip(honest, swapped, strict=True):
        np.testing.assert_array_equal(before, after)


def test_stacking_the_folds_changes_nothing(livers, monkeypatch):
    together = evaluate(livers)
    monkeypatch.setattr(evaluation, "_STACK_BYTES", 1)
    for name, errors in evaluate(livers).errors.items():
        np.testing.assert_allclose(errors.euclidean_sum, together.errors[name].euclidean_sum, rtol=1e-9)


def test_counts_that_a_method_cannot_support_are_left_out_with_a_note(livers):
    result = evaluate(livers, ["pca", "2dpca"], [2, 20])
    assert {name: errors.counts for name, errors in result.errors.items()} == {"pca": (2,), "2dpca": (2, 20)}
    assert "PCA supports at most 8" in result.notes[0]
    with pytest.raises(ShapeStudioError, match="at most 8"):
        evaluate(livers, ["pca"], 20)


def test_it_can_be_cancelled_midway(livers):
    progress = Progress(lambda done, _: done > 0.3 and progress.cancel())
    with pytest.raises(Cancelled):
        evaluate(livers, progress=progress)


def test_agrees_with_the_plain_script_on_real_livers(shared_data, tmp_path):
    folder, table = shared_data / "chaos/corresponded/liver", tmp_path / "plain.csv"
    script = shared_data.parent / "tools/plain_study.py"
    subprocess.run([sys.executable, script, folder, table, "--folds", "2", "--components", "4-6"], check=True)
    result = evaluate(load_cohort(folder), components=range(4, 7), align="none")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert len(rows) == 24
    for row in rows:
        errors, place = (
            result.errors[row["method"]],
            (result.subjects.index(row["subject"]), int(row["components"]) - 4),
        )
        for metric in evaluation.METRICS:
            assert errors.metric(metric)[place] == pytest.approx(float(row[metric]), rel=1e-6)
