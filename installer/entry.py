"""The standalone application's main script."""

import ctypes
import io
import multiprocessing
import os
import sys
from contextlib import suppress
from pathlib import Path

_ERROR_ICON = 0x10
_NO_DASK = (
    "shapestudio: the standalone application has no Dask, which --scheduler needs. "
    "Leave the option out to use this computer's cores, or install ShapeStudio with pip and its Dask extra."
)


def main() -> int:
    unseen = io.StringIO()
    if sys.stderr is None:  # the windowed executable on Windows has no streams
        sys.stdout = sys.stderr = unseen
    multiprocessing.freeze_support()  # the mesh reader's helper process is this program too, and ends here
    _keep_font_cache()

    if len(sys.argv) == 3 and sys.argv[1] == "--self-test":
        from self_test import self_test

        return self_test(Path(sys.argv[2]))
    status = _run(sys.argv[1:])
    if sys.platform == "win32" and status and unseen.getvalue():
        ctypes.windll.user32.MessageBoxW(None, unseen.getvalue().splitlines()[-1], "ShapeStudio", _ERROR_ICON)
    return status


def _run(arguments: list[str]) -> int:
    if any(argument.partition("=")[0] == "--scheduler" for argument in arguments):
        print(_NO_DASK, file=sys.stderr)
        return 1
    from shapestudio.cli.main import main as run

    return run(arguments)


def _keep_font_cache() -> None:
    """PyInstaller gives matplotlib a new cache at each start, so each start would scan the system's fonts again."""
    from platformdirs import user_cache_path

    with suppress(OSError):
        os.environ["MPLCONFIGDIR"] = str(user_cache_path("ShapeStudio", False, ensure_exists=True))


if __name__ == "__main__":
    sys.exit(main())
