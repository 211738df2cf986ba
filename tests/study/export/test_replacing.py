"""A cohort, a project and an export each stay whole, whatever fails while they are replaced."""

import shutil
from dataclasses import replace

import pytest

from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.formats.atomic import all_or_nothing
from shapestudio.formats.points.files import write_particles
from shapestudio.models.fit import fit
from shapestudio.study.export.cohort_folder import CohortFolder
from shapestudio.study.export.results import write_evaluations, write_reconstructions
from shapestudio.study.loading.cohorts import read_shapes
from shapestudio.study.sample_studies import study_of
from shapestudio.study.steps.correspondence import correspond_shapes
from shapestudio.study.storage.project import load_project, save_project
from tests.file_faults import FULL_DISK, fail_each_operation, recovered, states_after_a_kill, tree, without_drafts
from tests.raw_inputs import chiral


def corresponded(folder, subjects, first_seed):
    for seed, subject in enumerate(subjects, first_seed):
        write_particles(folder / f"{subject}.particles", chiral(seed, 1).points)
    return correspond_shapes(read_shapes(folder))


@pytest.fixture(params=["cohort", "project", "evaluation"])
def replacement(request, tmp_path, organs):
    """Writes the earlier version into ``out``, and gives the call that replaces it."""
    out = tmp_path / "out"
    if request.param == "cohort":
        CohortFolder(out, "particles").write(corresponded(tmp_path / "first", "abc", 0))
        result = corresponded(tmp_path / "second", "abd", 3)
        return lambda: CohortFolder(out, "particles").write(result)
    if request.param == "project":
        save_project(out / "a.ssp", study := study_of({"liver": organs["liver"]}))
        return lambda: save_project(out / "a.ssp", replace(study, points=100))
    evaluations = [evaluate(cohort, ["pca"], [1]) for cohort in organs.values()]
    write_evaluations(out, evaluations[:2])
    return lambda: write_evaluations(out, evaluations[2:])


@pytest.mark.parametrize("error", [FULL_DISK, KeyboardInterrupt()], ids=["error", "Ctrl+C"])
def test_whichever_file_operation_fails_the_earlier_version_is_whole(replacement, tmp_path, error):
    assert fail_each_operation(tmp_path / "out", replacement, error) >= 3


def test_a_kill_at_any_moment_leaves_one_version_whole(replacement, tmp_path):
    old = tree(tmp_path / "out")
    states = states_after_a_kill(tmp_path / "out", replacement, tmp_path / "kills")
    new = tree(tmp_path / "out")
    assert {[old, new].index(without_drafts(recovered(state))) for state in states} == {0, 1}


@pytest.mark.parametrize("replacement", ["cohort"], indirect=True)
def test_after_a_kill_the_cohort_is_read_whole_and_can_be_replaced(replacement, tmp_path):
    out = tmp_path / "out"
    states = states_after_a_kill(out, replacement, tmp_path / "kills")
    halfway, new = [state for state in states if not (state / "quality.csv").exists()][-1], tree(out)
    shutil.rmtree(out)
    shutil.copytree(halfway, out)
    assert [shape.subject for shape in read_shapes(halfway)] == ["a", "b", "c"]
    replacement()
    assert tree(out) == new


@pytest.mark.parametrize("replacement", ["evaluation"], indirect=True)
def test_the_tables_of_structures_that_are_no_longer_evaluated_go(replacement, tmp_path):
    replacement()
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["errors.csv", "tests.csv"]


def test_a_subjects_new_result_replaces_only_its_own(livers, tmp_path):
    write_reconstructions(tmp_path, dict.fromkeys("ab", fit(livers).reconstruct(livers.points[0])))
    write_reconstructions(tmp_path, dict.fromkeys("bc", fit(livers).reconstruct(livers.points[1])), "obj")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["a.ply", "b.obj", "c.obj"]


def test_a_project_that_was_moved_aside_by_a_killed_run_still_opens(livers, tmp_path):
    out, study = tmp_path / "out", study_of({"liver": livers})

    @all_or_nothing()
    def save(points):
        for name in ("a.ssp", "b.ssp"):
            save_project(out / name, replace(study, points=points))

    save(100)
    states = states_after_a_kill(out, lambda: save(200), tmp_path / "kills")
    halfway = next(state for state in states if not (state / "a.ssp").exists())
    assert load_project(halfway / "a.ssp").points == 100
