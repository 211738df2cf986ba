import pytest

from shapestudio.analysis.statistics.formula import parse_formula, term_name
from shapestudio.core.errors import ShapeStudioError


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("a * b + c", ["a", "b", "a:b", "c"]),
        ("shape ~ a:b + b + a", ["b", "a", "a:b"]),
        ("site / ward", ["site", "site:ward"]),
        ("(a + b + c)^2 - a:b", ["a", "c", "a:c", "b", "b:c"]),
        ("`body mass (kg)` + log(`x~y`) + C(site)", ["body mass (kg)", "log(x~y)", "site"]),
        ("spline(a) + ns(b, 4) + bs(c, df=5) + poly(d, 2)", ["spline(a, 3)", "spline(b, 4)", "bs(c, 5)", "poly(d, 2)"]),
    ],
)
def test_terms_keep_the_formulas_order(text, terms):
    assert [term_name(term) for term in parse_formula(text)] == terms


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a +", "cannot be read"),
        ("body mass", "backticks"),
        ("a - 1", "intercept"),
        ("1", "0 terms"),
        ("volume ~ a", "--response"),
        ("a + (1 | person)", "--pair-by"),
        ("age^2", "poly"),
        ("spline(a, 50)", "2 to 10"),
        ("log(a, 2)", "only a column"),
        ("*".join("abcdefghijklmnopqrstuvwxyz"), "too many"),
        ("(a + b)**40", "too many"),
        ("a*b*c*d*e*f", "63 terms"),
        ("a+" * 600 + "a", "1,000 characters"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(text, cause):
    with pytest.raises(ShapeStudioError, match=cause):
        parse_formula(text)


@pytest.mark.parametrize("form", ["a + {}", "log({})", "{{{}}}", "spline(a, {})"])
def test_no_text_runs_as_code(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ShapeStudioError):
        parse_formula(form.format("open('made', 'w')"))
    assert not list(tmp_path.iterdir())
