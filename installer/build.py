#!/usr/bin/env python3
"""Build the wheel and this system's standalone application, from the pinned versions."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tomllib
import venv
from pathlib import Path

from start import PINS, ROOT, python_in

HERE = ROOT / "installer"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "build", help="for the environment and unpacked build")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="for the wheel and the installer")
    args = parser.parse_args()
    work, output = args.work.resolve(), args.output.resolve()
    output.mkdir(parents=True, exist_ok=True)

    python = _environment(work / "environment")
    # Through a source archive, so that nothing left over from an earlier build can reach the wheel.
    _run(python, "-m", "build", "--outdir", output, ROOT)
    wheel = output / f"shapestudio-{VERSION}-py3-none-any.whl"
    _pip(python, f"{wheel}[build]")
    _pip(python, "--force-reinstall", "--no-deps", wheel)
    frozen = work / "frozen"
    places = ("--distpath", frozen, "--workpath", work / "pyinstaller")
    _run(python, "-P", "-m", "PyInstaller", "--noconfirm", "--clean", *places, HERE / "shapestudio.spec")

    system, pack = {"linux": ("linux", _archive), "win32": ("windows", _setup), "darwin": ("macos", _image)}[
        sys.platform
    ]
    made = pack(frozen, output, f"ShapeStudio-{VERSION}-{system}-{platform.machine().lower()}")
    print(f"Built {made} ({made.stat().st_size / 1e6:.0f} MB)")


def _environment(folder: Path) -> Path:
    """Made anew when the pins change, so that a dropped dependency cannot linger."""
    python, stamp = python_in(folder), folder / PINS.name
    if not (stamp.exists() and stamp.read_bytes() == PINS.read_bytes()):
        venv.create(folder, clear=True, with_pip=True, symlinks=os.name == "posix")
        _pip(python, "build")
        shutil.copy(PINS, stamp)
    return python


def _archive(frozen: Path, output: Path, name: str) -> Path:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    shutil.copy(HERE / "install.sh", frozen / "ShapeStudio")
    path = output / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(frozen / "ShapeStudio", "ShapeStudio", filter=anonymous)
    return path


def _setup(frozen: Path, output: Path, name: str) -> Path:
    compiler = shutil.which("iscc") or shutil.which("iscc", path=rf"{os.environ['PROGRAMFILES(X86)']}\Inno Setup 6")
    if not compiler:
        sys.exit("The Windows installer needs Inno Setup 6.")
    definitions = (f"/DVersion={VERSION}", f"/DFrozen={frozen / 'ShapeStudio'}")
    _run(compiler, "/Q", *definitions, f"/O{output}", f"/F{name}", HERE / "windows.iss")
    return output / f"{name}.exe"


def _image(frozen: Path, output: Path, name: str) -> Path:
    content, path = frozen / "image", output / f"{name}.dmg"
    shutil.rmtree(content, ignore_errors=True)
    _run("ditto", frozen / "ShapeStudio.app", content / "ShapeStudio.app")
    (content / "Applications").symlink_to("/Applications")
    _run("hdiutil", "create", "-ov", "-format", "ULFO", "-volname", "ShapeStudio", "-srcfolder", content, path)
    return path


def _pip(python: Path, *arguments: str | Path) -> None:
    _run(python, "-m", "pip", "install", "--quiet", "--constraint", PINS, *arguments)


def _run(*command: str | Path) -> None:
    if subprocess.call(command):
        sys.exit(f"The build stopped at: {' '.join(map(str, command))}")


if __name__ == "__main__":
    main()
