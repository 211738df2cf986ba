"""What goes into the standalone application, and what stays out."""

import pkgutil
import re
from importlib.resources import files
from pathlib import Path

UNWANTED_MODULES = (
    # These link to libraries under the GPL, or under a licence like it.
    "readline",
    "_dbm",
    "_gdbm",
    # Libraries import these for features that ShapeStudio does not use.
    "PyInstaller",
    "dask",
    "distributed",
    "PySide6.QtNetwork",
    "curses",
    "pip",
    "pyvista.examples",
    "pyvista.ext",
    "pyvista.trame",
    "setuptools",
    "tkinter",
    "vtk",
    "vtkmodules.all",
)

# Linux: the system libraries that Python needs or a desktop may lack. The rest, the C++ runtime above all, must be the
# user's own, because the graphics driver is loaded into the same process.
CARRIED_LIBRARIES = [
    *(f"lib{name}.so*" for name in ("bz2", "crypto", "ffi", "lzma", "mpdec", "sqlite3", "ssl", "uuid")),
    *(f"libxcb-{name}.so*" for name in ("cursor", "icccm", "image", "keysyms", "render-util", "util")),
]

# Qt's virtual keyboard is under the GPL alone. The other parts serve devices and toolkits that the window never meets.
_QT_FILE = re.compile(r"PySide6/|(lib)?Qt")
_UNWANTED_QT = re.compile(
    r"virtualkeyboard|compositor|qml|quick|pdf|eglfs|egldevice|linuxfb|vnc|vkkhr|gtk3|/generic/|/translations/", re.I
)


def vtk_modules() -> list[str]:
    """Those that pyvista's source names. It imports them from strings, and the rest of VTK is 150 MB."""
    sources = (path for package in ("pyvista", "pyvistaqt") for path in Path(str(files(package))).rglob("*.py"))
    named = {word for path in sources for word in re.findall(r"\bvtk[A-Z]\w+", path.read_text("utf-8"))}
    modules = pkgutil.iter_modules([str(files("vtkmodules"))])
    return [f"vtkmodules.{module.name}" for module in modules if module.name in named]


def wanted_module(name: str) -> bool:
    if "tests" in name.split("."):
        return False
    return not any(f"{name}.".startswith(f"{unwanted}.") for unwanted in UNWANTED_MODULES)


def wanted_file(destination: str) -> bool:
    path = destination.replace("\\", "/")
    if path.endswith("/direct_url.json"):  # names a folder of the machine that built it
        return False
    return not (_QT_FILE.match(path) and _UNWANTED_QT.search(path))
