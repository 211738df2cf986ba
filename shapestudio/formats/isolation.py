"""Runs native readers in a helper process, because a damaged file can crash them."""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TypeVar

import loky

from shapestudio.core.errors import FileError
from shapestudio.core.process import start_blas_with_one_thread

T = TypeVar("T")

# One file at a time, so that a crash is blamed on the right one.
_lock = threading.Lock()
_helper: Executor | None = None


def read_isolated(reader: Callable[[Path], T], path: Path) -> T:
    """Call ``reader(path)`` in the helper process.

    Parameters
    ----------
    reader : callable
        A module-level function, or a ``partial`` of one, so that it can be sent to another process.
    path : Path

    Returns
    -------
    object
        What the reader returns.

    Raises
    ------
    FileError
        If the reader crashes. What the reader itself raises is passed on.
    """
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


@contextmanager
def ascii_name(path: Path) -> Iterator[str]:
    """A name in ASCII under which a native library can open a file. On Windows many can open no other.

    It may change the working folder, so use it only in the helper process.

    Parameters
    ----------
    path : Path
        An absolute path.

    Yields
    ------
    str
        The path itself, the file's name within its folder, or the name of a temporary copy.
    """
    if str(path).isascii():
        yield str(path)
    elif path.name.isascii():
        with chdir(path.parent):
            yield f"./{path.name}"
    else:
        with scratch_folder():
            yield shutil.copyfile(path, "copy")


@contextmanager
def scratch_folder() -> Iterator[None]:
    """Work in a temporary folder, whose own path need not be ASCII. Use it only in the helper process."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        yield


def _new_helper() -> Executor:
    """loky spares scripts a ``__main__`` guard, but needs an interpreter, which the standalone application lacks."""
    if getattr(sys, "frozen", False):
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _detach, (os.getpid(),))
    return loky.ProcessPoolExecutor(1, initializer=_detach, initargs=(os.getpid(),))


def _detach(parent: int) -> None:
    """Keep the helper's noise off the user's terminal, and leave Ctrl+C to the main process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    start_blas_with_one_thread()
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
