from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.spatial.transform import Rotation
from scipy.stats import binom, t, ttest_ind, ttest_rel
from statsmodels.multivariate.manova import MANOVA

from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.question import Question
from shapestudio.analysis.statistics.sentences import findings, sample_notes
from shapestudio.core.covariates import Column, Covariates
from shapestudio.core.errors import Cancelled, ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.procrustes import align_shapes
from shapestudio.geometry.topology import volume
from shapestudio.samples.covariates import BULGE_MM, bulge_profile, synthetic_study
from shapestudio.samples.organs import synthetic_organs

COUNT = 30


def ask(variable, adjust=(), permutations=99, **more):
    return Question(variable, adjust, permutations=permutations, **more)


@pytest.fixture(scope="module")
def cohort():
    return synthetic_organs(COUNT, 1)["liver"]


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(1)
    return {
        "age": rng.normal(60, 12, COUNT),
        "dose": rng.normal(0, 1, COUNT),
        "sex": rng.choice(["f", "m"], COUNT),
        "site": np.array(["a", "b", "c"] * 10),
        "person": np.arange(COUNT) // 2,
        "side": np.array(["left", "right"] * 15),
        "smoker": np.arange(COUNT) // 2 % 2,
    }


@pytest.fixture(scope="module")
def table(cohort, columns):
    return Covariates.of(subject=cohort.subjects, **columns)


def regressors(columns, name):
    values = columns[name]
    return values[:, None] if name in ("age", "dose") else (values[:, None] == np.unique(values)[1:]).astype(float)


@pytest.mark.parametrize(
    ("variable", "adjust", "more"),
    [
        ("sex", (), {}),
        ("sex", ("age", "site"), {}),
        ("site", ("age",), {}),
        ("age", ("sex",), {"size": True}),
        ("side", ("dose",), {"pair_by": "person"}),
    ],
)
def test_statistics_and_intervals_match_statsmodels(cohort, table, columns, variable, adjust, more):
    found = associate(cohort, table, ask(variable, adjust, **more))
    shapes = align_shapes(cohort.points, "similarity" if "size" in more else "rigid")
    centred = cohort.points - cohort.points.mean(axis=1, keepdims=True)
    size = [np.log(np.linalg.norm(centred, axis=(1, 2)))[:, None]] * ("size" in more)
    names = [*adjust, *["person"] * ("pair_by" in more)]
    reduced = np.hstack([np.ones((COUNT, 1)), *(regressors(columns, name) for name in names), *size])
    tested = regressors(columns, variable) / found.variables[variable].step
    full, count = np.hstack([tested, reduced]), tested.shape[1]

    errors = [sum(sm.OLS(y, x).fit().ssr for y in shapes.reshape(COUNT, -1).T) for x in (reduced, full)]
    assert found.degrees_of_freedom == (count, COUNT - full.shape[1])
    assert found.f_statistic == pytest.approx(
        (errors[0] - errors[1]) / count / (errors[1] / found.degrees_of_freedom[1])
    )
    assert found.r_squared == pytest.approx(1 - errors[1] / errors[0])
    normals = vertex_normals(shapes.mean(axis=0), cohort.faces)
    for point in (0, 17, 41):
        test = MANOVA(shapes[:, point], full).mv_test([("x", np.eye(count, full.shape[1]))])
        assert found.points.pillai[point] == pytest.approx(test["x"]["stat"].loc["Pillai's trace", "Value"])
        ours = [(c.outward[point], c.outward_low[point], c.outward_high[point]) for c in found.contrasts]
        np.testing.assert_allclose(ours, robust_intervals(shapes[:, point] @ normals[point], full)[:count], atol=1e-8)
    if "size" not in more:
        volumes = [volume(cohort.surface(name)) / 1000 for name in cohort.subjects]
        change = found.contrasts[-1].volumes["liver"]
        np.testing.assert_allclose([change.low, change.high], robust_intervals(volumes, full)[count - 1, 1:])


def robust_intervals(responses, model):
    line = sm.OLS(responses, model).fit()
    weights, leverages = line.model.pinv_wexog**2, line.get_influence().hat_matrix_diag
    freedom = weights.sum(axis=1) ** 2 / (weights**2 / (1 - leverages)).sum(axis=1)
    return np.column_stack([line.params, *t.interval(0.95, freedom, line.params, line.HC2_se)])


def test_two_groups_get_welchs_standard_error_and_a_lone_category_does_no_harm(cohort):
    small, volumes = np.arange(COUNT) < 7, np.array([volume(cohort.surface(name)) / 1000 for name in cohort.subjects])
    table = Covariates.of(subject=cohort.subjects, small=small * 1, lone=(np.arange(COUNT) == 0) * 1)
    change = associate(cohort, table, ask("small")).contrasts[0].volumes["liver"]
    error = change.value / ttest_ind(volumes[small], volumes[~small], equal_var=False).statistic
    equal = ttest_ind(
        *((part - part.mean()) / part.std(ddof=1) for part in (volumes[small], volumes[~small])), equal_var=False
    )
    assert change.high - change.value == pytest.approx(t.ppf(0.975, equal.df) * error)
    adjusted, without = (
        associate(shapes, table, ask("small", adjust)).contrasts[0].volumes["liver"]
        for shapes, adjust in ((cohort, ("lone",)), (cohort.without("synthetic_01"), ()))
    )
    np.testing.assert_allclose([adjusted.low, adjusted.high], [without.low, without.high])


def null_study(rng, kind):
    """24 shapes of 6 correlated points on which the variable has no effect."""
    person = np.arange(24) // 2
    group = {"within": np.arange(24) % 2, "between": person % 2}.get(kind, rng.permutation(24) % 2)
    age = group + rng.normal(0, 0.7, 24)
    drift = {"confounded": 2 * age, "ignored": 2 * age, "plain": 0 * age}.get(kind, rng.normal(0, 3, 12)[person])
    points = rng.normal(size=(24, 6, 3)) + rng.normal(size=(24, 1, 3)) + drift[:, None, None] * (1, 0, 0)
    if kind == "uneven":
        group = (np.arange(24) < 8) * 1
        points = rng.normal(size=(24, 6, 3)) * (1 + group)[:, None, None] + 50 * np.vstack([np.eye(3), -np.eye(3)])
    names = [f"s{n}" for n in range(24)]
    pair_by = "person" * (kind in ("within", "between"))
    question = ask(
        "group", ("age",) * (kind == "confounded"), pair_by=pair_by, align="none", seed=int(rng.integers(1e6))
    )
    return Cohort(names, points), Covariates.of(subject=names, group=group, age=age, person=person), question


@serial_blas
def rejections(kind, runs):
    rng = np.random.default_rng(0)
    found = [associate(*null_study(rng, kind)) for _ in range(runs)]
    return sum(each.p_value <= 0.05 for each in found), sum(each.significant.any() for each in found)


@pytest.mark.parametrize("kind", ["plain", "confounded", "within", "between", "uneven"])
def test_both_tests_reject_at_their_nominal_rate(kind):
    low, high = binom.interval(0.995, 400, 0.05)
    assert all(low <= count <= high for count in rejections(kind, 400))


def test_the_confounder_does_mislead_when_it_is_ignored():
    assert rejections("ignored", 20)[0] > 10


@pytest.mark.parametrize("distance", [0.0, 1.0, 5.0])
@serial_blas
def test_effect_intervals_hold_the_truth(distance):
    rng, held, squares = np.random.default_rng(0), [], []
    share = distance**2 / (distance**2 + 4 * 6)
    for _ in range(150):
        cohort, table, question = null_study(rng, "plain")
        shift = distance * table.columns[1].numbers[:, None, None] * (0, 1, 0)
        found = associate(replace(cohort, points=cohort.points + shift), table, question)
        pairs = ((found.contrasts[0].distance, distance), (found.omega_squared, share))
        held.append([estimate.low <= truth <= estimate.high for estimate, truth in pairs])
        squares.append(found.contrasts[0].distance.value ** 2)
    assert np.mean(held, axis=0).min() > 0.9
    # The plain distance between the means would be too large by 1 in its square.
    assert np.mean(squares) == pytest.approx(distance**2, abs=0.3, rel=0.05)


@serial_blas
def test_intervals_hold_zero_when_a_small_group_varies_more():
    rng = np.random.default_rng(0)
    found = [associate(*null_study(rng, "uneven")).contrasts[0] for _ in range(150)]
    assert np.mean([each.distance.low == 0 for each in found]) > 0.9
    assert 0.92 < np.mean([(each.outward_low < 0) & (each.outward_high > 0) for each in found]) < 0.97


def test_the_planted_bulge_is_found_where_it_is_and_the_confounded_kidney_is_cleared():
    cohorts, table = synthetic_study(subdivisions=3)
    profile = bulge_profile(synthetic_organs(40, 3)["liver"])
    found = associate(cohorts, table, ask("group", ("age",), 499, structures=("liver",)))
    assert found.significant[profile > 0.7].all()
    assert profile[found.points.pillai.argmax()] > 0.7
    # Aligning on the bulge too shifts the rest slightly, which a few distant points can show.
    assert found.significant[profile < 0.05].mean() < 0.02
    peak, contrast = profile.argmax(), found.contrasts[0]
    assert contrast.outward_low[peak] - 1 < BULGE_MM < contrast.outward_high[peak] + 1
    assert "liver differs significantly by group, adjusted for age" in findings(found)[0]
    plain, adjusted = (associate(cohorts["kidney"], table, ask("group", adjust, 499)) for adjust in ((), ("age",)))
    assert plain.p_value < 0.05 < adjusted.p_value


def test_in_a_shared_frame_other_points_are_found_only_at_the_nominal_rate(cohort):
    shapes, strays = align_shapes(cohort.points), 0
    for seed in range(40):
        group, points = np.random.default_rng(seed).permutation(COUNT) % 2, shapes.copy()
        points[group == 1, 5:8, 2] += 30
        table = Covariates.of(subject=cohort.subjects, group=group)
        found = associate(replace(cohort, points=points), table, ask("group", align="none"))
        assert found.significant[5:8].all()
        strays += found.significant.sum() > 3
    assert strays <= binom.ppf(0.995, 40, 0.05)


def test_a_pure_difference_in_size_goes_when_size_is_adjusted_for(cohort, table, columns):
    grown = replace(cohort, points=cohort.points * np.where(columns["sex"] == "m", 1.3, 1)[:, None, None])
    assert associate(grown, table, ask("sex")).p_value == 0.01
    assert associate(grown, table, ask("sex", size=True)).p_value > 0.05


def test_order_pose_and_unit_change_nothing(cohort, table):
    question = ask("site", ("age",))
    moved = 0.001 * cohort.points @ Rotation.random(COUNT, rng=0).as_matrix() + 0.3
    found = associate(cohort, table, question)
    again = associate(replace(cohort, points=moved).select(cohort.subjects[::-1]), table, question)
    np.testing.assert_array_equal(again.points.p_corrected, found.points.p_corrected)
    np.testing.assert_allclose(1000 * again.contrasts[1].outward, found.contrasts[1].outward, atol=1e-6)
    assert again.p_value == found.p_value


def test_the_morph_runs_between_the_group_means_or_along_the_line(cohort, table, columns):
    shapes = align_shapes(cohort.points)
    found = associate(cohort, table, ask("site", groups=("C", "a", "b")))
    for position, contrast, site in ((0.0, 0, "c"), (1.0, 0, "a"), (1.0, 1, "b")):
        np.testing.assert_allclose(found.morph(position, contrast).points, shapes[columns["site"] == site].mean(axis=0))
        assert found.morph_label(position, contrast) == site
    slope, intercept = np.polyfit(columns["age"], shapes.reshape(COUNT, -1), 1)
    oldest = associate(cohort, table, ask("age")).morph(1.0)
    np.testing.assert_allclose(oldest.points.ravel(), intercept + slope * columns["age"].max())


def test_pairs_give_the_paired_t_interval_and_a_lone_shape_is_kept(cohort, table):
    found = associate(cohort.without("synthetic_29", "synthetic_30"), table, ask("side", pair_by="person"))
    volumes = np.array([volume(cohort.surface(name)) / 1000 for name in cohort.subjects[:28]])
    change = found.contrasts[0].volumes["liver"]
    np.testing.assert_allclose([change.low, change.high], ttest_rel(volumes[1::2], volumes[::2]).confidence_interval())
    assert (found.pairing, found.people) == ("within", 14)
    found = associate(cohort.without("synthetic_30"), table, ask("side", pair_by="person"))
    assert (found.pairing, found.people, found.left_out) == ("mixed", 15, {})


def test_a_trait_of_the_person_is_tested_between_people(cohort, table):
    found = associate(cohort, table, ask("smoker", pair_by="person"))
    assert (found.pairing, found.degrees_of_freedom) == ("between", (1, 13))


def test_who_is_left_out_is_named(cohort, columns):
    age = np.where(np.arange(COUNT) == 1, np.nan, columns["age"])
    table = Covariates.of(subject=cohort.subjects[1:], age=age[1:], site=columns["site"][1:])
    found = associate(cohort, table, ask("age", where=("site != c",)))
    assert len(found.subjects) == 18
    assert sample_notes(found)[1:3] == (
        "Left out (no row in the table): synthetic_01.",
        "Left out (no value for age): synthetic_02.",
    )


def test_flat_landmarks_are_tested_in_their_plane(cohort, table, columns):
    flat = Cohort(cohort.subjects, cohort.points * (1, 1, 0))
    found = associate(flat, table, ask("sex", align="none"))
    test = MANOVA(flat.points[:, 5, :2], sm.add_constant(regressors(columns, "sex"))).mv_test()
    assert found.points.pillai[5] == pytest.approx(test["x1"]["stat"].loc["Pillai's trace", "Value"])


def test_a_shift_between_structures_counts_only_with_their_relative_pose(table, columns):
    organs = synthetic_organs(COUNT, 1)
    shift = (columns["sex"] == "m")[:, None, None] * (30, 0, 0)
    moved = organs | {"kidney": replace(organs["kidney"], points=organs["kidney"].points + shift)}
    assert associate(moved, table, ask("sex")).p_value == 0.01
    apart = [associate(cohorts, table, ask("sex", relative_pose=False)).f_statistic for cohorts in (organs, moved)]
    assert apart[0] == pytest.approx(apart[1], rel=1e-3)


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (ask("height"), "no covariate named 'height'"),
        (ask("sex", ("SEX",)), "is the variable"),
        (ask("sex", ("copy",)), "cannot be told apart from that of copy"),
        (ask("sex", where=("sex=f",)), "nothing to compare"),
        (ask("sex", where=("age>200",)), "at least 5 subjects, not 0"),
        (ask("typo"), "the group 'lfet' of typo has 1 subject"),
        (ask("typo", ("age",), groups=("left", "right"), categorical=("age",)), "too few subjects"),
        (ask("sex", ("date",)), "date is text with 30 different values"),
        (ask("sex", ("broken",)), "line 3 is not a number"),
        (ask("sex", pair_by="date"), "no pairs"),
        (ask("slip", pair_by="person"), "differs within a person only for synthetic_01 and synthetic_02"),
        (ask("sex", structures=("heart",)), "no structure named heart"),
    ],
)
def test_a_question_without_an_answer_is_refused(cohort, table, columns, question, cause):
    more = Covariates.of(
        copy=columns["sex"],
        typo=["lfet", *columns["side"][1:]],
        date=[f"May {n}" for n in range(COUNT)],
        slip=[1, *columns["smoker"][1:]],
    )
    broken = Column("broken", ("1", "x") * 15, problem="line 3 is not a number")
    with pytest.raises(ShapeStudioError, match=cause):
        associate(cohort, Covariates((*table.columns, *more.columns, broken)), question)


def test_identical_shapes_and_too_many_permutations_are_refused(cohort, table):
    copies = (cohort.points[0] @ Rotation.random(COUNT, rng=0).as_matrix()).astype(np.float32)
    with pytest.raises(ShapeStudioError, match="all alike"):
        associate(replace(cohort, points=copies), table, ask("sex"))
    with pytest.raises(ShapeStudioError, match="99 to 100,000 permutations"):
        ask("sex", permutations=10**9)


def test_it_can_be_cancelled_part_way(cohort, table):
    progress = Progress(lambda fraction, _: fraction > 0.3 and progress.cancel())
    with pytest.raises(Cancelled):
        associate(cohort, table, ask("sex", permutations=5000), progress)
