"""Refusals, worded for the user."""

from pathlib import Path


class ShapeStudioError(Exception):
    """A request that cannot be met. The message is complete and is shown as it is."""


class FileError(ShapeStudioError):
    """A file that cannot be read or written."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path = Path(path)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class NotCorrespondedError(ShapeStudioError):
    """Shapes whose points do not match one to one."""


class Cancelled(Exception):
    """Raised inside a computation whose ``Progress`` was cancelled."""
