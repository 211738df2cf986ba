"""Which of some images or meshes is each subject's."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.file_formats import DICOM, suffixes_of
from shapestudio.core.matching import match_names
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import folded, listed
from shapestudio.formats.discovery import Search, as_text, find_files, stem_of
from shapestudio.formats.volumes.dicom.frames import is_dicom

_FOLDERS_TRIED = 2  # as in case1/ct/image.nii


def images_of(paths: Iterable[Path], cohort: Cohort) -> dict[str, Path]:
    """Each subject's image file or DICOM folder among ``paths``. A person's two sides may share one."""
    paths = list(paths)
    folders = [each for path in paths if path.is_dir() for each in (path, *path.glob("*/"), *path.glob("*/*/"))]
    series = [folder for folder in folders if any(map(is_dicom, sorted(folder.glob("*"))[:3]))]
    suffixes = [suffix for suffix in suffixes_of("volume") if suffix not in DICOM.suffixes]
    found = find_files(paths, Search(suffixes))
    if found.refused and not series:
        raise found.refused[0]
    # An image of one phase does not show another.
    by_person = not any(each.phase for each in cohort.identities)
    return _matched([*found.paths, *series], cohort, "image", by_person)


def meshes_of(paths: Iterable[Path], cohort: Cohort) -> dict[str, Path]:
    """Each subject's mesh file of the cohort's structure among ``paths``."""
    found = find_files(paths, Search(suffixes_of("mesh"), originals=True))
    if found.refused:
        raise found.refused[0]
    return _matched(found.paths, cohort, "mesh", by_person=False)


def _matched(files: Sequence[Path], cohort: Cohort, noun: str, by_person: bool) -> dict[str, Path]:
    """By the file's name, then with its folder's as a phase, then by its folders' names."""
    stems = [stem_of(path) for path in files]
    spellings = [stems, [f"{stem}_{as_text(path.parent.name)}" for stem, path in zip(stems, files, strict=True)]]
    spellings += [
        [as_text(path.parents[level].name) if len(path.parents) > level else "" for path in files]
        for level in range(_FOLDERS_TRIED)
    ]
    chosen: dict[str, Path] = {}
    for names in spellings:
        found = match_names(names, cohort.identities, by_person=by_person, by_prefix=True).found
        for subject in found.keys() - chosen.keys():
            own = [files[index] for index in found[subject]]
            structure = folded(cohort.structure)
            named = [path for path in own if structure in folded(f"{path.parent.name}/{path.name}")]
            if len(own) > 1 and len(named) != 1:
                raise FileError(own[1], f"is a second {noun} for {subject}, after {own[0]}; give only one for each")
            chosen[subject] = (named or own)[0]
    if not chosen:
        raise ShapeStudioError(f"no {noun} is named after one of the subjects ({listed(cohort.subjects, most=3)})")
    return chosen
