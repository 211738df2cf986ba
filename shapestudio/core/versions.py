"""The versions on which computed numbers depend."""

import re
from contextlib import suppress
from functools import cache


@cache
def computing_versions() -> dict[str, str]:
    """The versions that every worker of a cluster must share, by name."""
    from importlib.metadata import version

    import numpy
    import scipy
    import vtkmodules

    libraries = {"NumPy": numpy, "SciPy": scipy, "VTK": vtkmodules}
    return {"ShapeStudio": version("shapestudio")} | {name: module.__version__ for name, module in libraries.items()}


@cache
def dependency_versions() -> dict[str, str]:
    """The installed version of each package that ShapeStudio requires, leaving its extras out."""
    from importlib.metadata import PackageNotFoundError, requires, version

    versions = {}
    for requirement in requires("shapestudio") or ():
        name = re.split(r"[^\w.-]", requirement)[0]
        if "extra ==" not in requirement:
            with suppress(PackageNotFoundError):  # it is for another system
                versions[name] = version(name)
    return versions
