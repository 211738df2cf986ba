"""The versions on which computed numbers depend."""

from functools import cache


@cache
def computing_versions() -> dict[str, str]:
    from importlib.metadata import version

    import numpy
    import scipy
    import vtkmodules

    libraries = {"NumPy": numpy, "SciPy": scipy, "VTK": vtkmodules}
    return {"ShapeStudio": version("shapestudio")} | {name: module.__version__ for name, module in libraries.items()}
