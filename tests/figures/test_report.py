import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from shapestudio.analysis.evaluation.model_quality import model_quality
from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.covariates import Column, Covariates
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import LeftOut
from shapestudio.figures.report.page import report_html
from shapestudio.samples.covariates import synthetic_study
from shapestudio.study.settings import ComparisonSettings, Settings
from shapestudio.study.steps.report import Report, report_structures

MARKUP = "<script>$x$</script>"
QUICK = {"settings": Settings(components=1), "comparison": ComparisonSettings(("pca",), 2)}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report():
    cohorts, table = synthetic_study(12, 1)
    liver = cohorts["liver"]
    names = (f"{MARKUP}肝--\x07", *liver.subjects[1:])
    points = liver.points.copy()
    points[0] *= 3
    groups = Column.of(MARKUP, [text.replace("patient", f"</svg>{MARKUP}") for text in table.columns[1].texts])
    return Report(
        cohorts={MARKUP: Cohort(names, points, liver.faces, MARKUP)},
        title=f"{MARKUP} {{{{ 7 * 7 }}}}",
        quality=[
            {"subject": "lost", "structure": "x", "status": "left out", "notes": MARKUP},
            {"subject": names[1], "structure": "x", "status": "ok", "surface_mean": 0.25},
        ],
        covariates=Covariates((Column.of("subject", names), groups, table.columns[2])),
        questions=(Question(MARKUP, ("age",), permutations=99),),
        **QUICK,
    )


@pytest.fixture(scope="module")
def html(report):
    return report_html(report)


def test_users_text_stays_text_and_nothing_is_fetched(html, report):
    page = Page(html)
    assert not page.tags & {"script", "link", "iframe", "object"}
    assert report.title in page.text
    assert f"{MARKUP}肝" in page.text
    assert all(link.startswith(("#", "data:image/png")) for link in page.links)


def test_it_has_the_numbers_and_a_source_for_each_citation(html, report):
    found, text = associate(report.cohorts, report.covariates, report.questions[0]), Page(html).text
    for words in (f"F(1, 9) = {found.f_statistic:.2f}", "0.25 (0.25)", "lost", "99 draws", "Confusion matrix"):
        assert words in text
    methods, _, references = text.rpartition("References")
    assert list(dict.fromkeys(re.findall(r"\[\d\]", methods))) == re.findall(r"\[\d\]", references)


def test_it_repeats_exactly(html, report):
    assert report_html(report) == html


def test_results_at_hand_are_not_computed_again(report):
    question = Question("age", permutations=99)
    known = associate(report.cohorts, report.covariates, question)
    known = replace(known, terms=(replace(known.term(), f_statistic=123.45),))
    assert "= 123.45" in report_html(replace(report, questions=(question,), associations={question: known}))


def test_a_paired_study_gets_the_numbers_of_evaluate(livers):
    table = Covariates.of(subject=livers.subjects, person=[n // 2 for n in range(10)], side=[0, 1] * 5)
    paired = Report({"liver": livers}, covariates=table, questions=(Question("side", pair_by="person"),), **QUICK)
    (found,) = report_structures(paired)
    expected = evaluate(livers, ["pca"], [1, 2], people={name: n // 2 for n, name in enumerate(livers.subjects)})
    assert found.quality.evaluation.errors["pca"].hausdorff == pytest.approx(expected.errors["pca"].hausdorff)
    assert found.model.training_size == 10

    leaky = model_quality(livers, ["pca"], 2)
    for at_hand in ({"evaluations": {"liver": leaky.evaluation}}, {"model_qualities": {"liver": leaky}}):
        (again,) = report_structures(replace(paired, **at_hand))
        assert again.quality.evaluation.people == expected.people


def test_the_report_says_who_was_left_out_and_how_the_table_was_joined(livers):
    cohort = replace(livers, left_out=(LeftOut("case_99", "liver", "it is cut off"),), notes=("Read as metres.",))
    table = Covariates.of(patient=livers.subjects, age=range(40, 50))
    text = Page(report_html(Report({"liver": cohort}, covariates=table, **QUICK))).text
    assert [text.count(each) for each in ("case_99 (it is cut off)", "Read as metres.", "column 'patient'")] == [1] * 3


def test_two_point_sets_still_give_a_report(livers):
    html = report_html(Report({"marks": Cohort(livers.subjects[:2], livers.points[:2, :8], structure="marks")}))
    assert "PCA of 2 subjects with 1 component explains 100.0%" in html
    assert "Leave-one-out needs at least 3 subjects" in html
