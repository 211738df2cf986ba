"""Formulas and mixed models against statsmodels, and the bootstrap against a plain loop."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import polar
from scipy.stats import binom
from statsmodels.stats.anova import anova_lm

from shapestudio.analysis.statistics.allometry import size_corrected
from shapestudio.analysis.statistics.association import associate, fitted
from shapestudio.analysis.statistics.design import Design, layout_of
from shapestudio.analysis.statistics.question import Question
from shapestudio.analysis.statistics.response import Response
from shapestudio.analysis.statistics.sentences import findings, sample_notes
from shapestudio.analysis.statistics.wild_bootstrap import WildBootstrap, inverse_deviations
from shapestudio.core.ambiguity import AmbiguityError
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import LeftOut, Subject
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.samples.organs import synthetic_organs

COUNT = 48
NAMES = tuple(f"s{n:03}" for n in range(COUNT))


def ask(formula, **more):
    return Question(formula=formula, permutations=99, **more)


def measured(frame, question):
    names = [f"s{n:03}" for n in range(len(frame))]
    table = Covariates.of(subject=names, **{name: frame[name].tolist() for name in frame})
    return associate(Response.of(names, frame["y"], "height", "mm"), table, question)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    a, b, x = rng.choice(list("pqr"), COUNT), rng.choice(list("uv"), COUNT), rng.uniform(20, 80, COUNT)
    y = 2.0 * (a == "q") + (b == "v") * (a == "r") + np.sin(x / 15) + rng.normal(size=COUNT)
    return pd.DataFrame({"a": a, "b": b, "x": x, "ward": np.char.add(a, b), "y": y})


@pytest.fixture(scope="module")
def table(frame):
    return Covariates.of(subject=NAMES, **{name: frame[name].tolist() for name in frame})


@pytest.fixture(scope="module")
def cohort():
    return replace(synthetic_organs(COUNT, 1)["liver"], subjects=NAMES)


@pytest.mark.parametrize(
    ("ours", "theirs", "sums"),
    [
        ("a * b + x", "a * b + x", "sequential"),
        ("a * b + x", "a * b + x", "marginal"),
        ("a * x", "a * x", "marginal"),
        ("a / ward", "a / b", "sequential"),
        ("b + bs(x, 5)", "b + bs(x, df=5)", "sequential"),
        ("b + spline(x, 3)", "b + cr(x, df=3, constraints='center')", "sequential"),
        ("b * poly(x, 2)", "b * bs(x, df=2, degree=2)", "sequential"),
        ("C(b) + log(x)", "b + np.log(x)", "marginal"),
    ],
)
def test_the_table_of_terms_and_the_predictions_are_those_of_statsmodels(frame, ours, theirs, sums):
    found, line = measured(frame, ask(ours, sums=sums)), smf.ols(f"y ~ {theirs}", frame).fit()
    expected = anova_lm(line, typ=1 if sums == "sequential" else 2)[:-1]
    got = [[term.df, term.sum_of_squares, term.f_statistic, term.error_df] for term in found.terms]
    np.testing.assert_allclose(got, expected[["df", "sum_sq", "F"]].assign(error=line.df_resid), rtol=1e-6)
    at = {name: frame[name][5] for name in found.variables}
    assert found.predict(**at) == pytest.approx(line.fittedvalues[5])


def test_contrasts_are_differences_of_adjusted_means(frame):
    found, line = measured(frame, ask("a * b + x", reference={"a": "r"})), smf.ols("y ~ a * b + x", frame).fit()

    def mean(**at):
        return line.predict(frame.assign(**at)).mean()

    expected = {
        "p − r": mean(a="p") - mean(a="r"),
        "q − p": mean(a="q") - mean(a="p"),
        "v − u for q": mean(a="q", b="v") - mean(a="q", b="u"),
        "v − u: p against r": mean(a="p", b="v") - mean(a="p", b="u") - mean(a="r", b="v") + mean(a="r", b="u"),
        "per 10 of x": 10 * line.params["x"],
    }
    ours = {contrast.label: contrast.difference.value for contrast in found.contrasts}
    assert {label: ours[label] for label in expected} == pytest.approx(expected)


def test_an_empty_cell_has_no_prediction_and_no_contrast(frame):
    found = measured(frame[frame["ward"] != "rv"].reset_index(drop=True), ask("a * b"))
    assert found.term("a:b").df == 1
    assert [contrast.label for contrast in found.term("a").contrasts] == ["q − p"]
    with pytest.raises(ShapeStudioError, match="say nothing of r and v"):
        found.predict(a="r", b="v")


def test_a_confounded_first_term_is_pointed_out(frame):
    rng = np.random.default_rng(1)
    x = 20.0 * (frame["b"] == "v") + rng.normal(0, 8, COUNT)
    found = measured(frame.assign(x=x, y=x / 5 + rng.normal(size=COUNT)), ask("b + x"))
    assert found.terms[0].p_value <= 0.05 < found.terms[0].p_marginal
    assert "Given the later terms too, it is not significant" in findings(found)[0]


def test_the_squares_of_shapes_and_of_values_on_them_add_up_over_the_points(frame, cohort, table):
    values = cohort.points[..., 0]
    shapes = associate(cohort, table, ask("a * b", align="none"))
    vectors = associate(Response(cohort, cohort.points, "position"), table, ask("a * b"))
    scalars = associate(Response(cohort, values, "x position"), table, ask("a * b"))
    assert [term.f_statistic for term in shapes.terms] == pytest.approx([term.f_statistic for term in vectors.terms])
    tables = [anova_lm(smf.ols("y ~ a * b", frame.assign(y=y)).fit())["sum_sq"] for y in values.T]
    np.testing.assert_allclose([term.sum_of_squares for term in scalars.terms], sum(tables)[:-1])
    np.testing.assert_allclose(scalars.terms[2].points.pillai, [each.iloc[2] / each[2:].sum() for each in tables])


def test_a_pairs_map_is_that_pairs_own_and_an_interaction_is_found_where_it_is(frame, cohort, table):
    points = cohort.points.copy()
    points[frame["a"] == "q", 5:8, 2] += 60
    points[frame["ward"] == "rv", 20:22, 0] += 90
    moved = replace(cohort, points=points)
    found = associate(moved, table, ask("a", align="none", where="b=u"))
    maps = {contrast.label: np.flatnonzero(contrast.points.significant).tolist() for contrast in found.contrasts}
    assert maps == {"q − p": [5, 6, 7], "r − p": [], "r − q": [5, 6, 7]}
    both = associate(moved, table, ask("a * b", align="none")).term("a:b")
    assert np.flatnonzero(both.points.significant).tolist() == [20, 21]


def test_a_bump_is_not_found_everywhere_through_its_pull_on_the_alignment():
    liver, rng = synthetic_organs(3, 2)["liver"], np.random.default_rng(0)
    mean, group = liver.points[0], np.arange(COUNT) % 2
    bump = np.linalg.norm(mean - mean[0], axis=1) < 35
    points = mean + rng.normal(0, 0.1, (COUNT, *mean.shape))
    points[group == 1] += 10 * bump[:, None] * vertex_normals(mean, liver.faces)
    found = associate(Cohort(NAMES, points, liver.faces), Covariates.of(subject=NAMES, g=group), ask("g"))
    assert np.mean(found.points.p_uncorrected[~bump] <= 0.01) > 0.5
    np.testing.assert_array_equal(found.significant, bump)


@given(st.integers(0, 1000), st.integers(1, 2), st.integers(0, 2))
def test_p_values_match_a_plain_loop_over_the_draws(seed, tested, adjustments):
    rng, persons = np.random.default_rng(seed), np.arange(12)
    y, weights = rng.normal(size=(12, 4, 3)), rng.uniform(0.5, 2, 12)
    basis = np.linalg.qr(np.hstack([np.ones((12, 1)), rng.normal(size=(12, adjustments + tested))]))[0]
    bootstrap = WildBootstrap(
        Design(basis[:, -tested:], basis, layout_of("independent", persons)), weights, persons, 39, 0
    )

    def hat(columns):
        return columns @ np.linalg.pinv(columns)

    rest = np.eye(12) - hat(basis[:, :-tested] * weights[:, None])
    adjusted, statistics = np.einsum("ab,b,bmc->mac", rest, weights, y), []
    directions, lengths = polar(basis[:, -tested:] / weights[:, None])
    for signs in (np.ones(12), *bootstrap.signs(0)):
        drawn = polar(rest @ (signs[:, None] * directions))[0] @ lengths
        effect = adjusted.mT @ drawn @ drawn.T @ adjusted
        statistics.append(
            [*np.einsum("mii->m", effect @ np.linalg.inv(adjusted.mT @ adjusted)), np.einsum("mii", effect).sum()]
        )
    statistics = np.array(statistics)
    reached, bars = statistics >= statistics[0] * (1 - 1e-5), statistics[0, :4] * (1 - 1e-5)
    found = bootstrap.point_tests(y.transpose(2, 0, 1), 0.0, SILENT)
    np.testing.assert_allclose(
        [*found.p_uncorrected, bootstrap.p_value(y.reshape(12, -1), SILENT)], reached.mean(axis=0)
    )
    np.testing.assert_allclose(found.p_corrected, (statistics[:, :4].max(axis=1)[:, None] >= bars).mean(axis=0))


def test_groups_are_weighted_by_their_own_variances():
    group, y = np.arange(12) < 4, np.random.default_rng(0).normal(size=(12, 5))
    y[group] *= 2
    columns = np.column_stack([np.ones(12), group])
    basis = np.linalg.qr(columns)[0]
    weights = inverse_deviations(Design(basis[:, 1:], basis, layout_of("independent", np.arange(12))), y, columns)
    ratio = y[group].var(axis=0, ddof=1).sum() / y[~group].var(axis=0, ddof=1).sum()
    assert (weights[-1] / weights[0]) ** 2 == pytest.approx(ratio, rel=0.02)


@pytest.mark.parametrize("spread", [2.0, 0.5])
@serial_blas
def test_groups_of_4_and_8_with_unequal_spread_keep_the_nominal_rate(spread):
    rng, group, counts = np.random.default_rng(0), np.arange(12) < 4, np.zeros(2)
    table = Covariates.of(subject=NAMES[:12], g=group)
    for seed in range(300):
        points = (rng.normal(size=(12, 8, 3)) + rng.normal(size=(12, 1, 3))) * np.where(group, spread, 1)[:, None, None]
        sample, model, _ = fitted(Cohort(NAMES[:12], points), table, Question("g", align="none"))
        bootstrap = model.bootstrap(model.term_design(sample.tested[0], ()), sample.tested[0], 99, seed)
        points = bootstrap.point_tests(model.rows, 0.0, SILENT)
        counts += [bootstrap.p_value(model.scores, SILENT) <= 0.05, points.significant.any()]
    low, high = binom.interval(0.99, 300, 0.05)
    assert low <= counts.min() <= counts.max() <= high


@pytest.fixture(scope="module")
def visits():
    rng = np.random.default_rng(1)
    person = np.repeat(np.arange(30), rng.integers(1, 6, 30))
    age, lines = rng.uniform(5, 15, len(person)), rng.normal(size=(30, 2)) @ [[3, -0.1], [0, 0.4]]
    y = 20 + lines[person, 0] + age * (1 + 0.8 * (person % 2) + lines[person, 1]) + rng.normal(0, 0.7, len(person))
    return pd.DataFrame(
        {"person": [f"p{n}" for n in person], "g": np.array(["a", "b"])[person % 2], "age": age, "y": y}
    )


def test_growth_is_statsmodels_mixed_model(visits):
    found = measured(visits, Question("g", time="age", pair_by="person", permutations=99))
    mixed = smf.mixedlm("y ~ g * age", visits, groups="person", re_formula="~age").fit(method="powell", ftol=1e-10)
    estimates, errors = np.array(list(found.growth.coefficients.values())).T
    assert list(found.growth.coefficients) == ["Intercept", "g[b]", "age", "g[b]:age"]
    np.testing.assert_allclose(estimates, mixed.fe_params, rtol=1e-3)
    # statsmodels inverts the joint information, which adds a little for the uncertainty of the variances.
    np.testing.assert_allclose(errors, mixed.bse_fe, rtol=0.03)
    np.testing.assert_allclose(found.growth.covariance, mixed.cov_re, rtol=2e-3)
    assert found.growth.residual_variance == pytest.approx(mixed.scale, rel=1e-3)
    predicted = [found.predict(row.person, age=row.age) for row in visits.itertuples()]
    np.testing.assert_allclose(predicted, mixed.fittedvalues, rtol=1e-4)
    assert not found.left_out
    assert found.term("g:age").p_value == 0.01


def test_a_persons_shape_follows_their_own_line_to_a_date(cohort):
    rng, person = np.random.default_rng(0), np.repeat(np.arange(12), 4)
    years, rates = rng.integers(2015, 2022, COUNT), rng.normal(0, 0.05, (12, 1, 1)) * cohort.points[0]
    points = cohort.points[person] + (years - 2015)[:, None, None] * rates[person] + rng.normal(0, 0.01, (COUNT, 42, 3))
    identities = tuple(Subject(name, f"p{n}") for name, n in zip(NAMES, person, strict=True))
    table = Covariates.of(subject=NAMES, seen=[f"{year}-01-01" for year in years])
    question = Question(time="seen", align="none", permutations=99)
    found = associate(replace(cohort, points=points, identities=identities), table, question)
    np.testing.assert_allclose(
        found.predicted_shape("p3", seen="2025-01-01").points, cohort.points[3] + 10 * rates[3], atol=0.2
    )


def test_a_balanced_study_of_groups_and_phases_gets_the_split_plot_table():
    rng, (person, phase) = np.random.default_rng(0), np.divmod(np.arange(36), 3)
    y = rng.normal(0, 2, 12)[person] + phase + rng.normal(size=36)
    frame = pd.DataFrame({"person": person.astype(str), "g": person % 2, "phase": np.array(list("abc"))[phase], "y": y})
    found = measured(frame, ask("g * phase", pair_by="person"))
    between = anova_lm(smf.ols("y ~ g", frame.groupby("person")[["g", "y"]].mean()).fit())
    within = anova_lm(smf.ols("y ~ person + phase", frame).fit())
    crossed = smf.ols("y ~ person + phase + I(g * (phase == 'b')) + I(g * (phase == 'c'))", frame).fit()
    interaction = anova_lm(smf.ols("y ~ person + phase", frame).fit(), crossed)
    phase_f = within["mean_sq"]["phase"] / (interaction["ssr"][1] / 20)
    expected = [[between["F"]["g"], 10], [phase_f, 20], [interaction["F"][1], 20]]
    np.testing.assert_allclose([[term.f_statistic, term.error_df] for term in found.terms], expected, rtol=1e-6)


@pytest.mark.parametrize("tags", [("_L", "_R"), ("_left_femur", "_right_femur"), ("_pre", "_post")])
def test_the_shapes_of_one_person_count_once_however_they_are_named(cohort, tags):
    names = [f"s{n}{tag}" for n in range(24) for tag in tags]
    table = Covariates.of(subject=names, g=np.arange(COUNT) < 24)
    for question in (Question("g", permutations=99), ask("g")):
        found = associate(Cohort(names, cohort.points), table, question)
        assert (found.people, found.degrees_of_freedom) == (24, (1, 22))


def test_allometry_is_found_and_taken_out(frame, cohort, table):
    mean, in_v = cohort.points[0] - cohort.points[0].mean(axis=0), (frame["b"] == "v").to_numpy()
    log_size = np.random.default_rng(0).normal(0, 0.3, COUNT)
    shapes = mean * (1 + (0.1 * log_size * (1 + in_v))[:, None, None] * (1, 0, -1))
    shapes = shapes + np.random.default_rng(1).normal(0, 0.05, shapes.shape)
    grown = replace(cohort, points=shapes * np.exp(log_size)[:, None, None])
    found = associate(grown, table, ask("size * b"))
    assert (found.alignment, found.terms[0].p_value, found.terms[2].p_value) == ("similarity", 0.01, 0.01)
    assert np.corrcoef(found.terms[0].scores, log_size)[0, 1] > 0.9
    common, separate = (size_corrected(grown, table, ask(formula)) for formula in ("size + b", "size * b"))
    assert separate.points[in_v].std(axis=0).mean() < common.points[in_v].std(axis=0).mean() / 2
    assert (
        associate(separate, table, ask("x", align="none")).term().sum_of_squares < found.terms[0].sum_of_squares / 100
    )


def test_the_group_that_varies_more_is_named(frame, cohort, table):
    mean, wide = cohort.points.mean(axis=0), (frame["a"] == "q").to_numpy()
    noise = np.random.default_rng(0).normal(size=cohort.points.shape) * np.where(wide, 2, 1)[:, None, None]
    found = associate(replace(cohort, points=mean + noise), table, Question("a", align="none", permutations=199))
    spread = found.term().spread
    np.testing.assert_allclose(spread.deviations[1], np.sqrt(noise[wide].var(axis=0, ddof=1).sum(axis=1).mean()))
    assert [p <= 0.05 for p in (spread.p_value, *spread.pairs.values())] == [True, True, False, True]
    assert "The spread differs significantly by a" in findings(found)[1]


def test_results_say_who_was_left_out_and_what_was_joined_on(frame, cohort, table):
    doubted = replace(
        cohort.without("s000"), left_out=(LeftOut("s000", "liver", "it is in metres"),), notes=("Read so.",)
    )
    values = np.where(np.arange(COUNT - 1) == 0, np.nan, frame["y"][1:])
    found = associate(Response(doubted, values, "mass"), table, ask("a", levels={"a": ["r", "p", "q"]}))
    assert found.left_out == {"s000": "it is in metres", "s001": "no value for mass"}
    assert (found.joined_on, found.variables["a"].groups) == ("subject", ("r", "p", "q"))
    assert {"Read so.", table.join(NAMES).statement} <= set(sample_notes(found))


def test_whole_numbers_are_asked_about(cohort):
    table = Covariates.of(subject=NAMES, site=np.arange(COUNT) % 3 + 1)
    with pytest.raises(AmbiguityError):
        associate(cohort, table, ask("site"))
    assert [associate(cohort, table, ask("site", **{how: "site"})).term().df for how in ("categorical", "numeric")] == [
        2,
        1,
    ]


def test_renaming_the_subjects_changes_no_p_value(frame, cohort, table):
    names = NAMES[::-1]
    other = Covariates.of(subject=names, **{name: frame[name].tolist() for name in frame})
    first, second = (
        associate(*each, ask("a * b")) for each in ((cohort, table), (replace(cohort, subjects=names), other))
    )
    assert [term.p_value for term in first.terms] == [term.p_value for term in second.terms]


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (ask("ward + a"), "a cannot be told apart from that of ward"),
        (ask("a + height"), "no covariate named 'height'"),
        (ask("log(y)"), "needs values above 0"),
        (ask("spline(a)"), "a is not numeric"),
        (ask("ward * spline(x, 10) + spline(y, 10)"), "too few subjects"),
        (ask("a", adjust="a"), "is in the formula"),
        (ask("a + y", response="y"), "it is in the model"),
        (Question(time="x"), "growth needs at least 3 people"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(cohort, table, question, cause):
    with pytest.raises(ShapeStudioError, match=cause):
        associate(cohort, table, question)
