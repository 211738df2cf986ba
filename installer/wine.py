#!/usr/bin/env python3
"""Run the tests on a Windows Python under Wine, from Linux. Other arguments go to pytest.

The window's tests are left out, since Qt cannot open a window under Wine 8 as it comes.
Needs wine, micromamba and a display, such as xvfb-run's. The first run sets Python and the packages up in --work.
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from subprocess import PIPE, STDOUT

from start import PINS, ROOT, constraints_with_qt

PYTHON_VERSION = "3.11"
# Later versions of Qt cannot be imported without Windows' own ICU library, which Wine 8 lacks.
QT_VERSION = "6.9.3"
# pip judges a package's conditions by the system that it runs on, so what only Windows needs is named.
TEST_PACKAGES = ("colorama", "tzdata", "hypothesis", "pytest", "pytest-qt", "scikit-learn", "statsmodels")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "wine", help="takes about 3 GB")
    args, for_pytest = parser.parse_known_args()
    if missing := [name for name in ("wine", "micromamba") if not shutil.which(name)]:
        sys.exit(f"Install {' and '.join(missing)} first.")
    work = args.work.resolve()
    python, stamp = work / "python", work / PINS.name
    os.environ.update(
        WINEPREFIX=str(work / "prefix"),
        WINEPATH=f"Z:{python};Z:{python}/Library/bin",
        WINEDEBUG="-all",
        # Microsoft's C runtime, which NumPy needs whole; and no offer to install .NET or a browser.
        WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe=d",
        LC_ALL="C.UTF-8",
        QT_QPA_PLATFORM="offscreen",
    )
    if not (stamp.exists() and stamp.read_bytes() == PINS.read_bytes()):
        _set_up(python)
        shutil.copy(PINS, stamp)
    _install(python, "--no-deps", ROOT)  # for its version and resources; the tests import the code from the clone
    return _wine(python / "python.exe", "-m", "pytest", "--ignore", "tests/gui", *for_pytest)


def _set_up(python: Path) -> None:
    shutil.rmtree(python, ignore_errors=True)
    source = ["--platform", "win-64", "--override-channels", "--channel", "conda-forge"]
    places = ["--root-prefix", str(python.with_name("mamba")), "--prefix", str(python)]
    subprocess.run(["micromamba", "create", "-qy", *places, *source, f"python={PYTHON_VERSION}", "ucrt"], check=True)
    shutil.rmtree(python / "lib", ignore_errors=True)  # Wine would take it for Lib
    if _wine("winecfg", "-v", "win10"):
        sys.exit("Wine did not start.")
    constraints = python / PINS.name
    constraints.write_text(constraints_with_qt(f"=={QT_VERSION}"), "utf-8")
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    _install(python, "--constraint", constraints, *dependencies, *TEST_PACKAGES)


def _install(python: Path, *arguments: str | Path) -> None:
    """Linux's pip unpacks Windows wheels much faster than a pip under Wine."""
    system = ["--platform", "win_amd64", "--python-version", PYTHON_VERSION, "--only-binary", ":all:"]
    place = ["--target", str(python / "Lib" / "site-packages"), "--upgrade", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *system, *place, *arguments], check=True)


def _wine(*command: str | Path) -> int:
    """Python under Wine cannot use a Linux file as a standard stream, so it gets pipes."""
    with subprocess.Popen(["wine", *command], cwd=ROOT, stdin=PIPE, stdout=PIPE, stderr=STDOUT) as process:
        assert process.stdout
        while chunk := os.read(process.stdout.fileno(), io.DEFAULT_BUFFER_SIZE):
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
    return process.returncode


if __name__ == "__main__":
    sys.exit(main())
