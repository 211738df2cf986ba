"""Asks where an export goes, and writes it on a worker."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from shapestudio.core.arrays import Array
from shapestudio.core.file_names import file_name
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.figures.canvas import CHART_FORMATS, Chart, save_chart
from shapestudio.figures.scenes.scene import VIEWS, Scene, view_name
from shapestudio.formats.atomic import all_or_nothing, refuse_to_replace
from shapestudio.formats.exports import exporting
from shapestudio.formats.meshes.files import MESH_FORMATS, write_mesh
from shapestudio.formats.pictures import ANIMATION_FORMATS, write_animation, write_png
from shapestudio.gui.app.dialogs import Dialogs
from shapestudio.gui.app.jobs import Jobs
from shapestudio.gui.app.session import Session
from shapestudio.gui.viewport.view import Viewport
from shapestudio.study.export.results import write_meshes
from shapestudio.study.export.script import write_script

Write = Callable[[Path, Progress], object]


class Exporter(QObject):
    """Every export of the window. Each is written whole or not at all, and ``exported`` then gives its path."""

    exported = Signal(Path)

    def __init__(self, session: Session, jobs: Jobs, dialogs: Dialogs, viewport: Viewport) -> None:
        super().__init__(session)
        self._session, self._jobs, self._dialogs, self._viewport = session, jobs, dialogs, viewport

    def file(self, title: str, name: str, kinds: Mapping[str, str], write: Write) -> None:
        """Ask for a file of one of ``kinds``, which maps extensions to descriptions, and have ``write`` make it."""
        if path := self._dialogs.new_file(title, file_name(name), kinds):
            self._write(path, write)

    def folder(self, title: str, pattern: str, write: Write) -> None:
        """``pattern`` matches the files that ``write`` makes, to ask before any are replaced."""
        folder = self._dialogs.folder(title)
        question = (
            f"{folder} already holds {pattern} files. Those with the same names will be replaced, "
            "and any that belong to the export being replaced will be removed."
        )
        if folder and (not any(folder.glob(pattern)) or self._dialogs.decide(question, "Export here")):
            self._write(folder, write)

    def table(self, title: str, name: str, write: Write) -> None:
        """Ask for a CSV file, and have ``write`` make it."""
        self.file(title, name, {"csv": "Table"}, write)

    def mesh(self, title: str, name: str, surface: Surface) -> None:
        """Export one surface, in the format that the user chooses."""
        kinds = {kind: f"{kind.upper()} mesh" for kind in MESH_FORMATS}

        def write(path: Path, _: Progress) -> None:
            with exporting(path.parent):
                write_mesh(path, surface)

        self.file(title, name, kinds, write)

    def meshes(self, title: str, make: Callable[[Progress], Mapping[str, Surface]], name: str = "") -> None:
        """With a ``name``, such as "modes", the meshes replace all that an earlier export of that name left."""
        inputs = self._session.study.sources

        def write(folder: Path, kind: str, progress: Progress) -> None:
            with exporting(folder, name, inputs):
                write_meshes(folder, make(progress.part(0, 0.5)), kind, inputs, progress.part(0.5, 1))

        self.mesh_folder(title, write)

    def mesh_folder(self, title: str, write: Callable[[Path, str, Progress], object], *more_formats: str) -> None:
        """Asks for a format, then a folder."""
        kind = (self._dialogs.one_of(title, "Format", [*map(str.upper, (*MESH_FORMATS, *more_formats))]) or "").lower()
        if kind:
            self.folder(title, f"*.{kind}", lambda folder, progress: write(folder, kind, progress))

    def chart(self, chart: Chart) -> None:
        """Export a chart, in the style and the format that the user chooses."""
        if choice := self._dialogs.figure():
            self._figure(chart.name, lambda path, progress: save_chart(path, chart, choice.style, progress))

    def view(self) -> None:
        """Export what the 3D view shows as a figure for print."""
        self.scene("figure", self._viewport.scene_renderer.scene)

    def scene(self, name: str, scene: Scene) -> None:
        """Export a scene as a figure, from the present direction or from named ones."""
        views: dict[str, str | Array] = {"As on the screen": self._viewport.scene_renderer.axes()}
        views |= {view_name(view, scene.anatomical): view for view in VIEWS}
        if not (choice := self._dialogs.figure(list(views))):
            return

        def write(path: Path, progress: Progress) -> None:
            from shapestudio.figures.rendering.plates import scene_chart

            chart = scene_chart(scene, [views[name] for name in choice.views], progress, choice.style)
            save_chart(path, chart, choice.style)

        self._figure(name, write)

    def screenshot(self) -> None:
        """Export the 3D view as it is now."""
        pixels = self._viewport.pixels()
        self.file("Export screenshot", "screenshot", {"png": "PNG picture"}, lambda path, _: write_png(path, pixels))

    def report(self, name: str) -> None:
        """Write the study's report, with the sections that the user chooses."""
        from shapestudio.study.steps.report import DEFAULT_SECTIONS, in_report_order
        from shapestudio.study.steps.study_report import report_of, sections_of

        study, status = self._session.study, self._session.cohort_status
        ready = sections_of(study, status) if status else DEFAULT_SECTIONS
        if not (sections := self._dialogs.sections(in_report_order({*DEFAULT_SECTIONS, *ready}), ready)):
            return

        def write(path: Path, progress: Progress) -> None:
            from shapestudio.figures.report.page import write_report

            write_report(path, report_of(study, f"Shape study of {name}", sections), progress=progress)

        self.file("Write the report", name, {"html": "Web page"}, write)

    def script(self, name: str) -> None:
        """Export a Python script that repeats the study."""
        study = self._session.study
        self.file("Export a script", name, {"py": "Python script"}, lambda path, _: write_script(path, study))

    def animation(self, name: str, scenes: Sequence[Callable[[], Scene]], then: Callable[[], object]) -> None:
        """Films the view, one frame for each turn of the event loop, and calls ``then`` to restore it."""
        path = self._dialogs.new_file("Export animation", file_name(name), ANIMATION_FORMATS)
        frames: list[Array] = []

        def film(scene: Scene) -> None:
            self._viewport.show_scene(scene)
            frames.append(self._viewport.pixels())
            if len(frames) < len(scenes):
                next_frame()
            elif path:
                then()
                self._write(path, lambda path, progress: write_animation(path, frames, progress))

        def make(index: int, progress: Progress) -> Scene:
            progress.update(index / len(scenes))
            return scenes[index]()

        def next_frame() -> None:
            self._jobs.start("film", "Filming", partial(make, len(frames)), film, lambda _: then())

        if path:
            next_frame()

    def _figure(self, name: str, write: Write) -> None:
        self.file("Export figure", name, {kind: f"{kind.upper()} figure" for kind in CHART_FORMATS}, write)

    def _write(self, path: Path, write: Write) -> None:
        inputs = self._session.study.sources

        def work(progress: Progress) -> None:
            refuse_to_replace(inputs, [path])
            with all_or_nothing():
                write(path, progress)
                progress.check()

        self._jobs.start(object(), f"Writing {path.name}", work, lambda _: self.exported.emit(path))
