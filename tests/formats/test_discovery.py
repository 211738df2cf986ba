import shutil

import pytest

from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.discovery import Search, find_files
from shapestudio.formats.exports import exporting
from tests.formats.test_layout import make

SUBJECTS = ("s1", "s2", "s3")


def cohort(folder, structures=("",)):
    places = {
        f"{structure}/{subject}.ply".lstrip("/"): f"{subject},{structure or 'shape'}"
        for structure in structures
        for subject in SUBJECTS
    }
    make(folder, places)
    rows = (f"{names},{place},sha256:0\n" for place, names in places.items())
    (folder / "quality.csv").write_text("subject,structure,file,checksum\n" + "".join(rows))
    return set(places)


def results(folder, *names):
    with exporting(folder):
        for name in names:
            write_bytes(folder / name, b"result")


def found(top, *paths, originals=False):
    search = Search((".ply", ".stl", ".vtp", ".nii.gz"), (".fcsv",), originals=originals)
    outcome = find_files(paths or [top], search)
    assert not outcome.refused
    return {path.relative_to(top).as_posix() for path in outcome.paths}


@pytest.mark.parametrize("structures", [("",), ("liver", "spleen")])
@pytest.mark.parametrize("place", [".", "out", "liver"])
@pytest.mark.parametrize("originals", [False, True])
def test_results_anywhere_in_a_cohort_leave_it_as_it_was(tmp_path, structures, place, originals):
    meshes = cohort(tmp_path, structures)
    results(tmp_path / place, "map.vtp", "mode_1_plus2sd.ply", "new.ply", "s1.nii.gz")
    assert found(tmp_path, originals=originals) == meshes
    assert "written by ShapeStudio" in find_files([tmp_path], Search([".ply"])).notes[0]


@pytest.mark.parametrize("raw", ["{}.stl", "{}/liver.nii.gz", "{}/liver.ply", "liver/{}.stl"])
@pytest.mark.parametrize("place", [".", "out"])
@pytest.mark.parametrize("structures", [("",), ("liver",)])
def test_a_cohort_written_among_its_originals_is_not_one_of_them(tmp_path, raw, place, structures):
    originals = set(map(raw.format, SUBJECTS))
    make(tmp_path, originals)
    meshes = cohort(tmp_path / place, structures)
    assert found(tmp_path, originals=True) == originals
    assert found(tmp_path / place) == meshes
    if place == "out":
        assert found(tmp_path) == originals
        assert found(tmp_path, *tmp_path.iterdir(), originals=True) == originals


def test_a_cohort_is_the_meshes_now_in_its_folder(tmp_path):
    cohort(tmp_path, ("label_1", "label_2"))
    (tmp_path / "label_1").rename(tmp_path / "liver")
    (tmp_path / "label_2/s1.ply").rename(tmp_path / "label_2/s9.ply")
    expected = {*(f"liver/{name}.ply" for name in SUBJECTS), *(f"label_2/s{number}.ply" for number in (2, 3, 9))}
    assert found(tmp_path) == found(tmp_path, originals=True) == expected


def test_results_load_when_they_are_what_is_asked_for(tmp_path):
    meshes = cohort(tmp_path)
    results(tmp_path / "fitted", "a.ply", "b.ply", "mean.ply")
    results(tmp_path / "modes", "mean.ply")
    assert found(tmp_path / "fitted") == {"a.ply", "b.ply"}
    assert found(tmp_path / "modes") == {"mean.ply"}
    assert found(tmp_path, tmp_path, tmp_path / "fitted/a.ply") == meshes | {"fitted/a.ply"}


def test_results_are_passed_over_among_landmarks_in_a_wildcard_and_after_copying(tmp_path):
    make(tmp_path, ["marks/a.fcsv", "meshes/a.ply"])
    results(tmp_path / "marks", "map.vtp", "mean.ply")
    assert found(tmp_path / "marks") == {"a.fcsv"}
    shutil.copy(tmp_path / "marks/mean.ply", tmp_path / "meshes")
    assert found(tmp_path, *tmp_path.glob("meshes/*.ply")) == {"meshes/a.ply"}


def test_subfolders_that_are_not_read_are_named(tmp_path):
    make(tmp_path, ["a.ply", "old/b.ply"])
    assert found(tmp_path) == {"a.ply"}
    assert find_files([tmp_path], Search([".ply"])).notes == ["Subfolders beside the shapes were not read: old."]
