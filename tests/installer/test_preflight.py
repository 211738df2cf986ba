"""A machine that cannot show the window gets one plain line, not an abort."""

import os
import subprocess
import sys

import pytest

from shapestudio.core.errors import ShapeStudioError
from shapestudio.gui.app import preflight

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the faults are staged through X11 and Mesa")


def refusal(tmp_path, **variables):
    environment = {"HOME": str(tmp_path), "LANG": "C.UTF-8", **variables}
    command = [sys.executable, "-m", "shapestudio"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    return line


def test_no_display(tmp_path):
    assert "there is no display" in refusal(tmp_path)


def test_wrong_display(tmp_path):
    assert "the display nonsense cannot be opened" in refusal(tmp_path, DISPLAY="nonsense")


@pytest.mark.parametrize(
    "fault",
    [{"MESA_GL_VERSION_OVERRIDE": "2.1"}, {"QT_XCB_GL_INTEGRATION": "none"}],
    ids=["too old", "absent"],
)
def test_unusable_opengl(tmp_path, fault):
    if "DISPLAY" not in os.environ:
        pytest.skip("there is no X display")
    display = {name: os.environ[name] for name in ("DISPLAY", "XAUTHORITY") if name in os.environ}
    mesa = {"LIBGL_ALWAYS_SOFTWARE": "1", "__GLX_VENDOR_LIBRARY_NAME": "mesa"}
    assert "needs OpenGL 3.2" in refusal(tmp_path, **display, **mesa, **fault)


def test_missing_library_is_named(monkeypatch):
    def load(_path):
        raise OSError("libxcb-cursor.so.0: cannot open shared object file")

    monkeypatch.setenv("DISPLAY", "nonsense")
    monkeypatch.delenv("QT_QPA_PLATFORM", raising=False)
    monkeypatch.setattr(preflight.ctypes, "CDLL", load)
    with pytest.raises(ShapeStudioError, match=r"missing \(libxcb-cursor.so.0\)"):
        preflight.check_display()
