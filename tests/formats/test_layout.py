import random
from itertools import product

import pytest

from shapestudio.core.ambiguity import AmbiguityError
from shapestudio.formats.discovery import Search, find_files
from shapestudio.formats.layout import name_files

SEARCH = Search((".ply", ".nii.gz"), is_scan=lambda path: path.read_text() == "scan")
CASES = ["case01", "case02", "case03", "case04"]
VERTEBRAE = [f"vertebrae_L{level}" for level in range(1, 6)]
ORGANS = ["liver", "kidney_left", "kidney_right"]


def make(folder, names, text=""):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(folder, layout=""):
    found = find_files([folder], SEARCH)
    files = name_files(found, SEARCH, layout)
    assert not found.refused
    return {(file.subject, file.structure) for file in files}


@pytest.mark.parametrize("pattern", ["{0}/{1}.ply", "{1}/{0}.ply", "{0}/{0}_{1}.ply", "{1}/{0}_{1}.ply"])
@pytest.mark.parametrize(
    ("subjects", "structures"),
    [
        (CASES, VERTEBRAE),
        (CASES[:2], [f"part{number}" for number in range(1, 9)]),
        (CASES, ["Leber", "Milz"]),
        (CASES[:1], ORGANS),
        (["alice", "bob"], VERTEBRAE),
        (["alice", "bob"], ["L1", "L2", "L3"]),
        (["alice", "bob"], [f"rib_left_{number}" for number in range(1, 6)]),
        (["1", "2", "10"], ["ed", "es"]),
        (["z009", "z019"], ["femur_r", "hip_l", "hip_r", "sacrum"]),
        (["label_1", "label_10"], ["liver", "spleen", "left-kidney"]),
        (["hippocampus_001", "hippocampus_004"], ["label_1", "label_2", "label_3"]),
        (["sub-01", "sub-02"], ["tooth_11", "tooth_12", "tooth_21"]),
    ],
)
def test_clear_names_are_read_alike_whichever_level_they_are_on(tmp_path, pattern, subjects, structures):
    make(tmp_path, (pattern.format(*pair) for pair in product(subjects, structures)))
    assert read(tmp_path) == set(product(subjects, structures))


@pytest.mark.parametrize(
    "pattern", ["{0}_{1}.ply", "{1}-{0}.ply", "{0}/{1}/mesh.ply", "{1}/{0}/mesh.ply", "{0}/meshes/{1}.ply"]
)
@pytest.mark.parametrize("structures", [ORGANS, VERTEBRAE])
def test_different_organs_are_never_the_subjects_of_one_structure(tmp_path, pattern, structures):
    make(tmp_path, (pattern.format(*pair) for pair in product(CASES, structures)))
    assert read(tmp_path) == set(product(CASES, structures))


@pytest.mark.parametrize(
    "names",
    [
        ["s1_left_femur", "s1_right_femur", "s2_left_femur", "s2_right_femur"],
        ["liver_01", "liver_02", "liver_03"],
        ["human_femur", "chimp_femur"],
        ["skull_01", "cranium_02"],
        ["C1", "C2", "T1", "T2"],
        ["sub-verse010_segment_20", "sub-verse013_segment_20"],
    ],
)
def test_a_plain_folder_is_one_structure(tmp_path, names):
    make(tmp_path, (f"bones/{name}.ply" for name in names))
    assert read(tmp_path) == {(name, "bones") for name in names}


@pytest.mark.parametrize(
    ("labels", "scans"),
    [
        ("{0}/segmentations/{1}.nii.gz", "{0}/ct.nii.gz"),
        ("{0}/labels/{1}.nii.gz", "{0}/image/ct.nii.gz"),
        ("{1}/{0}.nii.gz", "{0}_0000.nii.gz"),
    ],
)
def test_scans_do_not_hide_their_labels(tmp_path, labels, scans):
    make(tmp_path, (labels.format(*pair) for pair in product(CASES, ORGANS)))
    make(tmp_path, map(scans.format, CASES), "scan")
    assert read(tmp_path) - set(product(CASES, ["ct"])) == set(product(CASES, ORGANS))


def test_oddly_named_scans_raise_no_question(tmp_path):
    make(tmp_path, ["Masken/a.nii.gz", "Masken/b.nii.gz"])
    make(tmp_path, ["Bilder/a.nii.gz", "Bilder/b.nii.gz"], "scan")
    assert read(tmp_path) == {("a", "Masken"), ("b", "Masken")}


@pytest.mark.parametrize(
    ("folders", "files"), [(["anna", "bert"], ["Leber", "Milz"]), (["1", "2"], ["1", "2", "3"]), ("AB", [])]
)
def test_unclear_names_are_refused_with_each_reading(tmp_path, folders, files):
    names = [f"{folder}/{name}.ply" for folder in folders for name in files or (f"{folder}x", f"{folder}y")]
    make(tmp_path, names)
    with pytest.raises(AmbiguityError, match=r"--layout subject/structure.*--layout structure/subject") as caught:
        read(tmp_path)
    for reading in caught.value.interpretations:
        assert read(tmp_path, reading.value) == {row[1:] for row in reading.preview[1:]}
    assert {subject for subject, _ in read(tmp_path, "subject/structure")} == set(folders)
    assert len({subject for subject, _ in read(tmp_path, "one-structure")}) == len(names)


def test_any_count_of_subjects_and_structures_is_read_rightly_or_refused(tmp_path):
    rng = random.Random(0)
    subjects = ["case{}", "P{:02}", "{:03}", "sub-{}", "kits_{:05}", "Maus {:04}"]
    structures = ["label_{}", "vertebrae_T{}", "segment{}", "rib_right_{}", "Teil{}", "{}"]
    refusals = 0
    for trial in range(60):
        people = list(map(rng.choice(subjects).format, rng.sample(range(1, 99), rng.randint(2, 6))))
        parts = list(map(rng.choice(structures).format, range(1, rng.randint(3, 9))))
        pattern = rng.choice(["{0}/{1}.ply", "{1}/{0}.ply"])
        make(tmp_path / str(trial), (pattern.format(*pair) for pair in product(people, parts)))
        try:
            assert read(tmp_path / str(trial)) == set(product(people, parts))
        except AmbiguityError:
            refusals += 1
    assert refusals < 12
