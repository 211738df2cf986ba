"""Frozen dataclasses to plain records and back. Only the classes that the caller lists are ever built."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np

from shapestudio.core.arrays import frozen

_PLAIN = (str, int, float, type(None), np.ndarray, np.generic)

# Takes a kind's stored fields, already built, and gives those of the next version.
Migration = Callable[[dict[str, Any]], dict[str, Any]]


def renamed_fields(**new_names: str) -> Migration:
    """A migration that renames fields, given as ``old="new"``."""
    return lambda values: {new_names.get(name, name): value for name, value in values.items()}


def classes_within(annotations: Iterable[Any]) -> dict[str, type]:
    """The dataclasses among ``annotations`` and, at any depth, among their fields' types, by their full names."""
    found: dict[str, type] = {}
    waiting = list(annotations)
    while waiting:
        each = waiting.pop()
        waiting += get_args(each)
        if isinstance(each, type) and is_dataclass(each) and each not in found.values():
            found[f"{each.__module__}.{each.__name__}"] = each
            waiting += get_type_hints(each).values()
    return found


class Records:
    """Converts values to records and back. Containers are tagged, so tuples, sets and keys come back as they were.

    Parameters
    ----------
    classes : mapping of str to type
        Each dataclass by its stable tag.
    folder : Path
        Paths are stored relative to it, so that they survive a move of the whole tree.
    migrations : sequence of mapping of str to Migration, optional
        For each later version in turn, how the fields of a tag are brought up to it when read.
    """

    def __init__(
        self, classes: Mapping[str, type], folder: Path, migrations: Sequence[Mapping[str, Migration]] = ()
    ) -> None:
        self._migrations = migrations
        self._classes = classes
        self._names = {kind: name for name, kind in classes.items()}
        self._folder = folder.absolute()

    def record(self, value: Any) -> Any:
        """``value`` as dicts, lists, numbers, text and arrays."""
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
        """The value that ``record`` stands for, with read-only arrays."""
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
