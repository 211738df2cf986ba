import re
from dataclasses import replace

import pytest

import shapestudio as ss
from shapestudio.figures.report.blocks import Chapter, Paragraph, Section, cite, with_references
from shapestudio.figures.report.page import report_html
from shapestudio.samples.phases import synthetic_beats
from shapestudio.study.results.evaluation import EVALUATION, PHASE_EVALUATION
from shapestudio.study.results.kind import Task
from shapestudio.study.results.models import COUPLED_MODEL
from shapestudio.study.sample_studies import study_of
from shapestudio.study.settings import ComparisonSettings, Settings
from shapestudio.study.state import Study
from shapestudio.study.status import cohort_status_of


def titles(html):
    return re.findall(r"<h2[^>]*>(.*?)</h2>", html)


def having_run(study, kind, scope=""):
    return study.with_result(kind.key(scope), kind.run(Task(study, cohort_status_of(study), scope, None)))


@pytest.fixture
def study(organs):
    study = study_of({name: organs[name] for name in ("liver", "spleen")})
    return replace(study, settings=Settings(components=1), comparison=ComparisonSettings(("pca",), 2))


def test_a_project_gets_no_comparison_that_was_never_run(study, monkeypatch):
    compared = ss.report_of(having_run(study, EVALUATION), sections=["comparison", "methods"])
    monkeypatch.setattr("shapestudio.study.steps.report.evaluate", None)
    html = report_html(ss.report_of(study))
    assert titles(html) == ["Cohort", "Shape models", "Methods"]
    assert "Leave-one-out" not in html
    assert "Method comparison" in ss.report_of(having_run(study, EVALUATION)).sections
    html = report_html(compared)
    assert titles(html) == ["Method comparison", "Methods"]
    assert html.count("Each fold had its own alignment") == 1


def test_coupled_models_and_phases_have_their_chapters_and_methods(study):
    html = report_html(ss.report_of(having_run(study, COUPLED_MODEL), sections=["coupled", "methods"]))
    assert titles(html) == ["Coupled models", "Methods"]
    assert "predicted spleen from liver by DC-PCA" in html
    beats = synthetic_beats(subjects=5, phases=3, subdivisions=1)
    study = having_run(Study(phases={beats.structure: beats}), PHASE_EVALUATION, beats.structure)
    html = report_html(ss.report_of(study))
    assert titles(html) == ["Phases", "Methods"]
    assert "held out together" in html


def test_the_command_takes_sections(command, livers, write_cohort, tmp_path):
    folder, page = write_cohort(livers), tmp_path / "a.html"
    assert command("report", folder, "-o", page, "--sections", "Methods,COHORT")[0] == 0
    assert titles(page.read_text("utf-8")) == ["Cohort", "Methods"]
    assert "no section 'results'; it has Cohort" in command("report", folder, "-o", page, "--sections", "results")[2]


def test_works_are_numbered_as_they_are_first_cited():
    texts = [f"{cite('B.')} and {cite('A.')}", f"again {cite('B.')}"]
    done = with_references([Chapter(text, [Section("", [Paragraph(text)])]) for text in texts])
    found = [block.text for chapter in done for section in chapter.sections for block in section.blocks]
    assert found == ["[1] and [2]", "again [1]", "[1] B.", "[2] A."]
