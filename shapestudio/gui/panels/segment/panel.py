"""A coupled model fitted to a scan, in four views."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.file_formats import DICOM
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.figures.scenes.coupled import side_by_side
from shapestudio.fitting.inversion import Prediction
from shapestudio.formats.volumes.files import volume_format
from shapestudio.gui.app.asking import read_asking
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.coupling_form import CouplingForm
from shapestudio.gui.viewport.slice_view import Slices, SliceView
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Dropdown,
    Text,
    Tick,
    allow,
    button,
    row,
    sentence,
)
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.study.loading.scans import is_volume, open_scan, scan_dice, with_reference
from shapestudio.study.observations import Scan
from shapestudio.study.results.kind import Task
from shapestudio.study.results.segmentation import SEGMENTATION, scan_fingerprint, segment_scan, with_new_scan
from shapestudio.study.steps.segmentation import write_label_map, write_segmentation

_ADVICE = "Click near each structure's middle; a point at its edge misleads the fit. Check the contours afterwards."
_OTHER_OPTION = "Press Fit to apply the change of refinement."
_CONTROLS = "Wheel: scroll. Ctrl + wheel: zoom. Right drag: window and level."


class SegmentPanel(Panel):
    """Three slices and the 3D view. Clicks place the points from which the fit starts."""

    shares = (0.5, 0.5)
    has_structure = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._model: CoupledModel | None = None
        self._found: Prediction | None = None
        self.slices = Slices(self)
        self.slices.clicked.connect(self._place)
        self.slices.probed.connect(self.view3d.probed)
        self.beside = self.axial = SliceView(self.slices, "axial")
        self.below = row(SliceView(self.slices, "coronal"), SliceView(self.slices, "sagittal"))
        self.form = CouplingForm(self.session, folded=True)
        self._scan_name, self.status = Text(lines=3), Text(kind="warning", lines=2)
        self.placing = Dropdown(lambda: None)
        self._forget = button("Remove the second point", lambda: self._change("removing the point", toward=()))
        self.refine, self.uncertainty = (
            Tick("Refine against the image", self.refresh, True),
            Tick("Uncertainty map", self.refresh),
        )
        self.run = button("Fit", self._run, primary=True)
        self.dice = TableView(self._relabel, most_rows=6)
        self.dice.setToolTip("Click a row to say which labels make that structure")
        self._reference = button("Open a reference label map…", self._browse_reference)
        self.stack(
            self.form,
            CollapsibleSection("Scan").add(
                row(
                    button("Open a file…", lambda: context.browse_files("Open a scan")),
                    button("DICOM folder…", lambda: context.browse_folder("Open a folder with one DICOM series")),
                ),
                self._scan_name,
            ),
            CollapsibleSection("Fit").add(
                ("A click places", self.placing), Text(_ADVICE), self._forget, self.refine, self.run, self.status
            ),
            CollapsibleSection("Result").add(self.uncertainty, self._reference, self.dice),
        )

    def refresh(self) -> None:
        scan = self.session.study.scan
        self._model = model = self.form.refresh()
        result = self.session.result(SEGMENTATION, scan_fingerprint(scan) if scan else "")
        running = result.running
        if result.current and result.current is not self._found:
            self.refine.set(bool(result.options))
        if scan and scan.image is not self.slices.image:
            self.slices.set_image(scan.image)
            self.slices.move_to(np.array(scan.seed) if scan.seed else self.slices.crosshair)
        self.slices.set_image(scan.image if scan else None)
        self._scan_name.say(f"{scan.name}. {_CONTROLS}" if scan else "Drop a CT or MR image, or a DICOM folder.")
        allow(self._forget, "" if scan and scan.toward else "There is no second point")
        allow(self._reference, "" if scan else "Open a scan first")
        why_not = self._why_not(running)
        allow(self.run, why_not)
        self._found = result.current
        other_option = result.current and not running and result.options != self.refine.isChecked()
        self.status.say((result.warning if model else "") or (_OTHER_OPTION if other_option else ""))
        self._mark(model, scan)
        self._score(scan)
        if self._found and not running:
            self._show(self._found.surfaces, self._found.uncertainty if self.uncertainty.isChecked() else {})
        elif not running:
            self._show({})
            self.view3d.say(why_not or "Press Fit.")

    def cohorts_shown(self) -> list[Cohort]:
        return [] if self.session.study.coupled_file else self.form.cohorts()

    def picked(self, key: Any, point: Array) -> None:
        self.slices.move_to(point)

    def take(self, paths: list[Path]) -> bool:
        if len(paths) == 1 and is_volume(paths[0]):
            self._open(paths[0])
            return True
        return False

    def exports(self) -> dict[str, Action]:
        found, scan, export, inputs = self._found, self.session.study.scan, self.exporter, self.session.study.sources
        if not (found and scan):
            return {}
        kinds = {"nii.gz": "NIfTI"}
        if scan.source and (scan.source.is_dir() or volume_format(scan.source) is DICOM):
            kinds["dcm"] = "DICOM SEG"
        return {
            "Label map…": partial(
                export.file,
                "Export the label map",
                "labels",
                kinds,
                lambda path, _: write_label_map(path, found.surfaces, scan.image, inputs, scan.source),
            ),
            "Meshes and masks…": partial(
                export.mesh_folder,
                "Export the segmentation",
                lambda folder, kind, p: write_segmentation(folder, found, scan.image, kind, inputs, p),
            ),
        }

    def _why_not(self, running: bool) -> str:
        scan = self.session.study.scan
        if self._model is None:
            return self.form.why_no_model()
        if scan is None:
            return "Open a scan."
        if running:
            return "Wait for the fit, or cancel it."
        return "" if scan.seed else f"Click inside the {self._model.structures[0]}."

    def _mark(self, model: CoupledModel | None, scan: Scan | None) -> None:
        self.slices.marks = {}
        if model and scan:
            observed, hidden, *_ = model.structures
            first_time = not self.placing.count()
            self.placing.offer(
                {"seed": f"The seed, in {observed}", "toward": f"A point in {hidden}", "": "Only the crosshair"}
            )
            if first_time and scan.seed:
                self.placing.select("")
            points, colours = {observed: scan.seed, hidden: scan.toward}, self.form.colours(model)
            self.slices.marks = {name: (np.array(point), colours[name]) for name, point in points.items() if point}

    def _score(self, scan: Scan | None) -> None:
        found = self._found
        scores = (
            found and scan and self.session.need("dice", (found, scan), "", lambda _: scan_dice(found.surfaces, scan))
        )
        rows = [
            Row([name, labels, "" if np.isnan(dice) else f"{dice:.3f}"], name)
            for name, (labels, dice) in (scores or {}).items()
        ]
        self.dice.fill(["Structure", "Reference", "Dice"], rows)
        self.dice.setVisible(bool(rows))
        if found and (failure := self.session.failure("dice")):
            self.status.say(sentence(failure))

    def _show(self, surfaces: Mapping[str, Surface], values: Mapping[str, Array] = {}) -> None:
        scan = self.session.study.scan
        colours = self.form.colours(self._model) if self._model else {}
        surfaces = {name: surface for name, surface in surfaces.items() if name in colours}
        self.slices.outlines = [(surface, colours[name]) for name, surface in surfaces.items()]
        self.slices.changed.emit()
        if surfaces and scan:
            framing = (scan.image, tuple(surfaces))
            self.view3d.show_scene(side_by_side({"": (surfaces, values)}, colours, "Uncertainty (mm)", "", framing))

    def _place(self, point: Array) -> None:
        if role := self.placing.value:
            self.placing.select("toward" if role == "seed" else "")
            self._change("placing a point", **{role: tuple(point.tolist())})

    def _change(self, label: str, **fields: Any) -> None:
        if scan := self.session.study.scan:
            self.session.change(label, scan=replace(scan, **fields))

    def _relabel(self, structure: str) -> None:
        scan = self.session.study.scan
        self.dice.select(None)
        if scan and scan.reference and (labels := self.context.dialogs.text("Reference", "Labels, such as 3 or 2+3")):
            self._change("choosing labels", labels={**scan.labels, structure: labels})

    def _browse_reference(self) -> None:
        for path in self.context.dialogs.files("Open a label map")[:1]:
            self._open(path, must_be_labels=True)

    def _open(self, path: Path, must_be_labels: bool = False) -> None:
        """A label map becomes the open scan's reference, and any other image a new scan."""
        session, scan = self.session, self.session.study.scan

        def read(options: ReadOptions, progress: Progress) -> Scan:
            labelled = with_reference(scan, path, must_be_labels, progress, options) if scan else None
            return labelled or replace(open_scan(path, progress, options), source=path)

        def done(opened: Scan) -> None:
            present = session.study.scan
            if scan and opened.image is scan.image:  # a reference: points may have been placed while it was read
                if not (present and present.image is scan.image):
                    self.context.notify([f"{path.name} was not opened: its scan is no longer the open one."])
                    return
                study = replace(session.study, scan=replace(present, reference=opened.reference, labels={}))
            elif self._may_replace(present):
                study = with_new_scan(session.study, opened)
                self.placing.select("seed")
            else:
                return
            session.edit(f"opening {path.name}", replace(study, other_sources=(*study.other_sources, path)))

        read_asking(self.context, f"scan {path}", f"Reading {path.name}", read, done)

    def _may_replace(self, scan: Scan | None) -> bool:
        """Ask before a scan's segmentation is given up."""
        if scan is None:
            return True
        key = SEGMENTATION.key(scope := scan_fingerprint(scan))
        result = self.session.result(SEGMENTATION, scope)
        question = f"A study holds one scan. Replace {scan.name} and its segmentation?"
        if (result.value or result.running) and not self.context.dialogs.decide(question, "Replace"):
            return False
        self.jobs.drop(key)
        return True

    def _run(self) -> None:
        def fit_in_view(task: Task[bool], progress: Progress) -> Prediction:
            step = self.jobs.relay(progress, lambda surfaces: self._show(surfaces) if self.isVisible() else None)
            return segment_scan(task, progress, step)

        if scan := self.session.study.scan:
            kind = replace(SEGMENTATION, compute=fit_in_view)
            self.session.compute(kind, scan_fingerprint(scan), self.refine.isChecked())
            self.refresh()
