"""Frozen dataclasses to plain records and back. Only the classes that the caller lists are ever built."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.arrays import frozen

_PLAIN = (str, int, float, type(None), np.ndarray, np.generic)

# Takes a kind's stored fields, already built, and gives those of the next version.
Migration = Callable[[dict[str, Any]], dict[str, Any]]


def renamed_fields(**new_names: str) -> Migration:
    """A migration that renames fields, given as ``old="new"``."""
    return lambda values: {new_names.get(name, name): value for name, value in values.items()}


class Records:
    """Every container is tagged, so that tuples, sets and keys that are not text come back as they were.

    ``classes`` maps each stable tag to its class, and ``migrations`` are applied in order to what is read. Paths are
    stored relative to ``folder``, so they survive a move of the whole tree.
    """

    def __init__(
        self, classes: Mapping[str, type], folder: Path, migrations: Sequence[Mapping[str, Migration]] = ()
    ) -> None:
        self._migrations = migrations
        self._classes = classes
        self._names = {kind: name for name, kind in classes.items()}
        self._folder = folder.absolute()

    def record(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, Path):
            return {"path": self._relative(value)}
        if isinstance(value, Mapping):
            return {"dict": [[self.record(key), self.record(item)] for key, item in value.items()]}
        if isinstance(value, frozenset):
            return {"set": sorted(value)}
        if type(value) in (tuple, list):
            return {type(value).__name__: [self.record(item) for item in value]}
        name = self._names[type(value)]
        return {"class": name, "fields": {each.name: self.record(getattr(value, each.name)) for each in fields(value)}}

    def value(self, record: Any) -> Any:
        match record:
            case {"path": str(text)}:
                return Path(os.path.normpath(self._folder / text))
            case {"dict": pairs}:
                return {self.value(key): self.value(item) for key, item in pairs}
            case {"set": items}:
                return frozenset(items)
            case {"tuple": items}:
                return tuple(map(self.value, items))
            case {"list": items}:
                return list(map(self.value, items))
            case {"class": name, "fields": values}:
                built = {key: self.value(item) for key, item in values.items()}
                for step in self._migrations:
                    built = step.get(name, dict)(built)
                return self._classes[name](**built)
            case dict() | list():
                raise ValueError("an unknown kind of record")
        return frozen(record, record.dtype) if isinstance(record, np.ndarray) else record

    def _relative(self, path: Path) -> str:
        with suppress(ValueError):  # another drive, on Windows
            if path.is_absolute():
                path = Path(os.path.relpath(path, self._folder))
        return path.as_posix()
