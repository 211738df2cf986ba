"""Plain messages for a machine that cannot show the window, where Qt or VTK would abort."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from shapestudio.core.errors import ShapeStudioError

_WITHOUT_WINDOW = "The commands work without a window: see shapestudio --help."
_NO_OPENGL = (
    "the 3D view needs OpenGL 3.2, and this display does not offer it. Update the graphics driver or, on Linux, "
    f"install Mesa (libgl1-mesa-dri and libglx-mesa0). {_WITHOUT_WINDOW}"
)


def check_display() -> None:
    """Call before Qt is imported."""
    if sys.platform != "linux" or os.environ.get("QT_QPA_PLATFORM", "xcb") != "xcb":
        return
    if not os.environ.get("DISPLAY") and not os.environ.get("WAYLAND_DISPLAY"):
        raise ShapeStudioError(f"there is no display to open the window on (DISPLAY is not set). {_WITHOUT_WINDOW}")
    qt = find_spec("PySide6")
    plugin = Path(qt.origin if qt and qt.origin else "").parent / "Qt/plugins/platforms/libqxcb.so"
    if os.environ.get("DISPLAY") and plugin.exists():
        try:
            ctypes.CDLL(str(plugin))
        except OSError as error:
            raise ShapeStudioError(
                f"a system library that the window needs is missing ({str(error).split(':')[0]}). "
                f"Install it with the system's package manager; docs/install.md lists them all. {_WITHOUT_WINDOW}"
            ) from None


class PlainQtFailures:
    """While Qt starts, its fatal errors end the program with one sentence instead of an abort."""

    def __init__(self) -> None:
        display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY", "")
        self.message = f"{f'the display {display}'.strip()} cannot be opened. {_WITHOUT_WINDOW}"

    def __enter__(self) -> "PlainQtFailures":
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler

        def handle(kind: QtMsgType, _context: object, _text: str) -> None:
            if kind == QtMsgType.QtFatalMsg:
                print(f"shapestudio: {self.message}", file=sys.stderr, flush=True)
                os._exit(1)  # Qt aborts as soon as this returns

        qInstallMessageHandler(handle)
        return self

    def __exit__(self, *_: object) -> None:
        from PySide6.QtCore import qInstallMessageHandler

        qInstallMessageHandler(None)

    def check_opengl(self) -> None:
        """Call once the application exists."""
        from PySide6.QtGui import QOpenGLContext, QSurfaceFormat

        self.message = _NO_OPENGL
        wanted = QSurfaceFormat()
        wanted.setVersion(3, 2)
        wanted.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
        context = QOpenGLContext()
        context.setFormat(wanted)
        if not context.create() or (context.format().majorVersion(), context.format().minorVersion()) < (3, 2):
            raise ShapeStudioError(_NO_OPENGL)
