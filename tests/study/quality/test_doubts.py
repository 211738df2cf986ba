"""A problem that would change a result is corrected, or its shape stays out, whichever way the shapes come in."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import shapestudio as ss
from shapestudio.geometry.pieces import joined
from shapestudio.study.editing import with_fixes
from shapestudio.study.quality.fixes import Fix, split_fix
from shapestudio.study.quality.pooling import with_sides_pooled
from shapestudio.study.quality.screening import screened
from shapestudio.study.quality.sizes import odd_sizes
from shapestudio.study.sample_studies import study_of
from shapestudio.study.shapes import QualityIssue
from shapestudio.study.steps import correspondence
from tests.raw_inputs import ball, chiral
from tests.study.quality.test_checks import BONES, clouds, shapes_of


def changed(cohort, row, change):
    points = cohort.points.copy()
    points[row] = change(points[row])
    return replace(cohort, points=points)


def column(path, name):
    with path.open(encoding="utf-8-sig") as file:
        return [row[name] for row in csv.DictReader(file)]


@given(st.integers(0, 9), st.sampled_from([1, 1e-3, 1e3, 0.1, 1 / 25.4]), st.booleans(), st.integers(0, 99))
def test_a_unit_or_a_mirror_image_does_not_change_the_model(livers, row, unit, mirror, seed):
    turn = Rotation.random(random_state=seed)
    spoilt = screened(changed(livers, row, lambda p: turn.apply(p * unit * [-1 if mirror else 1, 1, 1])))
    np.testing.assert_allclose(ss.fit(spoilt).standard_deviations, ss.fit(livers).standard_deviations, rtol=1e-4)
    assert len(spoilt.remarks) == (unit != 1) + mirror
    assert all(livers.subjects[row] in remark for remark in spoilt.remarks)


@given(st.integers(2, 200), st.floats(0.01, 0.12), st.integers(0, 99))
def test_sizes_of_one_population_raise_no_doubt(count, spread, seed):
    radii = np.exp(np.random.default_rng(seed).normal(3, spread, count))
    assert not [odd for odd in odd_sizes({str(n): r for n, r in enumerate(radii)}).values() if odd.issue.is_doubt]


def test_half_a_cohort_at_a_tenth_of_the_size_may_be_another_species():
    sizes = [9, 10, 11, 10.5]
    radii = {f"{name}{n}": size * factor for name, factor in (("a", 1), ("b", 0.1)) for n, size in enumerate(sizes)}
    assert {name: odd.certain for name, odd in odd_sizes(radii).items()} == {f"b{n}": False for n in range(4)}
    in_metres = {name: radius / 100 if "b" in name else radius for name, radius in radii.items()}
    assert [(odd.factor, odd.certain) for odd in odd_sizes(in_metres).values()] == [(1000, True)] * 4


@pytest.mark.parametrize("change", [lambda p: 0.3 * p, lambda p: np.random.default_rng(0).permutation(p)])
def test_a_corresponded_shape_in_doubt_stays_out_until_it_is_let_in(livers, write_cohort, command, tmp_path, change):
    folder, scores = write_cohort(changed(livers, 3, change)), tmp_path / "scores.csv"
    status, _, notes = command("fit", folder, "-o", tmp_path / "m.ssm", "--scores", scores)
    assert (status, "Left out of liver: synthetic_04" in notes) == (0, True)
    assert column(scores, "subject") == list(livers.without("synthetic_04").subjects)
    assert [each.subject for each in ss.load_cohort(folder).left_out] == ["synthetic_04"]
    command("fit", folder, "-o", tmp_path / "m.ssm", "--scores", scores, "--include", "synthetic_04")
    assert column(scores, "subject") == list(livers.subjects)


def test_a_doubt_reaches_later_commands_and_ends_with_the_mesh(tmp_path, livers):
    shapes = list(shapes_of(ss.Surface(points) for points in livers.points[:5]))
    shapes[1] = replace(shapes[1], issues=(QualityIssue("cut off", "is cut", 0.9),))
    shapes[2] = replace(shapes[2], issues=(QualityIssue("cavities", "cavities filled", 0.001),))
    result, folder = ss.correspond_shapes(shapes), tmp_path / "cohort"
    assert result.correspondence.cohorts["bone"].subjects == ("s0", "s2", "s3", "s4")
    assert len(result.including("s1").correspondence.cohorts["bone"]) == 5
    ss.CohortFolder(folder).write(result)
    assert column(folder / "quality.csv", "status") == ["ok", "doubtful", "ok", "ok", "ok"]
    assert "s1 (doubtful, cut off: is cut)" in ss.load_cohort(folder).remarks[-1]
    assert len(ss.load_cohort(folder, include=["all"])) == 5

    (folder / "s1.ply").rename(folder / "renamed.ply")
    assert [each.subject for each in ss.load_cohort(folder).left_out] == ["renamed"]
    ss.write_mesh(folder / "renamed.ply", ss.Surface(livers.points[6]))
    assert len(ss.load_cohort(folder)) == 5


def test_a_doubt_that_the_user_has_overruled_stays_overruled(tmp_path):
    ss.CohortFolder(tmp_path).write(ss.correspond_shapes(clouds([9, 10, 11, 10.5, 25])).including("s4"))
    assert column(tmp_path / "quality.csv", "status")[-1] == "included"
    assert len(ss.load_cohort(tmp_path)) == 5


def test_raw_shapes_are_corrected_unasked_unless_taken_as_they_are(tmp_path, command):
    for n, shape in enumerate(BONES):
        factor = {1: [-1, 1, 1], 2: 0.001}.get(n, 1)
        ss.write_mesh(tmp_path / f"raw/s{n}.stl", shape.surface.with_points(shape.surface.points * factor))
    arguments = ["correspond", tmp_path / "raw", "-o", tmp_path / "out", "--points", 300, "--strict"]
    status, _, notes = command(*arguments)
    table = tmp_path / "out/quality.csv"
    assert (status, "s1 (raw), mirrored" in notes, "s2 (raw), rescaled" in notes) == (0, True, True)
    assert (column(table, "mirrored")[1], float(column(table, "scale")[2])) == ("yes", 1000)
    assert column(table, "status") == ["ok"] * 5
    assert command(*arguments, "--as-is", "s2", "--exclude", "s4")[0] == 0
    assert column(table, "status") == ["ok", "ok", "included", "ok", "left out"]
    assert np.ptp(ss.load_cohort(tmp_path / "out").points[2]) < 1


def test_one_small_structure_in_a_file_is_not_a_unit():
    shapes = clouds([9, 10, 11, 10.5, 1]) + shapes_of([ss.Surface(ball(20).points)] * 5, "other")
    result = ss.correspond_shapes(shapes)
    assert [(each.subject, each.structure) for each in result.left_out] == [("s4", "bone")]
    assert all(shape.scale == 1 for shape in result.shapes)


def test_a_correspondence_in_which_most_fits_fail_is_an_error(monkeypatch):
    register = correspondence.correspond

    def failing(*arguments, **keywords):
        found = register(*arguments, **keywords)
        return replace(found, quality={key: replace(fit, poor=key[0] != "s0") for key, fit in found.quality.items()})

    monkeypatch.setattr(correspondence, "correspond", failing)
    with pytest.raises(ss.ShapeStudioError, match="2 of 3 subjects"):
        ss.correspond_shapes(BONES[:3], 100)


def test_an_exclusion_for_one_structure_is_on_record_and_reversible(organs):
    study = with_fixes(study_of(organs), [Fix("exclude", "synthetic_02", ("spleen",))])
    cohorts = ss.cohorts_of(study)
    assert (len(cohorts["liver"]), [each.subject for each in cohorts["spleen"].left_out]) == (10, ["synthetic_02"])
    assert len(ss.cohorts_of(study.including(study.subjects, True))["spleen"]) == 10


def test_a_scrap_is_not_made_a_subject():
    pair = joined([ball(10), ball(9, (40, 0, 0))])
    with_stub = shapes_of([joined([ball(10), ball(6, (40, 0, 0))]), ball(), ball()])
    with_other_organs = shapes_of([pair, ball(), ball()]) + shapes_of([chiral()] * 3, "other")
    assert [split_fix(shapes, "s0", "bone").action for shapes in (with_stub, with_other_organs)] == ["keep largest"] * 2


def test_landmarks_follow_their_side_into_a_pooled_structure(organs):
    marks = {name: cohort.points[0, 5] for name, cohort in organs.items()}
    study = replace(study_of(organs), landmarks={"synthetic_01": marks})
    pooled = with_sides_pooled(study, "both", "spleen", "kidney")
    assert {subject: list(own) for subject, own in pooled.landmarks.items()} == {
        "synthetic_01": ["liver"],
        "synthetic_01_left": ["spleen"],
        "synthetic_01_right": ["kidney"],
    }
