"""How large a cohort may be, and whether a job fits in memory. Both are checked before the memory is asked for."""

import ctypes
import math
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from shapestudio.core.errors import ShapeStudioError

MAX_SUBJECTS = 100_000
MAX_POINTS = 1_000_000
MAX_TEMPLATE_POINTS = 100_000
MAX_COHORT_POINTS = 300_000_000  # subjects × points of one structure

_UNCHECKED_BYTES = 2**20
_CONTROL_GROUPS = {"": "/sys/fs/cgroup{}/memory.max", "memory": "/sys/fs/cgroup/memory{}/memory.limit_in_bytes"}


def check_cohort_size(subjects: int, points: int = 0) -> None:
    if subjects > MAX_SUBJECTS:
        raise ShapeStudioError(f"{subjects:,} subjects are past the limit of {MAX_SUBJECTS:,}; use fewer at a time")
    if points > MAX_POINTS:
        raise ShapeStudioError(
            f"{points:,} points a shape are past the limit of {MAX_POINTS:,}; make the correspondence with fewer"
        )
    if subjects * points > MAX_COHORT_POINTS:
        raise ShapeStudioError(
            f"{subjects:,} subjects of {points:,} points are past the limit of {MAX_COHORT_POINTS:,} points in all; "
            f"use at most {MAX_COHORT_POINTS // points:,} subjects or {MAX_COHORT_POINTS // subjects:,} points"
        )


def room_for(needed: float, job: str, advice: str = "use fewer subjects or fewer points") -> int:
    """How many such jobs, of ``needed`` bytes each, fit in memory at once. Refuses if not even one does."""
    free = free_memory() if needed > _UNCHECKED_BYTES else math.inf
    if needed > free:
        raise ShapeStudioError(
            f"{job} needs about {_size(needed)} of memory, and {_size(free)} is free; "
            f"{advice}, or a computer with more memory"
        )
    return int(min(free, sys.maxsize) // max(needed, 1))


def free_memory() -> float:
    """The bytes that this process can still take. macOS compresses memory, so there all of it counts."""
    if sys.platform == "win32":
        # MEMORYSTATUSEX: its own length comes first, and the free physical memory third.
        status = (ctypes.c_uint64 * 8)(64)
        return status[2] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else math.inf
    with suppress(OSError):
        return min(_kilobytes("meminfo", "MemAvailable"), _group_limit() - _kilobytes("self/status", "VmRSS"))
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _kilobytes(file: str, name: str) -> int:
    found = re.search(rf"{name}:\s*(\d+) kB", Path("/proc", file).read_text(errors="replace"))
    if not found:
        raise OSError(name)
    return 1024 * int(found[1])


def _group_limit() -> float:
    """What a container or a batch system allows, which is often far less than the machine has."""
    limits = [math.inf]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            for level in (Path(group), *Path(group).parents) if controller in _CONTROL_GROUPS else ():
                with suppress(OSError, ValueError):  # no such file, or "max"
                    limits.append(int(Path(_CONTROL_GROUPS[controller].format(level)).read_text()))
    return min(limits)


def _size(count: float) -> str:
    return f"{count / 2**30:,.1f} GB" if count >= 2**30 else f"{max(count, 0) / 2**20:.0f} MB"
