"""Writes that either finish or leave the earlier files as they were.

Every writer goes through `atomic_file`. Within an `all_or_nothing` block, its files wait in a hidden draft folder
beside their targets, and are committed together when the block ends:

1. each draft folder gets a journal of the names that will change;
2. the earlier files move into the draft folders, which is where a locked file shows;
3. the new files move out to their places;
4. a marker is made. From then on the new files count, and the draft folders are deleted.

Without the marker, the journals are enough to undo the moves: at once after an error, or by `recover` after a kill.
Files of the two runs never lie side by side.
"""

import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from shapestudio.core.errors import FileError
from shapestudio.core.file_names import comparable

_DRAFT_PREFIX = ".shapestudio-draft-"
# A transaction's first draft folder holds its lock and its marker. The others hold the way to the first.
_JOURNAL, _LOCK, _COMMITTED, _FIRST = "journal.json", "lock", "committed", "first.json"
_COMMIT_WAIT_SECONDS = 30  # for another process, which only has files to rename
_NEW_DRAFT_SECONDS = 60  # an empty draft folder younger than this may be about to be locked
_WINDOWS_IN_USE = (32, 33)  # ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION


class Transaction:
    """The changes of one `all_or_nothing` block.

    Attributes
    ----------
    written : dict of Path to Path
        Each target, and the draft that holds its new content.
    removed : list of Path
    before_commit : dict of Path to callable
        Last steps, one for a folder, which may still write and remove.
    after_commit : list of callable
    """

    def __init__(self) -> None:
        self.written: dict[Path, Path] = {}
        self.removed: list[Path] = []
        self.before_commit: dict[Path, Callable[[], object]] = {}
        self.after_commit: list[Callable[[], object]] = []
        self._name = _DRAFT_PREFIX + secrets.token_hex(4)
        self._drafts: dict[Path, Path] = {}
        self._targets: dict[str, Path] = {}
        self._new_folders: list[Path] = []
        self._held = ExitStack()

    @contextmanager
    def _staging(self, target: Path) -> Iterator[Path]:
        if self._targets.get(comparable(str(target))) in self.written:
            raise FileError(target, "would hold two different results; choose another name for one")
        self._targets[comparable(str(target))] = target
        draft = self._draft_folder(target.parent) / f"{secrets.token_hex(6)}.new"
        yield draft
        self.written[target] = draft

    def _draft_folder(self, folder: Path) -> Path:
        if folder not in self._drafts:
            recover(folder)
            self._new_folders += takewhile(lambda each: not each.exists(), [folder, *folder.parents])
            draft = self._drafts[folder] = folder / self._name
            draft.mkdir(parents=True)
            first = next(iter(self._drafts.values()))
            if draft == first:
                self._held.enter_context(_lock(draft, 0))
            else:
                _write_json(draft / _FIRST, _way(folder, first.parent))
        return self._drafts[folder]

    def _commit(self) -> None:
        for step in self.before_commit.values():
            step()
        if len(self.written) == 1 and not self.removed:  # one rename is atomic by itself
            ((target, draft),) = self.written.items()
            with _writing(target):
                draft.replace(target)
        elif targets := list(dict.fromkeys([*self.written, *self.removed])):
            backups = self._write_journals(targets)
            for target in targets:
                with _writing(target), suppress(FileNotFoundError):
                    target.replace(backups[target])
            for target, draft in self.written.items():
                with _writing(target):
                    draft.replace(target)
            first = next(iter(self._drafts.values()))
            with _writing(first.parent):
                (first / _COMMITTED).mkdir()

    def _write_journals(self, targets: Iterable[Path]) -> dict[Path, Path]:
        """Returns where each target's earlier file is to be kept."""
        backups: dict[Path, Path] = {}
        entries: dict[Path, list[tuple[str, str, str]]] = {}
        for target in targets:
            with _writing(target):
                own = entries.setdefault(target.parent, [])
                backups[target] = self._draft_folder(target.parent) / f"{len(own)}.old"
                new = self.written.get(target)
                own.append((target.name, new.name, checksum(new)) if new else (target.name, "", ""))
        for folder, draft in self._drafts.items():
            with _writing(folder):
                folders = [_way(folder, other) for other in self._drafts]
                _write_json(draft / _JOURNAL, {"files": entries.get(folder, []), "folders": folders})
        return backups

    def _close(self) -> None:
        drafts = list(self._drafts.values())
        with self._held:
            settled = _settle(drafts)
        if settled:
            _delete(drafts)
        for folder in sorted({*self._new_folders, *(path.parent for path in self.removed)}, reverse=True):
            with suppress(OSError):  # it is not empty
                folder.rmdir()


_transaction: ContextVar[Transaction | None] = ContextVar("transaction", default=None)


@contextmanager
def all_or_nothing() -> Iterator[Transaction]:
    """Let all that this thread writes and removes within the block take effect together, or not at all.

    Nothing shows on disk before the block ends, so a file cannot be read back within it. A block inside another takes
    effect with the outer one. ``@all_or_nothing()`` makes a function such a block.

    Raises
    ------
    FileError
        If a file cannot be written or replaced. The earlier files are then as they were, as after any exception.
    """
    if outer := _transaction.get():
        written, removed = len(outer.written), len(outer.removed)
        try:
            yield outer
        except BaseException:
            while len(outer.written) > written:
                outer.written.popitem()
            del outer.removed[removed:]
            raise
        return
    transaction = Transaction()
    try:
        with _within(transaction):
            yield transaction
            transaction._commit()
    finally:
        transaction._close()
    for step in transaction.after_commit:
        step()


def at_once() -> AbstractContextManager[None]:
    """Within the block, each file is written at once, even inside `all_or_nothing`."""
    return _within(None)


def when_committed(step: Callable[[], object]) -> None:
    """Call ``step`` once the files of the surrounding `all_or_nothing` block are in place; without one, now."""
    if transaction := _transaction.get():
        transaction.after_commit.append(step)
    else:
        step()


@contextmanager
def atomic_file(path: str | Path) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` once it is whole and on disk.

    Parameters
    ----------
    path : str or Path
        Its folder is made if need be. A link is written through.
    """
    transaction = _transaction.get()
    with _writing(path):
        target = _target(Path(path))
        with transaction._staging(target) if transaction else _replacing(target) as draft, _synced(draft) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file


def write_bytes(path: str | Path, content: bytes) -> None:
    """Write ``content`` through `atomic_file`."""
    with atomic_file(path) as file:
        file.write(content)


def remove(path: Path) -> None:
    """Delete a file, and its folder if that leaves it empty. A file that the same block writes stays."""
    with all_or_nothing() as transaction:
        if path.is_file():
            transaction.removed.append(path.parent.resolve() / path.name)


def recover(folder: Path) -> None:
    """Put back the earlier files if a process was killed while replacing them. Call before reading a folder.

    Raises
    ------
    FileError
        If the folder is halfway through a replacement that cannot be undone now.
    """
    drafts = []
    with suppress(OSError):  # whoever reads or writes the folder will say what is wrong with it
        drafts = list(folder.resolve().glob(f"{_DRAFT_PREFIX}*"))
    for draft in drafts:
        try:
            _recover_draft(draft)
        except (OSError, ValueError, LookupError, TypeError) as error:  # a live lock, no permission, a bad journal
            if os.path.lexists(draft / _JOURNAL):
                raise FileError(
                    folder, f"is halfway through a replacement; the earlier files are in {draft}"
                ) from error


def checksum(path: Path) -> str:
    """A short digest of a file's content, as ``quality.csv`` gives it."""
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()[:16]


def staged_checksum(path: Path) -> str:
    """The `checksum` of what the surrounding `all_or_nothing` block has written to ``path``."""
    with all_or_nothing() as transaction, _writing(path):
        return checksum(transaction.written[_target(path)])


def refuse_to_replace(inputs: Iterable[str | Path], outputs: Iterable[str | Path]) -> None:
    """Raise ``FileError`` if one of ``outputs`` is among ``inputs``, also through a link or in other letter case."""
    existing = {identity: path for path in outputs if (identity := file_identity(path))}
    if not existing:
        return
    for path in inputs:
        if (identity := file_identity(path)) in existing:
            raise FileError(existing[identity], "is an input and will not be replaced; choose another destination")


def file_identity(path: str | Path) -> tuple[int, int] | None:
    """The same for all paths to one file; None if there is no such file."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def _within(transaction: Transaction | None) -> Iterator[None]:
    token = _transaction.set(transaction)
    try:
        yield
    finally:
        _transaction.reset(token)


@contextmanager
def _writing(path: str | Path) -> Iterator[None]:
    """Words the system's errors for the user."""
    try:
        yield
    except OSError as error:
        in_use = getattr(error, "winerror", None) in _WINDOWS_IN_USE
        cause = "it is open in another program; close it and try again" if in_use else error.strerror or error
        raise FileError(path, f"cannot be written: {cause}") from error


def _target(path: Path) -> Path:
    # On Windows, resolving the whole path would give a new file the letter case of the one that it replaces.
    target = path.resolve() if path.is_symlink() else path.parent.resolve() / path.name
    if target.exists() and not target.is_file():
        raise FileError(path, "cannot be written: it is a folder or a device")
    if os.name == "nt" and target.exists() and not os.access(target, os.W_OK):  # it could be moved, but not deleted
        raise FileError(path, "cannot be written: it is read-only")
    return target


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """A draft that replaces ``target`` as soon as the block ends."""
    draft = target.with_name(f".{secrets.token_hex(6)}.part")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _write_json(path: Path, value: object) -> None:
    with _replacing(path) as draft, _synced(draft) as file:
        file.write(json.dumps(value).encode())


def _way(start: Path, folder: Path) -> str:
    """Relative where possible, so that the folders may be moved before they are recovered."""
    return Path(os.path.relpath(folder, start) if start.anchor == folder.anchor else folder).as_posix()


def _lock(draft: Path, seconds: float) -> AbstractContextManager[object]:
    """The system frees it when its process dies, which tells a killed run from a live one."""
    from filelock import FileLock

    return FileLock(draft / _LOCK, timeout=seconds)


def _recover_draft(draft: Path) -> None:
    def sibling(start: Path, way: str) -> Path:
        return (start.parent / way).resolve() / draft.name

    names = [path.name for path in draft.iterdir()]
    is_empty = not any(name == _JOURNAL or name.endswith((".new", ".old")) for name in names)
    if draft.is_symlink() or (is_empty and time.time() - draft.stat().st_mtime < _NEW_DRAFT_SECONDS):
        return
    first = sibling(draft, json.loads((draft / _FIRST).read_bytes())) if _FIRST in names else draft
    first = first if first.is_dir() else draft
    with _lock(first, _COMMIT_WAIT_SECONDS if _JOURNAL in names else 0):
        ways = json.loads((first / _JOURNAL).read_bytes())["folders"] if (first / _JOURNAL).exists() else []
        drafts = list(dict.fromkeys([first, draft, *(sibling(first, way) for way in ways)]))
        settled = _settle(drafts)
    if settled:
        _delete(drafts)


def _settle(drafts: list[Path]) -> bool:
    """Undo the moves unless they were committed, and drop the journals. False if the draft folders must stay."""
    pending = [draft for draft in drafts if (draft / _JOURNAL).exists()]
    if pending and not (drafts[0] / _COMMITTED).exists():
        for undo in (_withdraw_new_files, _restore_old_files):
            for draft in pending:
                try:
                    undo(draft)
                except OSError as error:
                    raise FileError(
                        draft.parent,
                        f"is halfway through a replacement ({error.strerror}). No earlier file is lost: "
                        "they are put back when ShapeStudio next reads or writes this folder",
                    ) from error
    try:
        for draft in reversed(pending):  # the first goes last, since it lists the others
            (draft / _JOURNAL).unlink()
    except OSError:
        return False
    return True


def _journal(draft: Path) -> list[tuple[Path, Path, str]]:
    """Each target, with its draft and new checksum if it is written. A journal has no say outside its own folder."""
    files = json.loads((draft / _JOURNAL).read_bytes())["files"]
    return [(draft.parent / Path(name).name, draft / Path(new).name, digest) for name, new, digest in files]


def _withdraw_new_files(draft: Path) -> None:
    for target, new, digest in _journal(draft):
        # A draft is gone once it has been moved in, and is there again once it has been withdrawn.
        if not new.exists() and target.is_file() and checksum(target) == digest:
            target.replace(new)


def _restore_old_files(draft: Path) -> None:
    for number, (target, *_) in enumerate(_journal(draft)):
        backup = draft / f"{number}.old"
        if os.path.lexists(backup) and not target.exists():  # a file that someone has put there since stays
            backup.replace(target)


def _delete(drafts: Iterable[Path]) -> None:
    for draft in drafts:
        shutil.rmtree(draft, ignore_errors=True)
