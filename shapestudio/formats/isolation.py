"""Runs native readers in a helper process, because a damaged file can crash them."""

import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor

from shapestudio.core.errors import FileError

T = TypeVar("T")

# One file at a time, so that a crash is blamed on the right one.
_lock = threading.Lock()
_helper: ProcessPoolExecutor | None = None


def read_isolated(reader: Callable[[Path], T], path: Path) -> T:
    """``reader(path)``, where a crash becomes a ``FileError``. The reader must be a module-level function."""
    global _helper
    with _lock:
        # The second try tells a bad file from a helper that was ended from outside while idle.
        for _ in range(2):
            _helper = _helper or ProcessPoolExecutor(1, initializer=_detach, env={"OPENBLAS_NUM_THREADS": "1"})
            try:
                return _helper.submit(reader, path.absolute()).result()
            except BrokenProcessPool:
                _helper.shutdown(wait=False)
                _helper = None
            except FileError as error:
                raise FileError(path, error.cause) from None
    raise FileError(path, "is damaged: its content does not match its header")


def _detach() -> None:
    """Keep the helper's noise off the user's terminal, and leave Ctrl+C to the main process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)
