"""Which files ShapeStudio wrote, so that results are never taken for subjects, nor stale files for fresh ones.

A cohort's meshes are listed in its ``quality.csv``, and other exports in a hidden manifest. Both give checksums: a file
that has changed since is the user's.
"""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal

from shapestudio.core.errors import FileError
from shapestudio.core.file_names import written_forms
from shapestudio.formats.atomic import (
    Transaction,
    all_or_nothing,
    checksum,
    file_identity,
    recover,
    remove,
    staged_checksum,
    write_bytes,
)
from shapestudio.formats.tables.delimited import unguarded

QUALITY_TABLE = "quality.csv"
MANIFEST = ".shapestudio-exports.json"
_COHORT_COLUMNS = ("subject", "structure", "file", "checksum")
_MAX_EXPORT_DEPTH = 3  # an export's files lie at most this many folders down, counting its own


@dataclass(frozen=True)
class OwnFile:
    """A file that ShapeStudio wrote.

    Attributes
    ----------
    kind : {"cohort", "result"}
        A subject's corresponded shape, or anything else, such as a mode shape, a map or a mask.
    subject, structure : str
        For a cohort's mesh, its true names, which the file's and the folder's may differ from.
    """

    kind: Literal["cohort", "result"]
    subject: str = ""
    structure: str = ""


@dataclass(frozen=True)
class CohortEntry:
    """What ``quality.csv`` says about a mesh."""

    subject: str
    structure: str
    checksum: str


@contextmanager
def exporting(folder: str | Path, name: str = "", inputs: Iterable[str | Path] = ()) -> Iterator[None]:
    """An ``all_or_nothing`` block whose files in and below ``folder`` are recorded as results.

    Parameters
    ----------
    folder : str or Path
    name : str, optional
        For files that make one whole, such as "modes". What an earlier export of that name left in ``folder`` is
        removed, unless it has changed since. Without a name nothing is removed, so files may gather over several runs.
        Of nested blocks, the innermost with a name counts.
    inputs : iterable of str or Path
        Files that are never removed.
    """
    folder = Path(folder).resolve()
    with all_or_nothing() as transaction:
        if folder not in transaction.before_commit:
            recover(folder)
            transaction.before_commit[folder] = _ManifestUpdate(folder, transaction)
        update, before = transaction.before_commit[folder], len(transaction.written)
        assert isinstance(update, _ManifestUpdate)
        yield
        update.add(name, islice(reversed(transaction.written), len(transaction.written) - before), inputs)


def own_files(paths: Iterable[Path]) -> dict[Path, OwnFile]:
    """Find those of ``paths`` that ShapeStudio wrote.

    Parameters
    ----------
    paths : iterable of Path
        Absolute paths of files.

    Returns
    -------
    dict of Path to OwnFile
        A result counts only while it is unchanged. A cohort's mesh keeps its subject even if it has been edited.
    """
    manifest_of, cohort_of = cache(_read_manifest), cache(cohort_entries)
    found: dict[Path, OwnFile] = {}
    for path in paths:
        for folder in islice(path.parents, _MAX_EXPORT_DEPTH):
            with suppress(FileError):  # such as another user's table in a folder further up
                if path in manifest_of(folder) and is_unchanged(path, manifest_of(folder)[path][1]):
                    found.setdefault(path, OwnFile("result"))
                elif entry := (cohort_of(folder) or {}).get(path):
                    found.setdefault(path, OwnFile("cohort", entry.subject, entry.structure))
    return found


def cohort_entries(folder: Path) -> dict[Path, CohortEntry] | None:
    """The meshes that ``folder/quality.csv`` lists; None if that is some other table."""
    content = _content(folder / QUALITY_TABLE)
    if content is None:
        return {}
    try:
        table = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""), restval="")
        if not set(_COHORT_COLUMNS) <= set(table.fieldnames or ()):
            return None
        rows = [[unguarded(row[column]) for column in _COHORT_COLUMNS] for row in table if row["file"]]
    except (ValueError, csv.Error):
        return None
    entries = {}
    for subject, structure, name, digest in rows:
        if _stays_inside(place := Path(name)):
            subfolder = place.parent.name
            names = _true_name(subject, place.stem), _true_name(structure, subfolder) if subfolder else structure
            entries[folder / place] = CohortEntry(*names, digest)
    return entries


def is_unchanged(path: Path, listed_checksum: str) -> bool:
    """Whether ``path`` is a file with that checksum. Raises ``FileError`` if it cannot be read."""
    with _reading(path):
        return path.is_file() and checksum(path) == listed_checksum


class _ManifestUpdate:
    """Gathers a transaction's exports into one folder. Called last, it removes stale files and writes the manifest."""

    def __init__(self, folder: Path, transaction: Transaction) -> None:
        self._folder, self._transaction = folder, transaction
        self._export_of: dict[Path, str] = {}
        self._names: set[str] = set()
        self._inputs: set[str | Path] = set()

    def add(self, name: str, paths: Iterable[Path], inputs: Iterable[str | Path]) -> None:
        self._names.add(name)
        self._inputs.update(inputs)
        for path in paths:
            if path.is_relative_to(self._folder) and not self._export_of.get(path):
                self._export_of[path] = name

    def __call__(self) -> None:
        entries, written = _read_manifest(self._folder), self._transaction.written
        inputs = set(map(file_identity, self._inputs))
        for path, (name, digest) in list(entries.items()):
            is_stale = name and name in self._names and file_identity(path) not in inputs
            if is_stale and is_unchanged(path, digest):
                remove(path)
            if is_stale or not path.exists():
                del entries[path]
        entries |= {path: (name, staged_checksum(path)) for path, name in self._export_of.items() if path in written}
        if entries and self._export_of:
            listed = {path.relative_to(self._folder).as_posix(): entry for path, entry in entries.items()}
            write_bytes(self._folder / MANIFEST, json.dumps(listed, sort_keys=True).encode())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(path, f"cannot be read ({error.strerror}); if another program has it open, close it") from None


def _content(path: Path) -> bytes | None:
    with _reading(path), suppress(FileNotFoundError):
        return path.read_bytes() if path.is_file() else None
    return None


def _read_manifest(folder: Path) -> dict[Path, tuple[str, str]]:
    """Each listed file's export and checksum. A manifest that is absent or damaged lists nothing."""
    try:
        listed = json.loads(_content(folder / MANIFEST) or "{}").items()
        return {folder / place: (str(name), digest) for place, (name, digest) in listed if _stays_inside(Path(place))}
    except (ValueError, TypeError, AttributeError):
        return {}


def _stays_inside(place: Path) -> bool:
    return not place.anchor and ".." not in place.parts


def _true_name(name: str, written_as: str) -> str:
    """The listed name, unless a spreadsheet has altered it, as 007 to 7, so that it no longer gives the file's."""
    return name if written_as in written_forms(name) else written_as
