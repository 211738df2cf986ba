"""How soon the window appears, how fast it draws, and whether it stays fluid on large studies.

xvfb-run -s "-screen 0 1366x768x24" python benchmarks/window_speed.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sweep_inputs import SEED
from window_driver import Driver

import shapestudio as ss
from shapestudio.study.sample_studies import study_of

_START = """
import os, sys
from PySide6.QtWidgets import QWidget
from shapestudio.cli.main import main
show = QWidget.show
def shown(widget):
    show(widget)
    if widget.isWindow():
        from PySide6.QtTest import QTest
        QTest.qWaitForWindowExposed(widget)
        widget.repaint()
        os._exit(0)
QWidget.show = shown
main([])
"""


def start_seconds() -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", _START], check=True)
    return time.perf_counter() - start


def tour(user: Driver, subjects: int, subdivisions: int) -> None:
    cohort = ss.synthetic_organs(subjects, subdivisions, SEED)["liver"]
    with tempfile.TemporaryDirectory() as folder:
        ss.save_project(path := Path(folder, "study.ssp"), study_of({"liver": cohort}))
        user.longest_stall, start = 0.0, time.perf_counter()
        user.open(path)
    opened, stalls = time.perf_counter() - start, {"opening": user.longest_stall}
    panel, viewport = user.window.workspace.panel, user.window.viewport
    slider = user.frames_per_second(lambda frame: panel.modes.sliders[0].bar.setValue(frame + 1), 100)
    panel.drag.click()
    viewport.grip.grabbed(point := viewport.scene_renderer.scene.cells[0].layers[0].surface.points[0])
    drag = user.frames_per_second(lambda frame: viewport.grip.moved(point + np.array([0, 0, 0.1 * frame])), 60)
    for title in ("Data", "Reconstruct"):
        user.longest_stall = 0.0
        stalls[title] = user.go(title).longest_stall
    worst = max(stalls, key=stalls.__getitem__)
    size = f"{subjects:,} × {cohort.points.shape[1]:,}"
    print(
        f"| {size} | {opened:.2f} s | {slider:.0f} | {drag:.0f} | {1000 * stalls[worst]:.0f} ms ({worst}) |", flush=True
    )


def main() -> None:
    print(f"The window appears in {min(start_seconds() for _ in range(4)):.2f} s.\n")
    print("| Subjects × points | Project to mean shape | Slider, frames/s | Drag, frames/s | Longest stall |")
    print("|---|---|---|---|---|")
    user = Driver()
    for subjects, subdivisions in ((20, 4), (100, 4), (2000, 4), (20, 7)):
        tour(user, subjects, subdivisions)
    user.window.close()


if __name__ == "__main__":
    main()
