import runpy
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

from shapestudio import load_project, report_of, save_project
from shapestudio.core.progress import SILENT
from shapestudio.figures.report.blocks import Chapter, Section
from shapestudio.figures.report.results import joined_chapters, result_chapters
from shapestudio.study.export import script
from shapestudio.study.results.evaluation import COUPLED_EVALUATION
from shapestudio.study.results.kind import ResultKind, Task
from shapestudio.study.results.registry import result_kinds
from shapestudio.study.results.segmentation import SEGMENTATION, scan_fingerprint
from shapestudio.study.sample_studies import study_of
from shapestudio.study.state import Result
from shapestudio.study.status import cohort_status_of
from shapestudio.study.storage import stored_kinds

VERSION_1 = Path(__file__).parents[1] / "storage" / "synthetic_v1.ssp"


@dataclass(frozen=True, eq=False)
class Extents:
    millimetres: np.ndarray


EXTENTS = ResultKind[int, Extents](
    "extents",
    "Measuring",
    inputs=lambda task: task.cohort_fingerprint,
    compute=lambda task, _: Extents(np.ptp(task.cohort.points[..., task.options], axis=1)),
    stored={"Extents": Extents},
    script=lambda results: (f"axis = {result.task.options!r}\n" for result in results),
)


def current_tags(study):
    status = cohort_status_of(study)
    return {kind.tag for kind in result_kinds() if kind.current(study, status)}


def test_tags_are_unique_and_every_report_function_exists():
    kinds = result_kinds()
    assert len({kind.tag for kind in kinds}) == len(kinds)
    assert all(callable(resolve_name(kind.report)) for kind in kinds if kind.report)


def test_results_of_version_1_are_current_until_what_they_read_changes(tmp_path):
    study = load_project(VERSION_1)
    everything = {"model", "evaluation", "quality", "answer", "coupled model", "coupled evaluation"}
    assert current_tags(study) == everything
    save_project(tmp_path / "again.ssp", study)
    assert current_tags(load_project(tmp_path / "again.ssp")) == everything
    assert current_tags(replace(study, covariates=None)) == everything - {"answer"}
    reread = replace(study.covariates, missing=("age=61",))
    assert current_tags(replace(study, covariates=reread)) == everything - {"answer"}
    assert current_tags(study.including(study.subjects[:1], False)) == set()


def test_a_segmentation_of_version_1_belongs_to_its_scan():
    study = load_project(VERSION_1)
    status, scope = cohort_status_of(study), scan_fingerprint(study.scan)
    stored = Result(SEGMENTATION.inputs(Task(study, status, scope, False)), "surfaces", None)
    results = stored_kinds.MIGRATIONS[2]["Study"]({"results": {"segmentation": stored}})["results"]
    study = replace(study, results={**study.results, **results})
    assert SEGMENTATION.current_value(study, status, scope) == "surfaces"


def test_a_declared_kind_is_stored_scripted_and_goes_out_of_date(livers, tmp_path, monkeypatch):
    for module in (stored_kinds, script):
        monkeypatch.setattr(module, "result_kinds", lambda: [*result_kinds(), EXTENTS])
    monkeypatch.setattr(stored_kinds, "STORED_KINDS", stored_kinds._schema()[0])
    study = study_of({"liver": livers})
    result = EXTENTS.run(Task(study, cohort_status_of(study), "liver", 2))
    save_project(tmp_path / "a.ssp", study.with_result(EXTENTS.key("liver"), result))

    opened = load_project(tmp_path / "a.ssp")
    found = EXTENTS.current_value(opened, cohort_status_of(opened), "liver")
    np.testing.assert_array_equal(found.millimetres, np.ptp(livers.points[..., 2], axis=1))
    script.write_script(tmp_path / "again.py", opened)
    assert runpy.run_path(tmp_path / "again.py")["axis"] == 2
    for edited in (opened.including(livers.subjects[:1], False), opened.without_structure("liver")):
        assert not EXTENTS.current(edited, cohort_status_of(edited))


def test_two_classes_cannot_share_a_tag(monkeypatch):
    monkeypatch.setattr(stored_kinds, "result_kinds", lambda: [replace(EXTENTS, stored={"Cohort": Extents})])
    with pytest.raises(TypeError, match="Cohort"):
        stored_kinds._schema()


def test_a_kind_adds_its_chapter_before_the_methods():
    study = load_project(VERSION_1)
    assert COUPLED_EVALUATION in {result.kind for result in report_of(study).results}
    own = [Chapter(title, [Section(title, [])]) for title in ("Cohort", "Methods")]
    chapters = joined_chapters(
        [*own, *result_chapters(COUPLED_EVALUATION.current(study, cohort_status_of(study)), SILENT)]
    )
    assert [chapter.title for chapter in chapters] == ["Cohort", "Coupled models", "Methods"]
    assert chapters[1].sections[0].title == "The methods compared: rv from lv"
