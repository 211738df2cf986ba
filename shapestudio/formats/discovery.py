"""Which subject and structure each file in a drop stands for."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted, ns

from shapestudio.core.errors import FileError

_DEEPEST_FOLDER = 3
# In a folder, a file with the first ending gives way to its namesake with the second.
_STANDS_BEHIND = {"_world.particles": "_local.particles", ".nrrd": ".seg.nrrd"}


@dataclass(frozen=True)
class ShapeFile:
    path: Path
    subject: str
    structure: str


def in_natural_order(names: Iterable[str]) -> list[str]:
    """1, 2, 10, whatever the locale."""
    return natsorted(sorted(names), alg=ns.IGNORECASE)


def known_suffix(path: Path, suffixes: Collection[str]) -> str:
    """The longest of ``suffixes`` that ends the name in any letter case, or an empty string."""
    return max(filter(path.name.lower().endswith, suffixes), key=len, default="")


def find_shape_files(
    paths: Iterable[str | Path],
    suffixes: Collection[str],
    fallbacks: Collection[str] = (),
    is_stray: Callable[[Path], bool] = lambda path: False,
) -> tuple[list[ShapeFile], list[FileError]]:
    """The files in ``paths``, which may be folders, in natural order; and the paths that cannot be used.

    A folder's own files come first: its subfolders are searched only if it has none. Files that end in one of the
    ``fallbacks`` count only if none ends in one of the ``suffixes``. Strays in a folder are passed over, but a file
    that is asked for by name is always handed on, for its reader to refuse.
    """
    found: dict[Path, None] = {}
    refused = []
    for path in (Path(os.path.normpath(Path(path).absolute())) for path in paths):
        try:
            searches = (_files_below(path, endings, is_stray, _DEEPEST_FOLDER) for endings in (suffixes, fallbacks))
            files = next(filter(None, searches), []) if path.is_dir() else [path]
        except OSError as error:
            refused.append(FileError(error.filename or path, f"cannot be read: {error.strerror}"))
            continue
        if not files:
            kinds = ", ".join(suffix for suffix in (*suffixes, *fallbacks) if suffix.startswith("."))
            refused.append(FileError(path, f"holds no shapes ({kinds})"))
        found.update(dict.fromkeys(files))
    named: dict[tuple[str, str], ShapeFile] = {}
    for file in _named(_without_doubles(found), (*suffixes, *fallbacks)):
        first = named.setdefault((file.structure, file.subject), file)
        if first is not file:
            refused.append(FileError(file.path, f"names the same subject as {first.path}"))
    return [named[key] for key in natsorted(sorted(named), alg=ns.IGNORECASE)], refused


def _files_below(folder: Path, suffixes: Collection[str], is_stray: Callable[[Path], bool], depth: int) -> list[Path]:
    entries = sorted((path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))), key=str)
    files = [path for path in entries if known_suffix(path, suffixes) and not path.is_dir() and not is_stray(path)]
    if files or not depth:
        return files
    return [file for path in entries if path.is_dir() for file in _files_below(path, suffixes, is_stray, depth - 1)]


def _without_doubles(files: Collection[Path]) -> list[Path]:
    names = {str(path).lower(): path for path in files}
    doubles = {
        names.get(name.removesuffix(ahead) + behind)
        for behind, ahead in _STANDS_BEHIND.items()
        for name in names
        if name.endswith(ahead)
    }
    return [path for path in files if path not in doubles]


def _named(files: Sequence[Path], suffixes: Collection[str]) -> list[ShapeFile]:
    stems = {path: _as_text(path.name[: -len(known_suffix(path, suffixes) or path.suffix) or None]) for path in files}
    folders = _folder_names({path.parent for path in files})
    names = set(stems.values())
    if len(folders) > 1 and len(names) == len(files) == len(folders):
        # One file a folder, each with a name of its own.
        structure = _as_text(Path(os.path.commonpath(list(folders))).name) or "shape"
        return [ShapeFile(path, stems[path], structure) for path in files]
    # case01/case01_liver.stl is read as case01/liver.stl.
    short = {path: stem.removeprefix(folders[path.parent]).lstrip("_-. ") or stem for path, stem in stems.items()}
    names = set(short.values())
    if len(folders) > 1 and len(names) < len(files) and _look_more_like_subjects(folders.values(), names):
        return [ShapeFile(path, folders[path.parent], short[path]) for path in files]
    return [ShapeFile(path, stems[path], folders[path.parent]) for path in files]


def _folder_names(folders: Collection[Path]) -> dict[Path, str]:
    """Each folder's own name or, where those repeat (``case1/meshes``), the parts of its path that differ."""
    if len({folder.name for folder in folders}) == len(folders):
        return {folder: _as_text(folder.name) or "shape" for folder in folders}
    shared = set.intersection(*(set(enumerate(folder.parts)) for folder in folders))
    return {
        folder: _as_text(
            "_".join(part for n, part in enumerate(folder.parts) if (n, part) not in shared) or folder.name
        )
        for folder in folders
    }


def _look_more_like_subjects(names: Collection[str], others: Collection[str]) -> bool:
    """Subjects are numbered more often than structures are, and there are more of them."""

    def likeness(group: Collection[str]) -> tuple[bool, int]:
        return len(group) > 1 and all(any(map(str.isdigit, name)) for name in group), len(group)

    return likeness(names) > likeness(others)


def _as_text(name: str) -> str:
    """A file name need not be valid Unicode, and a subject's name must be."""
    return name.encode(errors="replace").decode()
