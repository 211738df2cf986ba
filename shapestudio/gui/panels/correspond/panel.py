"""The check before the wait, the correspondence, and its quality."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QTabWidget

from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import counted
from shapestudio.correspondence.cohort import MIN_POINTS
from shapestudio.figures.scenes.registration import fit_gallery
from shapestudio.figures.scenes.scene import Scene
from shapestudio.geometry.anatomy.frames import standing_mean
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.correspond.findings import Findings
from shapestudio.gui.panels.correspond.landmarking import Landmarking, are_landmark_files
from shapestudio.gui.panels.data.label_chooser import LabelChooser
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Dropdown, Number, Text, allow, button
from shapestudio.gui.widgets.pager import Pager
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.study.editing import (
    included_correspondence,
    shapes_to_register,
    with_correspondence,
)
from shapestudio.study.export.cohort_folder import CohortFolder
from shapestudio.study.quality.checks import QualityCheck, check_shapes
from shapestudio.study.relabelling import label_maps_of, label_rows, relabelled
from shapestudio.study.shapes import Loaded, Shape
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of, unregistered
from shapestudio.study.steps.correspondence import CorrespondenceResult, correspond_shapes
from shapestudio.study.storage.checkpoints import RecentWork

_JOB = "correspondence"
_MAX_POINTS = 50_000
_LIVE_MILLISECONDS = 500
_DISPLAYS = {"matching": "Matching colours", "distance": "Distance to the original", "original": "Originals"}
_QUALITY_HEADER = ["Subject", "Mean distance (mm)", "Largest (mm)", "Folded (%)", "Volume (mL)", "Area (cm²)"]


class CorrespondPanel(Panel):
    shares = (0.5, 0.3)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._subject: str | None = None
        self._check: QualityCheck | None = None
        self._drafts: dict[str, Mapping[str, Surface]] = {}
        self._checked, self._registered = RecentWork(), RecentWork()
        self._live = QTimer(self, singleShot=True, interval=_LIVE_MILLISECONDS)
        self._live.timeout.connect(self.session.changed)
        self.labels = button("Choose structures from labels…", self._offer_labels)
        self._points = Number(
            lambda: self.session.change("change of points", points=self._points.value()),
            MIN_POINTS,
            _MAX_POINTS,
            MIN_POINTS,
        )
        self.run = button("Make the correspondence", self._run, primary=True)
        self._state = Text()
        self._onward = button("See the model", lambda: context.go_to("Model"), primary=True)
        self.findings, self.quality = Findings(context, self._look_at), TableView(self._look_at_subject)
        self.display, self._pager = Dropdown(self.refresh, _DISPLAYS), Pager(self.refresh)
        self._back = button("Back to the gallery", lambda: self._look_at_subject(None))
        self.landmarks = Landmarking(context, self.refresh)
        self.below = self._tabs = QTabWidget()
        self._tabs.addTab(self.findings.table, "Check")
        self._tabs.addTab(self.quality, "Quality of the fits")
        self.stack(
            CollapsibleSection("Correspondence").add(
                self.labels, ("Points", self._points), self.run, self._onward, self._state
            ),
            self.findings,
            CollapsibleSection("Gallery").add(self.display, self._pager, self._back),
            self.landmarks,
        )

    def refresh(self) -> None:
        study, cohort_status = self.session.study, self.session.cohort_status
        self._points.set(study.points)
        self.labels.setVisible(bool(label_maps_of(study)))
        if cohort_status is None:
            return
        shapes = shapes_to_register(study, cohort_status)
        running = self.jobs.running(_JOB)
        ready = bool(cohort_status.cohorts) and not cohort_status.obstacles
        allow(self.run, "Wait for it, or cancel it" if running else "" if shapes else "There are no included subjects")
        self.run.setText("Make it again" if ready else "Make the correspondence")
        self.run.setObjectName("primary" * (not ready))
        self.run.style().polish(self.run)
        allow(self._onward, "" if ready and not running else "Make the correspondence first")
        self._state.say(self._state_text(cohort_status, ready))
        self._list_findings(shapes)
        self._list_quality()
        self._draw(cohort_status, running)

    def picked(self, key: Any, point: Array) -> None:
        if self._subject and self.landmarks.placing.isChecked():
            self.landmarks.clicked(key, point)
        elif not self._subject:
            self._look_at_subject(key)

    def take(self, paths: list[Path]) -> bool:
        """Among surfaces, point files are landmarks."""
        has_surfaces = any(len(shape.surface.faces) for shape in self.session.study.shapes)
        if claimed := has_surfaces and are_landmark_files(paths):
            self.landmarks.load(paths)
        return claimed

    def exports(self) -> dict[str, Action]:
        study, cohort_status = self.session.study, self.session.cohort_status
        made, inputs = included_correspondence(study, cohort_status) if cohort_status else None, study.sources
        if made is None:
            return {}

        def write(folder: Path, kind: str, progress: Progress) -> None:
            CohortFolder(folder, kind, False, inputs).write(made, progress)

        return {"Cohort and quality.csv…": partial(self.exporter.mesh_folder, "Export the cohort", write, "particles")}

    def _state_text(self, cohort_status: CohortStatus, ready: bool) -> str:
        study = self.session.study
        if ready:
            return "The shapes are in correspondence." if study.corresponded else "These shapes came in correspondence."
        stale = study.corresponded and set(study.corresponded.registered.cohorts) & set(cohort_status.obstacles)
        return "Out of date: shapes came or changed since it was made." if stale else "There is nothing to tune."

    def _list_findings(self, shapes: Sequence[Shape]) -> None:
        study = self.session.study
        left_out = [each for each in study.left_out if each.subject not in study.excluded]
        self._check = None
        if study.corresponded and not unregistered(study, shapes):
            shown = {shape.key for shape in shapes} | {(each.subject, each.structure) for each in left_out}
            full = study.corresponded.full_check
            check: QualityCheck | None = replace(full, findings=tuple(f for f in full.findings if f.key in shown))
        else:
            self._check = check = self.session.need(
                "check", (shapes, left_out), "Checking", partial(self._checked.redo, check_shapes, shapes, left_out)
            )
        self.findings.show_check(check, self.session.failure("check"))
        self._tabs.setTabText(0, f"Check: {counted(len(check.findings), 'finding')}" if check else "Check")

    def _list_quality(self) -> None:
        made = self.session.study.corresponded
        quality = made.registered.quality if made else {}
        fits = {subject: fit for (subject, structure), fit in quality.items() if structure == self.session.structure}
        rows = []
        for subject, fit in sorted(fits.items(), key=lambda item: -item[1].surface_mean):
            numbers = fit.surface_mean, fit.surface_max, fit.folded_pct, fit.volume / 1000, fit.area / 100
            rows.append(Row([subject, *(f"{number:.4g}" for number in numbers)], subject, bold=fit.poor))
        self.quality.fill(_QUALITY_HEADER, rows)
        self._tabs.setTabEnabled(1, bool(rows))

    def _draw(self, cohort_status: CohortStatus, running: bool) -> None:
        session, structure = self.session, self.session.structure
        own = {shape.subject: shape for shape in session.study.included if shape.structure == structure}
        self._subject = self._subject if self._subject in own else None
        allow(self._back, "" if self._subject else "The gallery is shown")
        cohort, made = cohort_status.cohorts.get(structure), session.study.corresponded
        made = made if made and cohort and structure in made.registered.cohorts else None
        mean = None
        if modelled := cohort:
            mean = session.need("standing mean", modelled, "", lambda _: standing_mean(modelled.unrestricted))
            if mean is None:
                return
            # The doubtful fits are there to be looked at.
            cohort = made.registered.cohorts[structure] if made else modelled.whole or modelled
        if scene := self.landmarks.follow(own.get(self._subject or ""), made, mean):
            self.view3d.show_scene(scene)
            return
        if not own:
            self.view3d.say("Choose a structure that has included subjects.")
            return
        page = [self._subject] if self._subject else self._pager.page_of(list(own))
        originals, display, colour = {name: own[name].surface for name in page}, self.display.value, session.colour()
        drafts = (
            {name: fits[structure] for name, fits in self._drafts.items() if structure in fits} if running else None
        )

        def work(progress: Progress) -> Scene:
            fits = {name: cohort.surface(name) for name in page if name in cohort.subjects} if cohort else {}
            scene = fit_gallery(originals, fits if drafts is None else drafts, display, colour, progress, mean)
            return scene if fits or drafts else replace(scene, anatomical=all(own[name].oriented for name in page))

        if scene := session.need("fits", (originals, cohort, mean, drafts, display, colour), "", work):
            self.view3d.show_scene(scene)

    def _look_at(self, subject: str, structure: str) -> None:
        self._subject = subject
        self.session.choose(structure)

    def _look_at_subject(self, subject: str | None) -> None:
        self._subject = subject
        self.refresh()

    def _run(self) -> None:
        session, checked, check = self.session, self.session.study, self._check
        self._drafts, self._subject = {}, None

        def work(study: Study, progress: Progress) -> tuple[Sequence[Shape], CorrespondenceResult]:
            shapes = shapes_to_register(study, cohort_status_of(study))
            is_checked = check and (study.shapes, study.excluded) == (checked.shapes, checked.excluded)
            known = check if is_checked else check_shapes(shapes, study.left_out, progress.quiet())
            drafts = self.jobs.relay(progress, self._add_draft)
            return shapes, self._registered.redo(
                correspond_shapes, shapes, study.points, study.landmarks, known, progress, drafts
            )

        def done(outcome: tuple[Sequence[Shape], CorrespondenceResult]) -> None:
            self._drafts = {}
            self.context.notify(list(map(str, outcome[1].left_out)))
            session.edit("making the correspondence", with_correspondence(session.study, *outcome))

        session.derive(_JOB, "Making the correspondence", lambda study: (study.shapes, study.points), work, done)
        self.refresh()

    def _add_draft(self, subject: str, fits: Mapping[str, Surface]) -> None:
        self._drafts[subject] = fits
        if not self._live.isActive():
            self._live.start()

    def _offer_labels(self) -> None:
        session, study = self.session, self.session.study

        def replace_shapes(outcome: tuple[Study, Loaded]) -> None:
            self.context.notify([*map(str, outcome[1].refused), *map(str, outcome[1].left_out)])
            session.edit("choosing structures", replace(outcome[0], results=session.study.results))

        def ask(rows: list[tuple[str, str]]) -> None:
            chooser = LabelChooser(rows, self)
            if chooser.exec():
                chosen = chooser.structures
                session.derive(
                    "labels",
                    "Reading label maps",
                    lambda _: session.history.edits,
                    lambda now, progress: relabelled(now, chosen, progress),
                    replace_shapes,
                )
            chooser.deleteLater()

        session.work("labels", "Listing the labels", lambda progress: label_rows(study, progress), ask)
