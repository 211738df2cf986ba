"""The standalone application's main script."""

import multiprocessing
import os
import sys
from contextlib import suppress
from pathlib import Path


def main() -> int:
    if sys.stderr is None:  # the windowed executable on Windows has no streams
        sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    multiprocessing.freeze_support()  # the mesh reader's helper process is this program too, and ends here
    _keep_font_cache()

    if len(sys.argv) == 3 and sys.argv[1] == "--self-test":
        from self_test import self_test

        return self_test(Path(sys.argv[2]))
    from shapestudio.cli.main import main as run

    return run()


def _keep_font_cache() -> None:
    """PyInstaller gives matplotlib a new cache at each start, so each start would scan the system's fonts again."""
    from platformdirs import user_cache_path

    with suppress(OSError):
        os.environ["MPLCONFIGDIR"] = str(user_cache_path("ShapeStudio", False, ensure_exists=True))


if __name__ == "__main__":
    sys.exit(main())
