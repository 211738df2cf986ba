import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = {"shapestudio": "shapestudio", "resources": "shapestudio_resources", "docs": "shapestudio_manual"}


def test_wheel_holds_every_module_and_resource(tmp_path):
    source = tmp_path / "source"
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    (source / "shapestudio/gui/added").mkdir()
    (source / "shapestudio/gui/added/__init__.py").touch()
    wanted = {
        Path(package, file.relative_to(source / folder)).as_posix()
        for folder, package in PACKAGES.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }

    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, source], check=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
