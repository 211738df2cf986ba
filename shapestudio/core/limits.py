"""How large a cohort may be, and whether a job fits in memory. Both are checked before the memory is asked for."""

import math
import sys
from contextlib import suppress
from pathlib import Path

from shapestudio.core.errors import ShapeStudioError

MAX_SUBJECTS = 100_000
MAX_POINTS = 1_000_000
MAX_TEMPLATE_POINTS = 100_000
MAX_COHORT_POINTS = 300_000_000  # subjects × points of one structure

_UNCHECKED_BYTES = 2**20  # a smaller job is not worth asking the system about
_OWN_GROUPS = Path("/proc/self/cgroup")
# Where each version of Linux's control groups keeps a group's limit, by the controller's name.
_CONTROL_GROUPS = {"": "/sys/fs/cgroup{}/memory.max", "memory": "/sys/fs/cgroup/memory{}/memory.limit_in_bytes"}


def check_cohort_size(subjects: int, points: int = 0) -> None:
    """Refuse a cohort of so many ``subjects``, or ``points`` a shape, that it is past a limit."""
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
    """Count how many such jobs fit in memory at once, and refuse if not even one does.

    Parameters
    ----------
    needed : float
        Bytes for one job.
    job, advice : str
        For the refusal: what needs the memory, such as "loading 100 files", and what the user can change.

    Returns
    -------
    int
    """
    free = free_memory() if needed > _UNCHECKED_BYTES else math.inf
    if needed > free:
        raise ShapeStudioError(
            f"{job} needs about {_size(needed)} of memory, and {_size(free)} is free; "
            f"{advice}, or a computer with more memory"
        )
    return int(min(free, sys.maxsize) // max(needed, 1))


def free_memory() -> float:
    """The bytes that this process can still take. macOS compresses memory, so there all of it counts."""
    import psutil

    memory = psutil.virtual_memory()
    if sys.platform == "darwin":
        return memory.total
    return min(memory.available, _group_limit() - psutil.Process().memory_info().rss)


def _group_limit() -> float:
    """What a container or a batch system allows, which is often far less than the machine has."""
    limits = [math.inf]
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controller, group = line.split(":", 2)
            for level in (Path(group), *Path(group).parents) if controller in _CONTROL_GROUPS else ():
                with suppress(OSError, ValueError):  # no such file, or "max"
                    limits.append(int(Path(_CONTROL_GROUPS[controller].format(level.as_posix())).read_text()))
    return min(limits)


def _size(count: float) -> str:
    return f"{count / 2**30:,.1f} GB" if count >= 2**30 else f"{max(count, 0) / 2**20:.0f} MB"
