"""The part of a structure that is modelled, and which way up it stands."""

from pathlib import Path
from typing import Any

from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.figures.scenes.anatomy import aligned_gallery, outline_cell
from shapestudio.figures.scenes.scene import Cell, Scene
from shapestudio.geometry.anatomy.frames import standing_mean
from shapestudio.geometry.anatomy.regions import RegionOutline
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.region.orienting import Orienting
from shapestudio.gui.panels.region.outlining import Outlining
from shapestudio.gui.widgets.controls import Action, Tick, allow, button, row, sentence
from shapestudio.gui.widgets.pager import Pager
from shapestudio.study.anatomy.region_file import REGION_SUFFIX, RegionFile, load_region, save_region
from shapestudio.study.anatomy.regions import outline_of
from shapestudio.study.editing import with_region_file
from shapestudio.study.state import Study


class RegionPanel(Panel):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._mean: AnatomicalFrame | None = None
        # The structure and the study's outline that the controls' outline stands for.
        self._editing: tuple[str, RegionOutline | None] = ("", None)
        self.outlining, self.orienting = Outlining(self.view3d, self._draw_outline, self._keep), Orienting(context)
        self.everyone, self._pager = Tick("Show every subject's", self.refresh), Pager(self.refresh)
        self.clear = button("Clear", self._clear)
        self.load, self.save = button("Load…", self._browse), button("Save…", self._save)
        self.save.setToolTip("Save the regions and frames as a file, for the commands or for another study")
        self.outlining.add(row(self.everyone, self.clear), self._pager)
        self.stack(self.outlining, self.orienting, self.orienting.landmark_section, row(self.load, self.save))

    def refresh(self) -> None:
        session, study = self.session, self.session.study
        structure, stored = session.structure, study.regions.get(session.structure)
        allow(self.clear, "" if stored else "The whole shape is used")
        allow(self.save, "" if study.regions or study.frames else "Draw a region, or set a frame")
        allow(self.load, "" if study.structures else "This needs shapes")
        if (structure, stored) != self._editing:
            self.outlining.follow(None)
        if session.cohort_status is None or self.outlining.under_way:
            return
        cohort = session.singles.cohorts.get(structure)
        if cohort is None:
            self.outlining.follow(None)
            self.orienting.follow(None)
            self.view3d.say(sentence(session.obstacle()) or "Choose one structure whose shapes are in correspondence.")
            return

        def work(_: Progress) -> tuple[AnatomicalFrame, RegionOutline]:
            return standing_mean(cohort.unrestricted), outline_of(cohort, stored)

        if shown := session.need("outline", cohort, "", work):
            self._mean, self._editing = shown[0], (structure, stored)
            self.outlining.follow(None if self.everyone.isChecked() else shown[1])
            self.orienting.follow(self._mean)
            self._draw_outline()
            self._draw_gallery(cohort)

    def picked(self, key: Any, point: Array) -> None:
        self.outlining.clicked(point)

    def take(self, paths: list[Path]) -> bool:
        if claimed := len(paths) == 1 and paths[0].suffix.lower() == REGION_SUFFIX:
            self._read(paths[0])
        return claimed

    def exports(self) -> dict[str, Action]:
        study, cohort = self.session.study, self.session.cohort
        offers: dict[str, Action] = {"Regions and frames…": self._save} if study.regions or study.frames else {}
        if cohort and cohort.region:
            offers["Every subject's region…"] = lambda: self.exporter.meshes(
                "Export the regions", lambda _: {name: cohort.surface(name) for name in cohort.subjects}, "regions"
            )
        return offers

    def _draw_outline(self) -> None:
        if (outline := self.outlining.outline) and self._mean:
            cell = outline_cell(outline, self.session.colour(), self.outlining.plane.value)
            caption = f"Mean {self.session.structure}" + ("" if outline.is_whole else ": the grey part is left out")
            radius, anatomical = Cell(cell.layers[:1]).reach(), self._mean.anatomical
            scene = Scene((cell,), None, caption, self.session.structure, radius, anatomical=anatomical)
            self.view3d.show_scene(scene)

    def _draw_gallery(self, cohort: Cohort) -> None:
        page, colour = self._pager.page_of(cohort.subjects if self.everyone.isChecked() else ()), self.session.colour()

        def work(progress: Progress) -> Scene:
            parts = {name: cohort.surface(name) for name in page}
            return aligned_gallery(
                {name: (each, each.points, {}) for name, each in parts.items()},
                standing_mean(cohort),
                colour,
                progress=progress,
            )

        if page and (scene := self.session.need("region gallery", (cohort, page, colour), "", work)):
            self.view3d.show_scene(scene)

    def _keep(self, label: str, outline: RegionOutline) -> None:
        """Make a finished change to the outline part of the study, unless it leaves nothing."""
        structure, regions = self._editing[0], dict(self.session.study.regions)
        try:
            outline.region()
        except ShapeStudioError as error:
            self.context.notify([f"Not changed: {error}."])
            self.refresh()
            return
        regions[structure] = outline
        if outline.is_whole:
            del regions[structure]
        self._editing = structure, regions.get(structure)
        self.outlining.follow(outline)
        self._draw_outline()
        self.session.change(label, regions=regions)

    def _clear(self) -> None:
        regions = {name: each for name, each in self.session.study.regions.items() if name != self.session.structure}
        self.session.change("clearing the region", regions=regions)

    def _browse(self) -> None:
        if paths := self.context.dialogs.files(f"Open a region ({REGION_SUFFIX})"):
            self._read(paths[0])

    def _read(self, path: Path) -> None:
        def edit(study: Study, _: Progress) -> Study:
            return with_region_file(study, load_region(path))

        self.session.edit_slowly("loading a region", edit)

    def _save(self) -> None:
        content, kinds = (
            RegionFile(self.session.study.regions, self.session.study.frames),
            {REGION_SUFFIX[1:]: "Region"},
        )
        self.exporter.file("Save the region", "region", kinds, lambda path, _: save_region(path, content))
