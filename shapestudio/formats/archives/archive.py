"""Versioned files of plain data: a zip of one JSON record and the ``.npy`` arrays that it points to. No pickle."""

import hashlib
import json
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.formats.archives.packing import can_pack, packed, unpacked
from shapestudio.formats.atomic import atomic_file, recover
from shapestudio.formats.readable import check_readable

T = TypeVar("T")

MAX_ARCHIVE_BYTES = 16 * 2**30
_RECORD = "record.json"
_ARRAY_KEY = "$array"
_HEAD_BYTES = 64
_PACKED = ".packed.npy"


def write_archive(path: str | Path, kind: str, version: int, record: Mapping[str, Any], compress: bool = False) -> None:
    """Write a record. The same record always gives the same bytes.

    Parameters
    ----------
    path : str or Path
    kind : str
        What the file holds, such as "project".
    version : int
        Of that kind's format.
    record : mapping
        Nested dicts, lists, numbers, text and arrays.
    compress : bool
        Whether to compress meshes and label maps. Other arrays would not repay the time.
    """
    arrays: dict[object, tuple[str, Array]] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.ndarray):
            # A cohort's meshes each bring the same faces, which are half of its bytes.
            same = (value.shape, hashlib.sha256(value.tobytes()).digest()) if value.dtype == np.int32 else id(value)
            name = f"{len(arrays)}{_PACKED if compress and can_pack(value) else '.npy'}"
            return {_ARRAY_KEY: arrays.setdefault(same, (name, value))[0]}
        if isinstance(value, np.generic):
            return value.item()
        raise TypeError(f"{type(value).__name__} is not plain data")

    text = json.dumps({"kind": kind, "version": version, "content": record}, default=set_aside)
    # Higher levels gain little. A member that is given by its name is compressed, and one given by a ZipInfo is not.
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with atomic_file(path) as file, zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        with archive.open(_RECORD, "w") as member:
            member.write(text.encode())
        for name, array in arrays.values():
            content = packed(array) if name.endswith(_PACKED) else array
            with archive.open(
                name if content.itemsize == 1 else zipfile.ZipInfo(name), "w", force_zip64=True
            ) as member:
                np.save(member, content, allow_pickle=False)


def read_archive(path: str | Path, kind: str, newest_version: int, build: Callable[[dict[str, Any], int], T]) -> T:
    """Read a record and build its value.

    Parameters
    ----------
    path : str or Path
    kind : str
    newest_version : int
        The newest format that ``build`` knows.
    build : callable (record, version) -> T
        Any error that it raises means that the file is damaged.

    Raises
    ------
    FileError
        If the file is damaged, of another kind or too new.
    """
    path = Path(path)
    if not path.exists():
        recover(path.parent)
    check_readable(path, MAX_ARCHIVE_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARCHIVE_BYTES:
                raise FileError(path, f"unpacks to more than the limit of {MAX_ARCHIVE_BYTES // 2**30} GB")
            text = archive.read(_RECORD)
            head = json.loads(text)
            if head["kind"] != kind:
                raise FileError(path, f"is a ShapeStudio {head['kind']}, not a {kind}")
            if head["version"] > newest_version:
                raise FileError(path, f"was saved by a newer ShapeStudio (format {head['version']}); please upgrade")
            arrays = {name: _read_array(archive, name) for name in archive.namelist() if name.endswith(".npy")}
        whole = json.loads(text, object_hook=lambda node: arrays.get(node.get(_ARRAY_KEY, ""), node))
        return build(whole["content"], head["version"])
    except FileError:
        raise
    except ShapeStudioError as error:
        raise FileError(path, f"is damaged: {error}") from error
    except Exception as error:  # zipfile, json, numpy and a malformed record each raise their own kinds
        raise FileError(path, f"is damaged, or is not a ShapeStudio {kind}") from error


def archive_kind(path: Path) -> str:
    """What an archive holds, such as "project"; empty if it is none, or cannot be read."""
    try:
        check_readable(path, MAX_ARCHIVE_BYTES)
        with zipfile.ZipFile(path) as archive, archive.open(_RECORD) as record:
            found = re.match(rb'{"kind": "([a-z ]+)"', record.read(_HEAD_BYTES))
    except Exception:  # as in read_archive, which then says what is wrong
        return ""
    return found[1].decode() if found else ""


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is compared only once the end is reached
            raise ValueError(f"{name} is longer than its header says")
    return unpacked(array) if name.endswith(_PACKED) else array
