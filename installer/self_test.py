"""``shapestudio --self-test FOLDER``: the checks of a standalone application that only it can make, from within."""

import importlib
import io
import os
import pkgutil
import time
from pathlib import Path

import numpy as np

import shapestudio
from shapestudio.core.errors import FileError
from shapestudio.formats.isolation import read_isolated
from shapestudio.formats.meshes.files import read_mesh
from shapestudio.gui.app.application import show_window
from shapestudio.gui.app.manual import manual_folder
from shapestudio.samples.organs import synthetic_organs
from shapestudio.study.export.results import write_meshes

_PATIENCE_SECONDS = 300
# Imported only inside functions, so that importing every module of the package does not try them.
_LATE_LIBRARIES = ("cv2", "formulaic", "highdicom", "psutil", "pydicom", "sklearn", "tifffile", "trimesh")


def self_test(folder: Path) -> int:
    """Leaves a synthetic cohort and a picture of each panel in the folder."""
    livers = synthetic_organs(subjects=8, subdivisions=2)["liver"]
    cohort = folder / "liver"
    write_meshes(cohort, {name: livers.surface(name) for name in livers.subjects}, "ply")
    _survive_crash(next(cohort.iterdir()))
    _draw_charts()
    _decompose_a_tensor()
    _visit_panels(cohort, folder)
    if not (manual_folder() / "window.md").is_file():
        raise SystemExit("the manual is missing")
    for module in pkgutil.walk_packages(shapestudio.__path__, "shapestudio."):
        importlib.import_module(module.name)
    for library in _LATE_LIBRARIES:
        importlib.import_module(library)
    for name in dir(shapestudio):
        getattr(shapestudio, name)
    print("The self-test passed.", flush=True)
    return 0


def _crash(_path: Path) -> None:
    os.abort()


def _survive_crash(mesh: Path) -> None:
    try:
        read_isolated(_crash, mesh)
    except FileError:
        read_mesh(mesh)
    else:
        raise SystemExit("a reader's crash went unnoticed")


def _draw_charts() -> None:
    from matplotlib.figure import Figure

    from shapestudio.figures.canvas import CHART_FORMATS

    figure = Figure()
    figure.add_subplot().set_title("Synthetic")
    for kind in CHART_FORMATS:
        figure.savefig(io.BytesIO(), format=kind)


def _decompose_a_tensor() -> None:
    """tensorly loads its backend and its algebra by name, at the first call."""
    from tensorly.decomposition import tucker

    tucker(np.random.default_rng(0).normal(size=(3, 3, 3)), 2)


def _visit_panels(cohort: Path, folder: Path) -> None:
    application, window = show_window()
    from shapestudio.gui.panels.registry import STEPS

    failures: list[str] = []
    window.jobs.failed.connect(failures.append)

    def settle() -> None:
        deadline, quiet = time.monotonic() + _PATIENCE_SECONDS, 0
        while quiet < 20:
            application.processEvents()
            time.sleep(0.01)
            quiet = quiet + 1 if window.jobs.idle else 0
            if time.monotonic() > deadline:
                raise SystemExit("the window's jobs did not end")

    window.open_paths([cohort])
    settle()
    for title in STEPS:
        window.go_to(title)
        settle()
        window.grab().save(str(folder / f"{title}.png"))
    window.go_to("Model")
    settle()
    red, _, blue = np.moveaxis(window.viewport.pixels().astype(int), 2, 0)
    if np.mean(red > blue + 30) < 0.02:  # the liver is red, and the sky is blue or grey
        failures.append("the 3D view did not draw the shape")
    # Not window.close(), which would ask about the unsaved study.
    window.jobs.close()
    window.document.autosave.close()
    window.viewport.close()
    if failures:
        raise SystemExit("; ".join(failures))
