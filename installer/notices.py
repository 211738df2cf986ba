"""Third-party notices, from the files that are in fact bundled."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Collection, Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

_TEXTS = Path(__file__).parent / "licences"
_LICENCE_FILE = re.compile(r"(?i)(licen[cs]e|copying|notice|copyright)(?!.*\.(pyc?|pyi|so|pyd)$)")
_GPL = re.compile(r"\bA?GPL|GNU (Affero )?General Public")
# Only its launcher and start-up hooks are bundled, and its licence frees those from the GPL.
_EXCEPTED = ("pyinstaller", "pyinstaller-hooks-contrib")
_OPENING = """ShapeStudio is under the MIT licence. This application also holds the software below, under its own terms.

Qt and Qt for Python (PySide6, Shiboken6) are used unchanged under the GNU Lesser General Public License, version 3.
They are separate shared libraries, which you may replace. Their source is at https://download.qt.io, and the "sboms"
folders in this application list their parts. The text of the GPL is here because the LGPL builds on it."""


def write_notices(path: Path, bundled: Collection[Path]) -> None:
    """Stops the build at a package that is under the GPL alone."""
    files = {file.resolve() for file in bundled}
    sections = [_OPENING, _section(f"Python {platform.python_version()}", _python_licence())]
    for package in sorted(distributions(), key=lambda each: each.name.lower()):
        own = {Path(str(file.locate())).resolve() for file in package.files or ()}
        name = package.name.lower()
        if name != "shapestudio" and (own & files or name in _EXCEPTED):
            licence = licence_of(package)
            if gpl_only(licence) and name not in _EXCEPTED:
                sys.exit(f"{package.name} is under the GPL ({licence}), and must not be bundled.")
            sections.append(_section(f"{package.name} {package.version}: {licence}", *_texts_of(package)))
        files -= own
    sections += _system_sections(files)
    sections += [_section(text.stem, _read(text)) for text in sorted(_TEXTS.iterdir())]
    path.write_text("\n\n".join(sections), "utf-8")


def licence_of(package: Distribution) -> str:
    data = package.metadata
    named = [each.split(" :: ")[-1] for each in data.get_all("Classifier", []) if each.startswith("License ::")]
    stated = [*data.get_all("License-Expression", []), *data.get_all("License", [])]
    brief = [each for each in stated if each.strip() and "\n" not in each]
    return brief[0] if brief else " OR ".join(named) or "see the text"


def gpl_only(licence: str) -> bool:
    return all(_GPL.search(choice) for choice in re.split(r" OR (?!later)", licence, flags=re.I))


def _texts_of(package: Distribution) -> Iterator[str]:
    data = package.metadata
    yield from (each.split(", ")[-1] for each in (*data.get_all("Home-page", []), *data.get_all("Project-URL", [])[:1]))
    texts = [_read(Path(str(file.locate()))) for file in package.files or () if _LICENCE_FILE.search(file.name)]
    yield from dict.fromkeys(texts or data.get_all("License", []))
    if package.name.lower() == "qtawesome":  # its fonts' makers and licences are named nowhere else
        yield from (line for line in data["Description"].splitlines() if re.search(r"(?i)licen[cs]e\b", line))


def _system_sections(files: Collection[Path]) -> list[str]:
    """Linux: the libraries that came from the system's packages."""
    libraries = [file for file in files if file.parent.parent == Path("/usr/lib") or file.parent.name == "lib64"]
    if sys.platform != "linux" or not libraries:
        return []
    if not shutil.which("dpkg-query"):
        sys.exit("The notices of system libraries come from dpkg, so build on Debian or Ubuntu.")
    patterns = [f"*/{library.parent.name}/{library.name}" for library in libraries]
    owners = subprocess.check_output(["dpkg-query", "--search", *patterns], text=True).splitlines()
    names = sorted({line.split(":")[0] for line in owners})
    return [_section(name, _read(Path("/usr/share/doc", name, "copyright"))) for name in names]


def _python_licence() -> str:
    places = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    return _read(next(text for place in places if (text := place / "LICENSE.txt").exists()))


def _section(title: str, *texts: str) -> str:
    return "\n\n".join([f"{'=' * 100}\n{title}\n{'=' * 100}", *texts])


def _read(path: Path) -> str:
    return path.read_text("utf-8", "replace").strip()
