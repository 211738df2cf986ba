#!/usr/bin/env python3
"""Set ShapeStudio up in `.venv` if need be, then run it.

python3 installer/start.py [ARGS...]         run `shapestudio ARGS...`
python3 installer/start.py --test [ARGS...]  run the tests, with these pytest arguments
python3 installer/start.py --libraries       only see to the Linux libraries that the window and the tests need
"""

# The standard library only, in syntax that an old Python can read far enough to be turned away politely.
from __future__ import annotations

import ctypes
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = python_in(ENVIRONMENT)
PINS = ROOT / "installer" / "constraints.txt"
OLDEST_PYTHON = (3, 11)
# The oldest systems for which Qt 6.8 and the pinned libraries have wheels.
OLDEST_SYSTEMS = {"glibc": (2, 28), "macOS": (12, 0)}

# What Qt and VTK load, and the Debian packages that provide each.
LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libGLX_mesa.so.0": "libglx-mesa0 libgl1-mesa-dri",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1 fonts-dejavu-core",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("ShapeStudio needs Python {}.{} or newer.".format(*OLDEST_PYTHON))
    check_system()
    testing = arguments[:1] == ["--test"] or arguments == ["--libraries"]
    opens_window = not arguments or Path(arguments[0]).exists()
    if sys.platform == "linux":
        provide_libraries(testing, needed=testing or opens_window)
    if arguments == ["--libraries"]:
        return 0
    provide_environment(testing)
    if testing:
        return subprocess.call([str(PYTHON), "-m", "pytest", *arguments[1:]], cwd=ROOT)
    # -P keeps the current folder, which is the user's data, from being searched for modules.
    command = [str(PYTHON), "-P", "-m", "shapestudio", *arguments]
    if os.name == "posix":
        os.execv(command[0], command)
    return subprocess.call(command)


def check_system() -> None:
    name, version = ("macOS", platform.mac_ver()[0]) if sys.platform == "darwin" else platform.libc_ver()
    numbers = tuple(map(int, re.findall(r"\d+", version)))
    # A Python built for an old macOS is told 10.16 on every later one.
    if name in OLDEST_SYSTEMS and version != "10.16" and numbers and (*numbers, 0) < OLDEST_SYSTEMS[name]:
        oldest = ".".join(map(str, OLDEST_SYSTEMS[name]))
        sys.exit(f"ShapeStudio needs {name} {oldest} or newer, and this computer has {version}.")


def constraints_with_qt(specifier: str) -> str:
    """The pins, with this for Qt's two packages. ``{}`` in it stands for the pinned version."""
    qt_pin = re.compile(r"^(pyside6-essentials|shiboken6)==(\S+)", re.MULTILINE)
    return qt_pin.sub(lambda pin: pin[1] + specifier.format(pin[2]), PINS.read_text("utf-8"))


def provide_libraries(testing: bool, needed: bool) -> None:
    missing = {name: packages for name, packages in LIBRARIES.items() if not loads(name)}
    if testing and not os.environ.get("DISPLAY") and not shutil.which("Xvfb"):
        missing["Xvfb"] = "xvfb xauth"
    packages = " ".join(missing.values())
    has_apt = shutil.which("apt-get")
    if missing and has_apt and os.geteuid() == 0:
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        if run("apt-get", "update", "-qq") and run("apt-get", "install", "-y", "-qq", *packages.split()):
            return
    if missing and needed and has_apt:
        sys.exit(f"The window needs some system libraries. Install them with:\n\n  sudo apt-get install {packages}\n")
    if missing and needed:
        sys.exit(f"The window needs these from your system's package manager: {', '.join(missing)}")


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def provide_environment(testing: bool) -> None:
    """A stamp records a finished install of these pins in this place, so a later start goes straight through."""
    wanted = hashlib.sha256(PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:16]
    stamp = ENVIRONMENT / f"ready-{'tests' if testing else 'app'}-{wanted}"
    if PYTHON.exists() and stamp.exists():
        return
    print(f"Setting up ShapeStudio in {ENVIRONMENT}. This takes a few minutes, once.", file=sys.stderr, flush=True)
    # A first start that was interrupted can leave an environment without pip.
    usable = PYTHON.exists() and any(PYTHON.parent.glob("pip*"))
    if not usable and not run(sys.executable, "-m", "venv", str(ENVIRONMENT)):
        sys.exit("Python could not make an environment. On Debian and Ubuntu: sudo apt-get install python3-venv")
    project = f"{ROOT}[dev]" if testing else str(ROOT)
    # Qt drops old systems first. As an upper bound, its pin gives them the newest version that they can run.
    constraints = ENVIRONMENT / PINS.name
    constraints.write_text(constraints_with_qt("<={}"), "utf-8")
    options = ("--quiet", "--disable-pip-version-check", "--constraint", str(constraints))
    if not run(str(PYTHON), "-m", "pip", "install", *options, "--upgrade", "PySide6-Essentials", "--editable", project):
        sys.exit("The packages could not be installed; pip's message is above.")
    run(str(PYTHON), "-m", "compileall", "-q", str(ROOT / "shapestudio"))
    for old in ENVIRONMENT.glob("ready-*"):
        old.unlink()
    for each in (stamp, ENVIRONMENT / f"ready-app-{wanted}"):
        each.touch()


def run(*command: str) -> bool:
    """Standard output is the application's own, so set-up speaks on standard error."""
    return subprocess.call(command, stdout=sys.stderr) == 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
