"""Which subject and structure each file stands for, from its name and its folders."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from natsort import natsorted, ns

from shapestudio.core.ambiguity import (
    LAYOUTS,
    ONE_STRUCTURE,
    STRUCTURE_FOLDERS,
    SUBJECT_FOLDERS,
    AmbiguityError,
    Interpretation,
)
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.words import counted, listed
from shapestudio.formats.discovery import (
    Found,
    Search,
    ShapeFile,
    as_text,
    in_natural_order,
    known_suffix,
    scans_note,
    stem_of,
)
from shapestudio.formats.exports import QUALITY_TABLE
from shapestudio.formats.name_roles import Role, are_different_anatomy, is_generic, role_of

_SEPARATOR = r"[-_. ]+"
_DICOM_UID = re.compile(r"[._-]?\d+(\.\d+){4,}")
_UNNAMED = "shape"
# Roles this far apart settle a layout. Closer ones need the likelier subjects to be several times as many.
_CLEAR_MARGIN = 2
_CLEAR_RATIO = 3
_PREVIEW_FILES = 20


def name_files(found: Found, search: Search, layout: str = "") -> list[ShapeFile]:
    """Give each file its subject and structure.

    Parameters
    ----------
    found : Found
        The files. Its ``notes`` gain any scans that were passed over, and its ``refused`` any file that repeats
        another's subject and structure.
    search : Search
        The search that found them.
    layout : {"", "subject/structure", "structure/subject", "one-structure"}
        What folders and files stand for. By default, the names must show it.

    Returns
    -------
    list of ShapeFile
        By structure and then by subject, in natural order.

    Raises
    ------
    AmbiguityError
        If the names allow several layouts.
    """
    if layout and layout not in LAYOUTS:
        raise ShapeStudioError(f"'{layout}' is not a layout; choose {listed(LAYOUTS, 'or')}")
    # A file that its reader will refuse at sight says nothing about the layout.
    endings = (*search.suffixes, *search.fallbacks)
    sound = {path: None for path in found.paths if known_suffix(path, endings) and path.is_file()}
    files = _named(_Names(list(sound)), found, search, layout) if sound else []
    files += [ShapeFile(path, path.name, str(path.parent)) for path in found.paths if path not in sound]
    unique: dict[tuple[str, str], ShapeFile] = {}
    for file in files:
        first = unique.setdefault((file.structure, file.subject), file)
        if first is not file:
            found.refused.append(FileError(file.path, f"names the same subject as {first.path}"))
    return [unique[key] for key in natsorted(sorted(unique), alg=ns.IGNORECASE)]


class _Names:
    """Each file's ``stems``, the name of its folder in ``folders``, and in ``short`` its stem less that name."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self.stems = {path: stem_of(path) for path in paths}
        self.levels = _differing_folders(paths)
        self.folders = self._folder_names()
        self.short = {path: _without(self.stems[path], self.folders[path]) for path in paths}
        self.folder_count = len({path.parent for path in paths})
        self.repeat = len(set(self.short.values())) < len(
            set(zip(self.folders.values(), self.short.values(), strict=True))
        )

    def read_as(self, layout: str) -> list[ShapeFile]:
        """The files under one of the layouts."""
        stems, folders = self.stems, self.folders
        if layout == SUBJECT_FOLDERS:
            owners = {path: _owner_of(path.parent) for path in stems} if self.folder_count == 1 else folders
            return self.files(owners, self.short)
        if layout == STRUCTURE_FOLDERS:
            # liver/s01_liver and spleen/s01_spleen are of one subject.
            is_shared = self.repeat and len(set(self.short.values())) < len(set(stems.values()))
            return self.files(self.short if is_shared else stems, folders)
        if self.folder_count > 1 and len(set(stems.values())) < len(stems):
            stems = {path: f"{folders[path]}_{stem}" for path, stem in stems.items()}
        structure = as_text(Path(os.path.commonpath([path.parent for path in stems])).name) or _UNNAMED
        return self.files(stems, dict.fromkeys(stems, structure))

    def files(self, subjects: Mapping[Path, str], structures: Mapping[Path, str]) -> list[ShapeFile]:
        """The files with these names."""
        return [ShapeFile(path, subjects[path], structures[path]) for path in self.paths]

    def _folder_names(self) -> dict[Path, str]:
        """Each folder's own name or, where those repeat (``case1/meshes``), the parts of its path that differ."""
        parents = {path.parent for path in self.paths}
        outer = {path: levels[0] if levels else "" for path, levels in self.levels.items()}
        is_nested = any(len(levels) > 1 for levels in self.levels.values())
        # case1/image/ct and case1/labels/liver are of one subject; case1/ed/lv and case1/es/lv are of two.
        is_enough = len({(outer[path], stem) for path, stem in self.stems.items()}) == len(self.paths)
        if is_nested and is_enough and all(outer.values()) and role_of(set(outer.values())) >= Role.SERIAL:
            return outer
        if len({parent.name for parent in parents}) == len(parents):
            return {path: as_text(path.parent.name) or _UNNAMED for path in self.paths}
        return {path: "_".join(levels) or as_text(path.parent.name) for path, levels in self.levels.items()}


def _named(names: _Names, found: Found, search: Search, layout: str) -> list[ShapeFile]:
    if layout:
        return names.read_as(layout)
    if found.cohort and _fills_every_folder(found, names):
        return _as_written(found, names)
    return _by_evidence(names) or _without_scans(names, found, search)


def _fills_every_folder(found: Found, names: _Names) -> bool:
    """Whether each folder holds some of our cohort's meshes, or of its subjects."""
    subjects = set(map(stem_of, found.cohort))
    return len({path.parent for path, stem in names.stems.items() if stem in subjects}) == names.folder_count


def _as_written(found: Found, names: _Names) -> list[ShapeFile]:
    """A cohort of ours has a folder for each structure, and knows the names that no file may have."""
    # The folder of a lone structure is the user's to name.
    members = {path.parent: own.structure for path, own in found.cohort.items()}
    true_names = {folder: name for folder, name in members.items() if not (folder / QUALITY_TABLE).exists()}
    subjects = {path: own.subject for path, own in found.cohort.items()}
    return names.files(
        names.stems | subjects, {path: true_names.get(path.parent) or name for path, name in names.folders.items()}
    )


def _by_evidence(names: _Names) -> list[ShapeFile] | None:
    """The files under the one layout that their names allow; None if they allow several."""
    folders, short = set(names.folders.values()), set(names.short.values())
    if names.folder_count == 1:
        is_one_subject = are_different_anatomy(short)
        return _split_stems(names) or names.read_as(SUBJECT_FOLDERS if is_one_subject else STRUCTURE_FOLDERS)
    if len(short) == 1 and (files := _two_folder_levels(names)):
        return files
    folder_role, file_role = role_of(folders), role_of(short)
    if not names.repeat:
        if len(folders) == len(names.paths) and not are_different_anatomy(folders):
            return names.read_as(SUBJECT_FOLDERS if are_different_anatomy(short) else ONE_STRUCTURE)
        if folder_role == Role.STRUCTURE:
            return names.read_as(STRUCTURE_FOLDERS)
        return names.read_as(SUBJECT_FOLDERS) if folder_role > 0 and file_role == Role.STRUCTURE else None
    if len(short) == 1:  # only folders that are plainly structures make this one subject
        is_one_subject = are_different_anatomy(folders) or folder_role < 0 < file_role
        return names.read_as(STRUCTURE_FOLDERS if is_one_subject else SUBJECT_FOLDERS)
    margin = folder_role - file_role
    if margin >= _CLEAR_MARGIN or (margin > 0 and len(folders) >= _CLEAR_RATIO * len(short)):
        return names.read_as(SUBJECT_FOLDERS)
    if margin <= -_CLEAR_MARGIN or (margin < 0 and len(short) >= _CLEAR_RATIO * len(folders)):
        return names.read_as(STRUCTURE_FOLDERS)
    return None


def _split_stems(names: _Names) -> list[ShapeFile] | None:
    """One folder whose files are named like ``case1_liver`` or ``liver_case1``."""
    gaps = {path: list(re.finditer(_SEPARATOR, stem)) for path, stem in names.stems.items()}
    count = min(map(len, gaps.values()))
    for index in (*range(count), *range(-1, -count - 1, -1)):
        heads = {path: stem[: gaps[path][index].start()] for path, stem in names.stems.items()}
        tails = {path: stem[gaps[path][index].end() :] for path, stem in names.stems.items()}
        subjects, structures = (heads, tails) if index >= 0 else (tails, heads)
        people = set(subjects.values())
        if len(people) < len(subjects) and role_of(people) > 0 and are_different_anatomy(set(structures.values())):
            return names.files(subjects, structures)
    return None


def _two_folder_levels(names: _Names) -> list[ShapeFile] | None:
    """Files that share one name, as in ``liver/case1/mesh`` or ``case1/liver/mesh``."""
    if all(len(levels) == 2 for levels in names.levels.values()):
        outer, inner = ({path: levels[index] for path, levels in names.levels.items()} for index in (0, 1))
        for subjects, structures in ((outer, inner), (inner, outer)):
            if are_different_anatomy(set(structures.values())):
                return names.files(subjects, structures)
    return None


def _without_scans(names: _Names, found: Found, search: Search) -> list[ShapeFile]:
    """The names may be unclear only because scans lie among the labels. Failing that, the user must say."""
    groups: dict[tuple[bool, str], list[Path]] = {}
    for path in names.paths:
        groups.setdefault((True, names.folders[path]), []).append(path)
        if names.repeat:
            groups.setdefault((False, names.short[path]), []).append(path)
    scans = {name: paths for (_, name), paths in groups.items() if all(map(search.is_scan, paths))}
    passed_over = {path for paths in scans.values() for path in paths}
    if scans and (rest := [path for path in names.paths if path not in passed_over]):
        found.notes += [scans_note(name, len(paths)) for name, paths in scans.items()]
        names = _Names(rest)
        if files := _by_evidence(names):
            return files
    raise _ambiguity(names)


def _ambiguity(names: _Names) -> AmbiguityError:
    top = Path(os.path.commonpath(names.paths))
    folders = listed(in_natural_order(set(names.folders.values())), most=3)
    interpretations = []
    for layout in (SUBJECT_FOLDERS, STRUCTURE_FOLDERS, ONE_STRUCTURE):
        files = names.read_as(layout)
        rows = [(as_text(file.path.relative_to(top).as_posix()), file.subject, file.structure) for file in files]
        preview = (("file", "subject", "structure"), *rows[:_PREVIEW_FILES])
        interpretations.append(Interpretation("layout", layout, described(files), preview))
    return AmbiguityError(f"the names in {top} do not show what the folders {folders} stand for", interpretations)


def described(files: Collection[ShapeFile]) -> str:
    """A phrase such as "4 subjects (case1, case2 and 2 more) with 1 structure (liver)"."""

    def some(names: Iterable[str], noun: str) -> str:
        distinct = in_natural_order(set(names))
        return f"{counted(len(distinct), noun)} ({listed(distinct, most=2)})"

    subjects, structures = (file.subject for file in files), (file.structure for file in files)
    return f"{some(subjects, 'subject')} with {some(structures, 'structure')}"


def _differing_folders(paths: Collection[Path]) -> dict[Path, list[str]]:
    """The names of each file's folders, outermost first, less those that all files share."""
    parents = {path.parent for path in paths}
    shared = set.intersection(*(set(enumerate(parent.parts)) for parent in parents))
    levels = {
        parent: [as_text(part) for depth, part in enumerate(parent.parts) if (depth, part) not in shared]
        for parent in parents
    }
    return {path: levels[path.parent] for path in paths}


def _without(stem: str, folder: str) -> str:
    """``case1_liver`` and ``liver_case1`` in the folder ``case1`` are ``liver``. A DICOM UID names nothing."""
    stem = _DICOM_UID.sub("", stem) or _UNNAMED
    name = re.escape(folder)
    return re.sub(rf"^{name}{_SEPARATOR}|{_SEPARATOR}{name}$", "", stem, count=1, flags=re.IGNORECASE) or stem


def _owner_of(folder: Path) -> str:
    """The subject that a folder is named after: ``case1/segmentations`` is of ``case1``."""
    return as_text((folder.parent if is_generic(folder.name) else folder).name or folder.name) or _UNNAMED
