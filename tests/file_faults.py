"""Makes the file operations of any piece of work go wrong, one at a time."""

import errno
import io
import itertools
import os
import shutil
from contextlib import contextmanager

import pytest

from shapestudio.core.errors import FileError
from shapestudio.formats.atomic import recover

OPERATIONS = [(io, "open"), *((os, name) for name in ("fsync", "replace", "unlink", "mkdir", "rmdir", "chmod"))]
FULL_DISK = OSError(errno.ENOSPC, "No space left on device")


def tree(folder):
    """Every file's bytes, hidden ones too."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def without_drafts(files):
    return {name: content for name, content in files.items() if ".shapestudio-draft-" not in name}


def recovered(folder):
    for each in [folder, *sorted(folder.rglob("*"), reverse=True)]:
        recover(each)
    return tree(folder)


@contextmanager
def watching(hook, after_renames=True):
    """Calls ``hook()`` before each file operation and after each rename, but not for those of the hook itself."""
    busy = []

    def call_hook():
        if not busy:
            busy.append(True)
            try:
                hook()
            finally:
                busy.clear()

    def watched(original, name):
        def operation(*args, **options):
            call_hook()
            result = original(*args, **options)
            if after_renames and name == "replace":
                call_hook()
            return result

        return operation

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shapestudio.formats.atomic._NEW_DRAFT_SECONDS", -60)
        for module, name in OPERATIONS:
            patch.setattr(module, name, watched(getattr(module, name), name))
        yield


def fail_each_operation(folder, work, error=FULL_DISK):
    """Run ``work`` once for each of its operations, with that one failing. Returns how many runs were refused.

    A run that says it failed must leave ``folder`` as it was; any other must leave what an undisturbed run does.
    """
    spare = shutil.copytree(folder, folder.with_name("spare"))
    old = tree(folder)
    work()
    new, refused = tree(folder), 0
    assert new != old
    for failing in itertools.count():
        shutil.rmtree(folder)
        shutil.copytree(spare, folder)
        steps = itertools.count()

        def hook(steps=steps, failing=failing):
            if next(steps) == failing:
                raise error

        try:
            with watching(hook, after_renames=not isinstance(error, OSError)):
                work()
        except FileError:
            refused += 1
            assert tree(folder) == old, failing
        except KeyboardInterrupt:  # it may come when the work is already done
            refused += without_drafts(tree(folder)) == old
            assert without_drafts(tree(folder)) in (old, new), failing
        else:
            assert without_drafts(tree(folder)) == new, failing
        if next(steps) <= failing:
            break
    return refused


def states_after_a_kill(folder, work, copies):
    """A copy of ``folder`` as each file operation of ``work`` finds it, which is what a kill would leave."""
    states = []

    def hook():
        states.append(shutil.copytree(folder, copies / str(len(states)), ignore=shutil.ignore_patterns("lock")))

    with watching(hook):
        work()
    return states
