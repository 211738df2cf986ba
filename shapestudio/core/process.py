"""Settings of a whole process. The commands and the window apply them; the API never imposes them on a script."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's mallopt parameters. Arrays below the first size come from the heap, which keeps up to the second size free.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_HEAP_ARRAY_BYTES, _KEPT_FREE_BYTES = 16 * 2**20, 64 * 2**20
# How long a worker may keep the interpreter from the window. A frame needs it hundreds of times; the default is 5 ms.
_SWITCH_SECONDS = 0.0001


def start_blas_with_one_thread() -> None:
    """Call before NumPy is imported. The executor spreads the work, so BLAS's own threads would only cost time."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def keep_freed_memory() -> None:
    """Stop glibc from handing each temporary array back to the kernel: fetching it again costs a tenth of the time."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _HEAP_ARRAY_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_FREE_BYTES)


@contextmanager
def quick_thread_switching() -> Iterator[None]:
    """Within the block, a worker gives the interpreter up often enough for the window to stay smooth."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


@contextmanager
def importing_without_gc() -> Iterator[None]:
    """For the imports at the start. They make no garbage, so what they make is scanned neither now nor later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def frozen_gc() -> Iterator[None]:
    """Within the block, collections skip the objects that exist now. Scanning all modules stalls a frame for 0.1 s."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
