"""Writes that either finish or leave the previous file as it was."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from shapestudio.core.errors import FileError


@contextmanager
def atomic_file(path: str | Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of ``path`` once it is whole and on disk. Makes the folder if need be."""
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        if target.exists() and not target.is_file():
            raise FileError(path, "cannot be written: it is a folder or a device")
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_bytes(path: str | Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


def refuse_to_replace(inputs: Iterable[str | Path], outputs: Iterable[str | Path]) -> None:
    """Call before the first write. Sees through links and case-blind file systems."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    if not existing:
        return
    for path in inputs:
        if (identity := _identity(path)) in existing:
            raise FileError(existing[identity], "is an input and will not be replaced; choose another destination")


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
