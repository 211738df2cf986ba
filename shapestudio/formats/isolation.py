"""Runs native readers in a helper process, because a damaged file can crash them."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import loky

from shapestudio.core.errors import FileError

T = TypeVar("T")

# One file at a time, so that a crash is blamed on the right one.
_lock = threading.Lock()
_helper: Executor | None = None


def read_isolated(reader: Callable[[Path], T], path: Path) -> T:
    """``reader(path)``, where a crash becomes a ``FileError``. The reader must be a module-level function."""
    global _helper
    with _lock:
        # The second try tells a bad file from a helper that was ended from outside while idle.
        for _ in range(2):
            _helper = _helper or _new_helper()
            try:
                return _helper.submit(reader, path.absolute()).result()
            except BrokenExecutor:
                _helper.shutdown(wait=False)
                _helper = None
            except FileError as error:
                raise FileError(path, error.cause) from None
    raise FileError(path, "is damaged: its content does not match its header")


def _new_helper() -> Executor:
    """loky spares scripts a ``__main__`` guard, but needs an interpreter, which the standalone application lacks."""
    if getattr(sys, "frozen", False):
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _detach, (os.getpid(),))
    return loky.ProcessPoolExecutor(1, initializer=_detach, initargs=(os.getpid(),))


def _detach(parent: int) -> None:
    """Keep the helper's noise off the user's terminal, and leave Ctrl+C to the main process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)


def _end_with(parent: int) -> None:
    """A main process that is killed cannot dismiss its helper."""
    if sys.platform == "win32" and (process := multiprocessing.parent_process()):
        process.join()
    else:
        while os.getppid() == parent:
            time.sleep(0.5)
    os._exit(0)
