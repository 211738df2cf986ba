"""Which files in a drop are the subjects' shapes, and which only lie among them."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from natsort import natsorted, ns

from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import without_suffix
from shapestudio.core.words import counted, listed
from shapestudio.formats.atomic import recover
from shapestudio.formats.exports import QUALITY_TABLE, OwnFile, own_files
from shapestudio.formats.readable import holds_no_shape

_MAX_DEPTH = 3
# A file with the first ending gives way to its namesake with the second.
_SUPERSEDED_BY = {"_world.particles": "_local.particles", ".nrrd": ".seg.nrrd"}
# Results that are no subject's shape. Their names give them away even after they were copied elsewhere.
_SUMMARY_NAME = re.compile(r"map\.vtp|(mean|mode_.+_(plus|minus)\dsd)\.\w+")


@dataclass(frozen=True)
class ShapeFile:
    """A file, and the subject and structure that its name and folder stand for."""

    path: Path
    subject: str
    structure: str


@dataclass
class Found:
    """The outcome of a search.

    Attributes
    ----------
    paths : list of Path
        The files to read, as absolute paths.
    refused : list of FileError
        Folders that cannot be listed, or that hold no shapes.
    notes : list of str
        Sentences on what was passed over.
    cohort : dict of Path to OwnFile
        Those of ``paths`` that ``correspond`` wrote.
    """

    paths: list[Path] = field(default_factory=list)
    refused: list[FileError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cohort: dict[Path, OwnFile] = field(default_factory=dict)


@dataclass(frozen=True)
class Search:
    """What to look for in folders.

    Attributes
    ----------
    suffixes : collection of str
        The endings of the files that are wanted.
    fallbacks : collection of str
        Endings that count only in a folder that has none of the others.
    is_stray : callable
        Whether a file with a fitting ending holds something else, such as a table of covariates.
    is_scan : callable
        Whether a file is a grey-value image. This may be slow, so it is asked only where it decides something.
    originals : bool
        Where a cohort of ours lies among the files that it was made from, whether those are wanted.
    """

    suffixes: Collection[str]
    fallbacks: Collection[str] = ()
    is_stray: Callable[[Path], bool] = lambda path: False
    is_scan: Callable[[Path], bool] = lambda path: False
    originals: bool = False


def in_natural_order(names: Iterable[str]) -> list[str]:
    """The names sorted as 1, 2, 10, whatever the locale."""
    return natsorted(sorted(names), alg=ns.IGNORECASE)


def known_suffix(path: Path, suffixes: Collection[str]) -> str:
    """The longest of ``suffixes`` that ends the name in any letter case, or an empty string."""
    return max(filter(path.name.lower().endswith, suffixes), key=len, default="")


def as_text(name: str) -> str:
    """A file's name need not be valid Unicode, and a subject's name must be."""
    return name.encode(errors="replace").decode()


def stem_of(path: Path) -> str:
    """The file's name less its format's ending."""
    return as_text(without_suffix(path.name))


def holds_files(folder: Path, suffixes: Collection[str]) -> bool:
    """Whether a search of ``folder`` would meet a shape with one of these endings."""
    return not all(map(holds_no_shape, _files_below(folder, suffixes, [])))


def find_files(paths: Iterable[str | Path], search: Search) -> Found:
    """Find the shapes among files and folders.

    A folder's own files come first: its subfolders count only if it has none, or only scans. What ShapeStudio wrote
    is passed over wherever the user's shapes lie with it. A file that is given by name is handed on even if it is of
    no known kind, for its reader to refuse.

    Parameters
    ----------
    paths : iterable of str or Path
    search : Search

    Returns
    -------
    Found
    """
    found = Found()
    given = list(dict.fromkeys(Path(os.path.normpath(Path(path).absolute())) for path in paths))
    folders = dict.fromkeys(filter(os.path.isdir, given))
    for folder in folders:
        found.paths += _search_folder(folder, search, found)
    found.paths += _named_files([path for path in given if path not in folders], found)
    if search.originals:
        found.paths = _without_their_cohort(found)
    found.paths = _without_superseded(dict.fromkeys(found.paths))
    found.cohort = {path: found.cohort[path] for path in found.paths if path in found.cohort}
    return found


def _search_folder(top: Path, search: Search, found: Found) -> list[Path]:
    """The files to read in one given folder. Refusals, notes and a cohort's files are added to ``found``."""
    unreadable: list[FileError] = []
    endings = (*search.suffixes, *search.fallbacks)
    candidates = list(_files_below(top, endings, unreadable))
    users, cohort, results = _by_author(candidates, found)
    users = _preferred(users, search)
    if _is_cohort_folder(top, cohort):
        added = _added_to(cohort, users)
        others = [path for path in users if path not in added]
        files = _outermost(users, search, found) if search.originals and others else [*cohort, *added]
        if others and not search.originals:
            found.notes.append(f"{_few(top, others)}: passed over, as {top.name} holds a corresponded cohort.")
    else:
        shapes = [path for path in results if not _SUMMARY_NAME.fullmatch(path.name)]
        files = _outermost(users or cohort or _preferred(shapes, search) or _preferred(results, search), search, found)
    kept = set(files)
    if ours := [path for path in (*cohort, *results) if path not in kept and path.suffix != ".csv"]:
        found.notes.append(f"{_few(top, ours)}: written by ShapeStudio, so not taken for subjects.")
    # A subfolder that cannot be listed matters only if the subfolders count.
    if not files or any(path.parent != top for path in files):
        found.refused += unreadable
    if not files and not unreadable:
        kinds = ", ".join(ending for ending in endings if ending.startswith("."))
        found.refused.append(FileError(top, f"holds no shapes ({kinds})"))
    return files


def _files_below(
    folder: Path, suffixes: Collection[str], unreadable: list[FileError], depth: int = _MAX_DEPTH
) -> Iterator[Path]:
    """The folder's files with these endings, then those of its subfolders."""
    try:
        recover(folder)
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
    except OSError as error:
        unreadable.append(FileError(folder, f"cannot be read: {error.strerror}"))
    except FileError as error:
        unreadable.append(error)
    else:
        subfolders = dict.fromkeys(filter(os.path.isdir, entries))
        yield from (path for path in entries if path not in subfolders and known_suffix(path, suffixes))
        for subfolder in subfolders if depth else ():
            yield from _files_below(subfolder, suffixes, unreadable, depth - 1)


def _by_author(paths: Sequence[Path], found: Found) -> tuple[list[Path], list[Path], list[Path]]:
    """The user's files, those of our cohorts, and our other results."""
    ours = own_files(paths)
    users, cohort, results = [], [], []
    for path in paths:
        if path in ours and ours[path].kind == "cohort":
            cohort.append(path)
            found.cohort[path] = ours[path]
        elif path in ours or _SUMMARY_NAME.fullmatch(path.name):
            results.append(path)
        else:
            users.append(path)
    return users, cohort, results


def _preferred(paths: Sequence[Path], search: Search) -> list[Path]:
    """The files with a wanted ending or, failing those, with a fallback's; less the strays."""

    def shapes(suffixes: Collection[str]) -> list[Path]:
        fitting = (path for path in paths if known_suffix(path, suffixes))
        return [path for path in fitting if not (holds_no_shape(path) or search.is_stray(path))]

    return shapes(search.suffixes) or shapes(search.fallbacks)


def _is_cohort_folder(top: Path, cohort: Sequence[Path]) -> bool:
    """Whether ``top`` is where ``correspond`` wrote, or one structure's folder there."""
    depths = {len(path.relative_to(top).parts) for path in cohort}
    return 1 in depths or (2 in depths and (top / QUALITY_TABLE).exists())


def _added_to(cohort: Sequence[Path], users: Sequence[Path]) -> dict[Path, None]:
    """The user's files that have joined a cohort: a further subject, or a structure's folder that is new or renamed."""
    subjects = set(map(stem_of, cohort))
    taken = {(path.parent, stem_of(path)) for path in cohort}
    folders, depth = {path.parent for path in cohort}, min(len(path.parts) for path in cohort)
    is_particles = cohort[0].suffix == ".particles"
    alike = [path for path in users if len(path.parts) == depth and (path.suffix == ".particles") == is_particles]
    folders |= {path.parent for path in alike if stem_of(path) in subjects}
    # A namesake of one of the cohort's meshes shows that the folder also holds what the cohort was made from.
    folders -= {path.parent for path in users if (path.parent, stem_of(path)) in taken}
    return dict.fromkeys(path for path in alike if path.parent in folders)


def _outermost(paths: Sequence[Path], search: Search, found: Found) -> list[Path]:
    """Less the files below a folder that has shapes of its own. Scans give way to the labels below them."""
    by_folder: dict[Path, list[Path]] = {}
    for path in paths:
        by_folder.setdefault(path.parent, []).append(path)
    above = {parent for folder in by_folder for parent in folder.parents}
    scans = [
        by_folder.pop(folder) for folder in sorted(above & set(by_folder)) if _all_scans(by_folder[folder], search)
    ]
    if scans:
        names = in_natural_order({stem_of(path) for group in scans for path in group})
        found.notes.append(scans_note(listed(names, most=2), sum(map(len, scans))))
    below = {folder for folder in by_folder if not by_folder.keys().isdisjoint(folder.parents)}
    if below:
        names = in_natural_order({as_text(folder.name) for folder in below})
        found.notes.append(f"Subfolders beside the shapes were not read: {listed(names)}.")
    return [path for folder, group in by_folder.items() if folder not in below for path in group]


def _all_scans(paths: Iterable[Path], search: Search) -> bool:
    return all(map(search.is_scan, paths))


def scans_note(name: str, count: int) -> str:
    """The sentence that says that scans were not read."""
    return f"{name}: {counted(count, 'grey-value image')} passed over."


def _named_files(paths: Sequence[Path], found: Found) -> list[Path]:
    """Files given one by one. Results among a folder's shapes came with a wildcard or with Select All."""
    for folder in {path.parent for path in paths}:
        recover(folder)
    users, cohort, results = _by_author(paths, found)
    folders = {path.parent for path in (*users, *cohort)}
    if swept_up := {path: None for path in results if path.parent in folders}:
        names = listed((as_text(path.name) for path in swept_up), most=3)
        found.notes.append(f"{names}: written by ShapeStudio, so not taken for subjects.")
    return [path for path in paths if path not in swept_up]


def _without_their_cohort(found: Found) -> list[Path]:
    """Less a cohort whose originals were all given too, as by ``cases/*`` with the cohort in ``cases/out``."""
    users = [path for path in found.paths if path not in found.cohort]
    cohort = [path for path in found.paths if path in found.cohort]
    user_folders = {path.parent for path in users}
    beside = {path.parent.parent for path in cohort if (path.parent.parent / QUALITY_TABLE).exists()}
    if not cohort or any(folder.parent in beside for folder in user_folders):
        return found.paths
    names = {*map(stem_of, users), *(part for folder in user_folders for part in folder.parts)}
    if not all(stem_of(path) in names for path in cohort):
        return found.paths
    found.notes.append(f"{cohort[0].parent.name}: written by ShapeStudio, so not taken for subjects.")
    return users


def _without_superseded(paths: Mapping[Path, None]) -> list[Path]:
    by_name = {str(path).lower(): path for path in paths}
    superseded = {
        by_name.get(name.removesuffix(better) + worse)
        for worse, better in _SUPERSEDED_BY.items()
        for name in by_name
        if name.endswith(better)
    }
    return [path for path in paths if path not in superseded]


def _few(top: Path, paths: Sequence[Path]) -> str:
    return listed((as_text(path.relative_to(top).as_posix()) for path in paths), most=2)
