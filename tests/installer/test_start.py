import importlib.util
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


@pytest.fixture
def start(monkeypatch):
    spec = importlib.util.spec_from_file_location("start", ROOT / "installer/start.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.commands = []
    monkeypatch.setattr(module, "run", lambda *command: module.commands.append(command) or True)
    monkeypatch.setattr(module, "loads", lambda name: "cursor" not in name)
    monkeypatch.setattr(module.shutil, "which", lambda name: name)
    monkeypatch.setenv("DEBIAN_FRONTEND", "")
    return module


def test_root_gets_missing_libraries_installed(start, monkeypatch):
    monkeypatch.setattr(start.os, "geteuid", lambda: 0, raising=False)
    start.provide_libraries(testing=False, needed=True)
    assert start.commands[-1] == ("apt-get", "install", "-y", "-qq", "libxcb-cursor0")


def test_anyone_else_gets_one_command_to_paste(start, monkeypatch):
    monkeypatch.setattr(start.os, "geteuid", lambda: 1000, raising=False)
    with pytest.raises(SystemExit, match="sudo apt-get install libxcb-cursor0"):
        start.provide_libraries(testing=False, needed=True)
    start.provide_libraries(testing=False, needed=False)
    assert not start.commands


@pytest.mark.parametrize(
    ("system", "version", "needed"),
    [
        ("linux", "2.17", "glibc 2.28"),
        ("linux", "2.28", None),
        ("darwin", "11.7.10", "macOS 12"),
        ("darwin", "12", None),
        ("darwin", "10.16", None),
    ],
)
def test_a_system_that_is_too_old_is_told_at_once(start, monkeypatch, system, version, needed):
    monkeypatch.setattr(start, "sys", SimpleNamespace(platform=system, exit=(said := []).append))
    monkeypatch.setattr(start.platform, "libc_ver", lambda: ("glibc", version))
    monkeypatch.setattr(start.platform, "mac_ver", lambda: (version,))
    start.check_system()
    assert [needed in message for message in said] == ([True] if needed else [])


def test_an_older_system_may_take_an_older_qt_and_nothing_else(start, monkeypatch, tmp_path):
    monkeypatch.setattr(start, "ENVIRONMENT", tmp_path)
    start.provide_environment(testing=False)
    (install,) = (command for command in start.commands if "install" in command)
    given = Path(install[install.index("--constraint") + 1]).read_text()
    assert [line.split("<=")[0] for line in given.splitlines() if "<=" in line] == ["pyside6-essentials", "shiboken6"]
    assert given.replace("<=", "==") == start.PINS.read_text()


def test_every_dependency_is_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pinned = {line.split("==")[0] for line in (ROOT / "installer/constraints.txt").read_text().splitlines()}
    wanted = [
        *project["dependencies"],
        *(each for extra in ("dev", "build") for each in project["optional-dependencies"][extra]),
    ]
    assert {canonicalize_name(Requirement(each).name) for each in wanted} <= pinned
