"""The checks and refusals that all readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shapestudio.core.ambiguity import AmbiguityError
from shapestudio.core.errors import Cancelled, FileError, ShapeStudioError
from shapestudio.core.file_formats import SHAPE_CONTENTS, format_of

CUT_SHORT = "is cut short or damaged"


def check_readable(path: Path, most_bytes: int) -> None:
    """Refuse a file that is missing, locked, empty or past the limit.

    Parameters
    ----------
    path : Path
    most_bytes : int
        The largest size that its format allows.

    Raises
    ------
    FileError
    """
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


@contextmanager
def refusing_by_name(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises within the block into a refusal, or a question, that names ``path``."""
    try:
        yield
    except (Cancelled, FileError):
        raise
    except AmbiguityError as error:
        raise AmbiguityError(f"{path} {error.problem}", error.interpretations) from None
    except ShapeStudioError as error:
        raise FileError(path, str(error)) from None
    except MemoryError:
        raise FileError(path, "does not fit in this computer's memory") from None
    except Exception as error:  # the libraries raise anything on a damaged file
        raise FileError(path, CUT_SHORT) from error


def data_file(header: Path, name: str) -> Path:
    """The file in which a header says that its data are.

    A header may name any file on the computer, whose bytes would then end up in a shape that gets shared.

    Parameters
    ----------
    header : Path
    name : str
        As the header gives it.

    Returns
    -------
    Path
        An existing file within the header's folder. Any other is refused.
    """
    data = (header.parent / name).resolve()
    if name.startswith("~") or not data.is_relative_to(header.parent.resolve()):
        raise ShapeStudioError(f"keeps its data outside its own folder, in {name}")
    if not data.is_file():
        raise ShapeStudioError(f"keeps its data in {name}, which does not exist")
    return data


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
