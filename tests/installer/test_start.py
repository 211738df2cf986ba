import importlib.util
import tomllib
from pathlib import Path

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


def test_every_dependency_is_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pinned = {line.split("==")[0] for line in (ROOT / "installer/constraints.txt").read_text().splitlines()}
    wanted = [
        *project["dependencies"],
        *(each for extra in ("dev", "build") for each in project["optional-dependencies"][extra]),
    ]
    assert {canonicalize_name(Requirement(each).name) for each in wanted} <= pinned
