"""Finished tasks, kept on disk so that an interrupted run resumes, or in memory so that a repeated one is quick.

Each is filed under a digest of the program and of everything that the task was given, so stale work is never found.
"""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from shapestudio.core.cluster import ClusterError
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.executor import remembering
from shapestudio.core.shapes import Surface
from shapestudio.core.versions import computing_versions, dependency_versions
from shapestudio.correspondence.quality import FitQuality
from shapestudio.formats.archives.archive import read_archive, write_archive
from shapestudio.formats.archives.records import Records, classes_within
from shapestudio.formats.atomic import at_once, checksum, when_committed
from shapestudio.study.loading.readings import Reading

T = TypeVar("T")

CHECKPOINT_FOLDER = ".shapestudio-checkpoints"
_PACKAGE = Path(__file__).parents[2]
_KIND, _VERSION = "checkpoint", 1
# What tasks return. The classes of their fields are found from the annotations.
_RESULTS = (Reading, Surface, FitQuality)


class Checkpoints:
    """The executor's store of finished tasks, in a hidden folder inside ``output``.

    Attributes
    ----------
    folder : Path
    reused : list of str
        The keys of the tasks that were not done again.
    outlive_refusal : bool
        Whether the folder stays even if the run is refused.
    """

    def __init__(self, output: Path) -> None:
        if output.is_file():
            raise FileError(output, "is a file, not a folder")
        self._output = output
        self.folder = output / CHECKPOINT_FOLDER
        self.reused: list[str] = []
        # A mistyped option must not cost an earlier run's work.
        self.outlive_refusal = self._found_earlier = self.folder.is_dir()
        self._new_folders = list(takewhile(lambda folder: not folder.exists(), [output, *output.parents]))
        # Paths are stored from the root, so that the output folder may move between runs.
        root = output.absolute().anchor
        self._records = Records(classes_within(_RESULTS), Path(root))
        self._program = [root, _program()]

    @property
    def resumed(self) -> bool:
        """Whether work of an earlier run was used."""
        return self._found_earlier and bool(self.reused)

    def key(self, *values: object) -> str:
        """A digest of the program and of ``values``, which are plain data, arrays or dataclasses."""
        return _digest(self._program, *values)

    def load(self, key: str) -> Any:
        """None if the task is not finished, or its file is damaged."""
        if not (self.folder / key).is_file():
            return None
        with suppress(FileError):
            value = read_archive(self.folder / key, _KIND, _VERSION, lambda record, _: self._records.value(record[key]))
            self.reused.append(key)
            return value
        return None

    def save(self, key: str, value: object) -> None:
        """Keep a result at once, whether or not the run's other files are ever written."""
        try:
            with at_once():
                write_archive(self.folder / key, _KIND, _VERSION, {key: self._records.record(value)})
        except FileError as error:
            self.outlive_refusal = self.outlive_refusal or self.folder.is_dir()  # such as a disk that has filled up
            raise FileError(self._output, error.cause) from None

    def remove(self) -> None:
        """Delete the checkpoints, and the folders that were made only for them."""
        shutil.rmtree(self.folder, ignore_errors=True)
        for folder in self._new_folders:
            with suppress(OSError):
                folder.rmdir()


class RecentWork:
    """The executor's store in memory: a job that is run again after a small change repeats only the changed tasks."""

    def __init__(self) -> None:
        self._earlier: dict[str, object] = {}
        self._latest: dict[str, object] = {}

    def redo(self, job: Callable[..., T], *arguments: object) -> T:
        """``job(*arguments)``. Once it has finished, the tasks that it did not need are forgotten."""
        with remembering(self):
            result = job(*arguments)
        self._earlier, self._latest = self._latest, {}
        return result

    def key(self, *values: object) -> str:
        """A digest of ``values``."""
        return _digest(*values)

    def load(self, key: str) -> Any:
        """None if the task is new."""
        if (value := self._earlier.get(key)) is not None:
            self._latest[key] = value
        return self._latest.get(key)

    def save(self, key: str, value: object) -> None:
        """Keep a result for the next run."""
        self._latest[key] = value


@contextmanager
def resumable(output: str | Path) -> Iterator[Checkpoints]:
    """Within the block, this thread's surfaces and registrations are kept in a hidden folder inside ``output``.

    The folder is removed when the block ends well or its input is refused, and stays after anything else.

    Parameters
    ----------
    output : str or Path
        A folder, which is made if need be. Give the same one again to resume.
    """
    try:
        checkpoints = Checkpoints(Path(output))
    except OSError as error:
        raise FileError(output, f"cannot be written: {error.strerror}") from None
    try:
        with remembering(checkpoints):
            yield checkpoints
    except ShapeStudioError as error:
        if not (checkpoints.outlive_refusal or isinstance(error, ClusterError)):
            checkpoints.remove()
        raise
    when_committed(checkpoints.remove)  # a locked file must not cost the registration


def _program() -> str:
    """A digest of the libraries' versions and of all the source, which may change while its version number stays."""
    digest = hashlib.sha256(json.dumps([computing_versions(), dependency_versions()]).encode())
    # The standalone application has its modules inside the executable.
    sources = [Path(sys.executable)] if getattr(sys, "frozen", False) else sorted(_PACKAGE.rglob("*.py"))
    for path in sources:
        digest.update(checksum(path).encode())
    return digest.hexdigest()


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=_plain).encode()).hexdigest()


def _plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, frozenset):
        return sorted(value)
    if is_dataclass(value):
        return [type(value).__name__, *(getattr(value, each.name) for each in fields(value))]
    raise TypeError(f"{type(value).__name__} is not plain data")
