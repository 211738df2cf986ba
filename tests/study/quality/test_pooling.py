from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel

import shapestudio as ss
from shapestudio.geometry.repair import transformed
from shapestudio.geometry.topology import volume
from shapestudio.samples.hearts import synthetic_hearts
from shapestudio.study.quality.fixes import mirror
from shapestudio.study.quality.pooling import with_sides_pooled
from shapestudio.study.sample_studies import study_of
from shapestudio.study.status import cohort_status_of
from tests.raw_inputs import chiral

MIRROR = np.diag([-1.0, 1, 1, 1])


def as_sides(cohort):
    return replace(cohort, subjects=tuple(f"p{n // 2}_{('left', 'right')[n % 2]}" for n in range(len(cohort))))


def test_two_sides_become_one_cohort_that_can_be_compared_within_people(tmp_path, command):
    for n in range(6):
        ss.write_mesh(tmp_path / f"raw/l/p{n}.ply", chiral(n, 2))
        larger = chiral(n + 6, 2).with_points(1.2 * chiral(n + 6, 2).points + (90, 0, 0))
        ss.write_mesh(tmp_path / f"raw/r/p{n}.ply", transformed(larger, MIRROR))
    out = tmp_path / "out"
    status, _, notes = command(
        "correspond", tmp_path / "raw", "-o", out, "--points", 300, "--pool", "horn=l,r", "--exclude", "p5"
    )
    assert (status, "wrong side" in notes) == (0, False)
    cohort = ss.load_cohort(out)
    assert cohort.subjects == tuple(f"p{n}_{side}" for n in range(5) for side in ("left", "right"))
    centred = cohort.points - cohort.points.mean(axis=1, keepdims=True)
    assert np.linalg.norm(centred[1] / 1.2 - centred[0], axis=1).mean() < 2.5

    found = ss.associate(cohort, ss.read_covariates(out / "quality.csv"), ss.Question("side", permutations=99))
    volumes = np.array([volume(cohort.surface(name)) / 1000 for name in cohort.subjects])
    (change,) = found.contrasts[0].volumes.values()
    assert (found.pairing, found.people) == ("within", 5)
    assert change.value == pytest.approx(np.mean(volumes[1::2] - volumes[::2]))


def test_meshes_from_one_template_do_not_pass_for_corresponded_once_a_side_is_mirrored(organs):
    study = study_of(organs).including(["synthetic_02"], False)
    pooled = with_sides_pooled(study, "both", "spleen", "kidney")
    assert "only some of them were mirrored" in cohort_status_of(pooled).obstacles["both"]
    assert {"synthetic_02_left", "synthetic_02_right"} <= pooled.excluded
    assert pooled.covariates.join(pooled.subjects).column("side").levels == ("left", "right")


@pytest.mark.parametrize("already", [(), ("kidney",), ("spleen",)])
def test_just_one_side_ends_up_mirrored(organs, already):
    shapes = mirror(study_of(organs).shapes, None, already)
    pooled = [shape for shape in ss.pool_sides(shapes, "both", "spleen", "kidney") if shape.structure == "both"]
    mirrored = {shape.subject.rpartition("_")[2] for shape in pooled if shape.mirrored}
    assert mirrored == {"left" if already == ("spleen",) else "right"}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("both", "spleen", "heart"), "no structure named heart"),
        (("both", "spleen", "spleen"), "both the left and the right"),
        (("liver", "spleen", "kidney"), "already a structure"),
    ],
)
def test_sides_that_cannot_be_pooled_are_refused(organs, names, cause):
    with pytest.raises(ss.ShapeStudioError, match=cause):
        ss.pool_sides(study_of(organs).shapes, *names)


def test_sides_take_their_persons_row_and_can_be_chosen_by_another_column():
    table = ss.Covariates.of(id=["a", "b", "b_right"], age=[1, 2, 3], tumour=["Left", "right", None], code=list("LRR"))
    joined = table.join(["a_left", "a_right", "b_left", "b_right", "c_left"])
    assert joined.column("age").texts == ("1", "1", "2", "3", "")
    assert (joined.absent, joined.unmatched) == (("c_left",), ())
    assert joined.where("side != tumour") == ("a_right", "b_left")
    assert joined.where("side = tumour") == ("a_left",)
    with pytest.raises(ss.ShapeStudioError, match="no value in common"):
        joined.where("side != code")
    operated = ss.Covariates.of(id=["a"], side=["right"]).join(["a_left", "a_right"])
    assert operated.where("shape side = side") == ("a_right",)
    by_side = ss.Covariates.of(id=list("aabb"), side=list("RLLR"), grade=[1, 2, 3, 4])
    assert by_side.join(["a_left", "a_right", "b_right"]).column("grade").texts == ("2", "1", "4")


def test_a_persons_sides_count_once_and_are_held_out_together_unasked():
    cohort = as_sides(ss.synthetic_organs(12, 1)["liver"])
    table = ss.Covariates.of(id=[f"p{n}" for n in range(6)], group=list("aaabbb"))
    found = ss.associate(cohort, table, ss.Question("group", permutations=99))
    assert (found.pairing, found.degrees_of_freedom) == ("between", (1, 4))
    assert ss.evaluate(cohort, ["pca"], 2).held_out_with("p1_left") == ("p1_left", "p1_right")
    assert len(cohort.without_person("p1_right")) == 10


def test_a_report_counts_people_and_not_their_sides(tmp_path):
    cohort = as_sides(ss.synthetic_organs(12, 1)["liver"])
    table = ss.Covariates.of(id=[f"p{n}" for n in range(6)], sex=list("ffmmmm"))
    ss.write_report(tmp_path / "report.html", ss.Report({"liver": cohort}, covariates=table))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(text in page for text in ("12 shapes of 6 people", "f (2), m (4)", "left (6), right (6)"))
    assert "12 subjects" not in page


def test_the_coupled_comparison_holds_out_and_counts_people():
    hearts = {name: as_sides(cohort) for name, cohort in synthetic_hearts(10, 1).items()}
    found = ss.evaluate_coupled(hearts, "lv", "rv", "dcpca", 2)
    points = hearts["rv"].points.copy()
    points[1] *= 1.5
    changed = ss.evaluate_coupled(hearts | {"rv": replace(hearts["rv"], points=points)}, "lv", "rv", "dcpca", 2)
    np.testing.assert_array_equal(changed.dice[0], found.dice[0])
    by_person = found.dice.reshape(5, 2, 2).mean(axis=1)
    assert ss.compare_coupled(found, "rv")[0].p_paired == pytest.approx(ttest_rel(*by_person.T).pvalue)
