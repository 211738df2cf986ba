"""The parts of the standalone build that can be tried without making one."""

import ast
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the script installs for Linux desktops")


@pytest.fixture
def part(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "installer")
    return importlib.import_module


@pytest.mark.parametrize(
    ("licence", "refused"),
    [
        ("GPL-3.0-or-later", True),
        ("MIT AND AGPL-3.0-only", True),
        ("GNU General Public License v2 or later (GPLv2+)", True),
        ("LGPL-3.0-only OR GPL-2.0-only OR GPL-3.0-only", False),
        ("GNU Lesser General Public License v3 (LGPLv3)", False),
        ("BSD-3-Clause", False),
    ],
)
def test_gpl_packages_are_recognised(part, licence, refused):
    assert part("notices").gpl_only(licence) is refused


def test_gpl_parts_of_python_and_qt_stay_out(part):
    contents = part("contents")
    assert not contents.wanted_module("readline")
    assert not contents.wanted_file("PySide6/Qt/plugins/platforminputcontexts/libqtvirtualkeyboardplugin.so")
    assert not contents.wanted_file(r"PySide6\Qt6VirtualKeyboard.dll")
    assert contents.wanted_module("vtkmodules.vtkCommonCore")
    assert contents.wanted_file("matplotlib/mpl-data/fonts/pdfcorefonts/Helvetica.afm")


@pytest.mark.parametrize("name", ["shapestudio.spec", "self_test.py", "entry.py", "notices.py", "icons.py"])
def test_what_the_build_imports_from_the_package_exists(name):
    for node in ast.walk(ast.parse((ROOT / "installer" / name).read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("shapestudio"):
            for each in node.names:
                assert hasattr(importlib.import_module(node.module), each.name)


def test_every_folder_of_modules_is_a_package():
    """PyInstaller passes over a folder without ``__init__.py``, though Python imports from it."""
    folders = {path.parent for path in (ROOT / "shapestudio").rglob("*.py")}
    assert [folder for folder in folders if not (folder / "__init__.py").exists()] == []


def test_vtk_modules_that_pyvista_imports_by_name_go_in(part):
    assert {"vtkmodules.vtkRenderingContextOpenGL2", "vtkmodules.vtkIOPLY"} <= set(part("contents").vtk_modules())


@pytest.mark.parametrize("name", ["icon.ico", "icon.icns"])
def test_icon_is_drawn(part, tmp_path, name):
    with Image.open(part("icons").write_icon(tmp_path / name)) as file:
        icon = file.convert("RGBA")
    assert icon.width >= 256
    assert icon.getpixel((0, 0))[3] == 0
    assert icon.getpixel((icon.width // 2, icon.height // 16)) == (0x17, 0x30, 0x4F, 255)


@pytest.fixture
def install(tmp_path):
    """Runs install.sh beside a stand-in for the application, for a home folder with a space in its name."""
    unpacked, home = tmp_path / "ShapeStudio", tmp_path / "a home"
    shutil.copytree(ROOT / "resources", unpacked / "_internal/shapestudio_resources")
    shutil.copy(ROOT / "installer/install.sh", unpacked)
    (unpacked / "shapestudio").touch(0o755)

    def run(*arguments):
        environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
        subprocess.run(["sh", unpacked / "install.sh", *arguments], env=environment, check=True)
        return home / ".local"

    return run


@linux_only
def test_install_twice_then_uninstall(install):
    install()
    local = install()
    program = local / "share/shapestudio-application/shapestudio"
    assert (local / "bin/shapestudio").resolve(strict=True) == program
    assert f'Exec="{program}" %F' in (local / "share/applications/shapestudio.desktop").read_text().splitlines()
    assert "*.ssp" in (local / "share/mime/packages/shapestudio.xml").read_text()
    install("--uninstall")
    assert not list(local.rglob("*shapestudio*"))


@linux_only
def test_another_shapestudio_command_is_left_alone(install, tmp_path):
    command = tmp_path / "a home/.local/bin/shapestudio"
    command.parent.mkdir(parents=True)
    command.write_text("from pip")
    install()
    install("--uninstall")
    assert command.read_text() == "from pip"
