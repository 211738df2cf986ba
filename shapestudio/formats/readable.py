"""The checks that come before any reader."""

from pathlib import Path

from shapestudio.core.errors import FileError


def check_readable(path: Path, most_bytes: int) -> None:
    """Refuse a file that is missing, locked, empty or past the limit."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise FileError(path, "is not a file")
        path.open("rb").close()
    except FileNotFoundError:
        raise FileError(path, "does not exist") from None
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}") from None
    if not size:
        raise FileError(path, "is empty")
    if size > most_bytes:
        raise FileError(path, f"is larger than the limit of {most_bytes / 2**20:,.0f} MB")
