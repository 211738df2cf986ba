"""The checks that come before any reader."""

from pathlib import Path

from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import SHAPE_CONTENTS, format_of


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


def holds_no_shape(path: Path) -> bool:
    """Whether a file in a folder has the suffix of a shape but another content, and should be passed over.

    Parameters
    ----------
    path : Path
        For example a DICOM slice of a scan, a GIFTI file of curvatures, a TIFF photograph or a model in JSON.

    Returns
    -------
    bool
        False also for a damaged file, so that its reader refuses it by name.
    """
    found = format_of(path, *SHAPE_CONTENTS)
    if not found or not found.recogniser:
        return not found
    try:
        return not found.function("recogniser")(path)
    except Exception:  # the libraries raise anything on a damaged file
        return False
