import numpy as np
import pytest

import shapestudio as ss
from tests import morphometric_cohorts as made
from tests.raw_inputs import chiral

PAIRS = [(row + 1, row + 1 + made.PAIRS) for row in range(made.PAIRS)]


def test_the_published_tables_are_reproduced(shared_data):
    folder = shared_data / "morphometrics"
    scallops, wings = (ss.load_cohort(folder / name / "points.csv") for name in ("scallops", "mosquito"))
    pairs, table = ss.read_pairs(folder / "scallops/pairs.csv", scallops), folder / "mosquito/covariates.csv"
    shell = ss.measure_asymmetry(scallops, pairs=pairs, align="similarity", permutations=99)
    assert [row.r_squared for row in shell.terms] == pytest.approx([0.64135, 0.29341, 0.06523], rel=1e-3)
    assert [row.f for row in shell.terms[:2]] == pytest.approx([9.8318, 17.9918], rel=1e-3)
    wing = ss.measure_asymmetry(wings, covariates=ss.read_covariates(table), align="similarity", permutations=99)
    assert [row.f for row in wing.terms[:3]] == pytest.approx([2.6901, 0.7435, 1.0407], rel=1e-3)


def test_pairs_are_found_and_a_shifted_landmark_is_named():
    cohort = made.faces(np.random.default_rng(0), 30, shift=2.5)
    found, given = (ss.measure_asymmetry(cohort, pairs=pairs, permutations=199) for pairs in ((), PAIRS))
    assert found.pairs == given.pairs
    assert found.term("side").p < 0.01
    assert set(np.argsort(found.directional_map)[-2:]) == {0, made.PAIRS}
    assert found.directional_map.max() == pytest.approx(2.5, rel=0.25)


def test_the_symmetric_part_has_no_asymmetry_left():
    found = ss.measure_asymmetry(made.faces(np.random.default_rng(1), shift=2), pairs=PAIRS, permutations=99)
    with pytest.raises(ss.ShapeStudioError, match="exactly alike"):
        ss.measure_asymmetry(found.symmetric, pairs=PAIRS, permutations=99)


def test_a_bump_on_one_side_of_a_surface_is_the_peak():
    found = ss.measure_asymmetry(made.heads(np.random.default_rng(2), 16, bump=1.5), permutations=199)
    assert made.sphere(3, 1.0)[0][found.directional_map.argmax()] @ made.BUMP > 0.9
    assert found.term("side").p < 0.05


def test_a_larger_right_side_is_measured():
    found = ss.measure_asymmetry(made.wings(np.random.default_rng(3), growth=0.05), permutations=199)
    assert (found.symmetry, found.p_size < 0.01) == ("matching", True)
    assert found.size_differences.mean() == pytest.approx(0.05, abs=0.01)


def test_true_nulls_are_seldom_rejected():
    cohorts = (made.faces(np.random.default_rng(seed)) for seed in range(60))
    assert sum(ss.measure_asymmetry(each, pairs=PAIRS, permutations=99).term("side").p <= 0.05 for each in cohorts) <= 8


def test_the_command_writes_the_table_and_a_cohort(command, write_cohort, tmp_path):
    folder = write_cohort(made.heads(np.random.default_rng(4), 8, bump=2))
    status, output, _ = command("asymmetry", folder, "-o", tmp_path / "out", "--permutations", 99)
    terms = (tmp_path / "out/terms.csv").read_text().splitlines()
    assert (status, [line.split(",")[0] for line in terms]) == (0, ["term", "individual", "side", "individual:side"])
    assert len(ss.load_cohort(tmp_path / "out/symmetric")) == 8
    assert "mm" in output


def test_a_shape_with_a_handedness_has_no_two_sides(command, write_cohort, tmp_path):
    horned = ss.Cohort(tuple("abcdef"), np.array([chiral(seed).points for seed in range(6)]), chiral().faces, "egg")
    status, _, error = command("asymmetry", write_cohort(horned), "-o", tmp_path / "out")
    assert (status, "mirror" in error, (tmp_path / "out").exists()) == (1, True, False)
