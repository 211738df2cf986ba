"""A model fitted to scans, and corrected, in four views."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.file_formats import DICOM
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.figures.charts.slices import slice_chart
from shapestudio.figures.scenes.coupled import side_by_side
from shapestudio.fitting.correction import nearest_structure
from shapestudio.fitting.image.segment import SegmentingModel
from shapestudio.fitting.inversion import Correction, Prediction
from shapestudio.fitting.learned.model import TrainedModel
from shapestudio.formats.volumes.files import volume_format
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.segment.model_form import SegmentingForm, structures_of
from shapestudio.gui.panels.segment.scan_list import ScanList, final, summaries_of, summary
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
from shapestudio.study.loading.scans import holds_images, reference_outlines, scan_dice
from shapestudio.study.observations import Scan
from shapestudio.study.results.kind import Task
from shapestudio.study.results.segmentation import (
    SEGMENTATION,
    corrected,
    scan_fingerprint,
    scans_of,
    segment_scan,
    with_scans,
)
from shapestudio.study.state import Result, Study
from shapestudio.study.steps.scan_batch import write_batch, write_volumes
from shapestudio.study.steps.segmentation import write_label_map, write_segmentation
from shapestudio.study.storage.trained_models import save_trained_model

_BATCH = "all scans"
_OTHER_OPTION = "Press Segment to apply the change of refinement."
_VIEWING = "Wheel: scroll. Ctrl + wheel: zoom. Right drag: window and level."
_PLACING = "Click near the structure's middle; a point at its edge misleads the fit."
_CORRECTING = "Drag a contour, or click on the true boundary. Undo takes it back."


class SegmentPanel(Panel):
    """Three slices and the 3D view. The left button places the points from which a fit starts, or corrects it."""

    shares = (0.5, 0.5)
    has_structure = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._model: SegmentingModel | None = None
        self._fitted: Prediction | None = None
        self._found: Prediction | None = None
        self.slices = Slices(self)
        self.slices.clicked.connect(self._place)
        self.slices.pulled.connect(self._correct)
        self.slices.probed.connect(self.view3d.probed)
        self.beside = self.axial = SliceView(self.slices, "axial")
        self.below = row(SliceView(self.slices, "coronal"), SliceView(self.slices, "sagittal"))
        self.form, self.scans = SegmentingForm(context), ScanList(context, self.refresh)
        self.placing, self._advice, self.status = Dropdown(self.refresh), Text(lines=2), Text(kind="warning")
        self._forget = button(
            "Remove the points", lambda: self._change("removing the points", seed=(), toward=(), corrections=())
        )
        self.refine = Tick("Refine against the image", self.refresh, True)
        self.uncertainty = Tick("Uncertainty map", self.refresh)
        self.run, self.run_all = button("Segment", self._run, primary=True), button("All scans", self._run_all)
        self.volumes = TableView(self._relabel, most_rows=6)
        self.stack(
            self.form,
            self.form.coupling,
            self.scans,
            CollapsibleSection("Options", folded=True).add(self.refine, self.uncertainty, self._forget),
            CollapsibleSection("Segmentation").add(
                row(self.run, self.run_all), ("Left button", self.placing), self._advice, self.status, self.volumes
            ),
        )

    def refresh(self) -> None:
        self._model = model = self.form.refresh()
        self.scans.refresh()
        scan = self.scans.scan
        result = self.session.result(SEGMENTATION, scan_fingerprint(scan) if scan else "")
        fitted = result.current if isinstance(result.current, Prediction) else None
        is_new_scan, is_new_fit = bool(scan and scan.image is not self.slices.image), fitted is not self._fitted
        self.slices.set_image(scan.image if scan else None)
        if fitted and is_new_fit:
            self.refine.set(bool(result.options))
        if scan and scan.seed and (is_new_scan or is_new_fit):
            self.slices.move_to(np.array(scan.seed))
        elif fitted and (is_new_scan or is_new_fit):
            self.slices.move_to(next(iter(fitted.surfaces.values())).points.mean(axis=0))
        self._fitted, self._found = fitted, self._with_corrections(scan, fitted)
        running = result.running or self.jobs.running(_BATCH)
        why_not = self._why_not(scan, running)
        allow(self.run, why_not)
        allow(self.run_all, why_not if isinstance(model, TrainedModel) else "This needs a trained model")
        allow(self._forget, "" if scan and (scan.seed or scan.toward or scan.corrections) else "There is no point")
        refusal = sentence(result.current) if isinstance(result.current, str) else ""
        other_option = fitted and not running and result.options != self.refine.isChecked()
        failure = sentence(self.session.failure("corrected") or self.session.failure("reference"))
        self.status.say(
            (result.warning if model else "") or refusal or failure or (_OTHER_OPTION if other_option else "")
        )
        self._mark(scan, is_new_scan)
        self._compare(scan)
        if self._found and not result.running:
            self._show(self._found.surfaces, self._found.uncertainty if self.uncertainty.isChecked() else {})
        elif not (result.running or fitted):
            self._show({})
            self.view3d.say(refusal or why_not or "Press Segment.")

    def cohorts_shown(self) -> list[Cohort]:
        from_file = self.session.study.coupled_file or self.session.study.trained_file
        return [] if from_file else self.form.coupling.cohorts()

    def picked(self, key: Any, point: Array) -> None:
        self.slices.move_to(point)

    def take(self, paths: list[Path]) -> bool:
        if claimed := bool(paths) and all(map(holds_images, paths)):
            self.scans.open(paths)
        return claimed

    def exports(self) -> dict[str, Action]:
        export, study, outcomes = self.exporter, self.session.study, self.scans.outcomes()
        found, scan, inputs = self._found, self.scans.scan, study.sources
        actions: dict[str, Action] = {}
        if found and scan:
            kinds = {"seg.nrrd": "3D Slicer segmentation", "nii.gz": "NIfTI"}
            if scan.source and (scan.source.is_dir() or volume_format(scan.source) is DICOM):
                kinds["dcm"] = "DICOM SEG"
            actions["Label map…"] = partial(
                export.file,
                "Export the label map",
                f"{scan.name}_labels",
                kinds,
                lambda path, _: write_label_map(path, found, scan.image, inputs, scan.source),
            )
            actions["Meshes and masks…"] = partial(
                export.mesh_folder,
                "Export the segmentation",
                lambda folder, kind, p: write_segmentation(folder, found, scan.image, kind, inputs, p, scan.name),
            )
            actions["Figure of the slices…"] = partial(self._export_slices, scan, found)
        if outcomes:
            actions["Volumes…"] = partial(
                export.table,
                "Export volumes",
                "volumes",
                lambda path, p: write_volumes(path, summaries_of(outcomes, p), inputs),
            )

        def write_all(folder: Path, kind: str, progress: Progress) -> None:
            results = ((each.name, each.image, final(each, outcomes[each])) for each in progress.track(list(outcomes)))
            write_batch(folder, results, kind, inputs)

        if len(outcomes) > 1:
            actions["All scans' segmentations…"] = partial(export.mesh_folder, "Export all segmentations", write_all)
        if trained := study.trained_file:
            actions["Trained model…"] = partial(
                export.file,
                "Save the model",
                "trained",
                {"stm": "Trained model"},
                lambda path, _: save_trained_model(path, trained),
            )
        return actions

    def _export_slices(self, scan: Scan, found: Prediction) -> None:
        slices, colours = self.slices, self.form.colours(self._model) if self._model else None
        greys = slices.level - slices.width / 2, slices.level + slices.width / 2
        self.exporter.chart(slice_chart(scan.image, found.surfaces, slices.crosshair, colours=colours, greys=greys))

    def _with_corrections(self, scan: Scan | None, fitted: Prediction | None) -> Prediction | None:
        if not (scan and fitted and scan.corrections):
            return fitted
        return self.session.need(
            "corrected", (fitted, scan.corrections), "", lambda _: corrected(fitted, scan.corrections)
        )

    def _why_not(self, scan: Scan | None, running: bool) -> str:
        if self._model is None:
            return self.form.why_no_model()
        if scan is None:
            return "Open a scan."
        if running:
            return "Wait for the fit, or cancel it."
        needs_seed = not (scan.seed or isinstance(self._model, TrainedModel))
        return f"Click inside the {structures_of(self._model)[0]}, or train the model." if needs_seed else ""

    def _mark(self, scan: Scan | None, is_new_scan: bool) -> None:
        """Offer what the left button can do, and show the points that it has placed."""
        model, self.slices.marks = self._model, {}
        names, is_trained = structures_of(model) if model and scan else (), isinstance(model, TrainedModel)
        roles = dict(zip(("seed",) if is_trained else ("seed", "toward"), names, strict=False))
        options: dict[Any, str] = {"": "Moves the crosshair"}
        options |= {role: f"Places a point in {name}" for role, name in roles.items()}
        if self._fitted:
            options[("",)] = "Corrects the nearest contour"
            options |= {(name,): f"Corrects {name}" for name in names if len(names) > 1}
        had_no_roles = self.placing.count() < 2
        self.placing.offer(options)
        if scan and (is_new_scan or had_no_roles) and not isinstance(self.placing.value, tuple):
            self.placing.select("" if scan.seed or is_trained else "seed")
        self.slices.correcting = isinstance(self.placing.value, tuple)
        self._advice.say(_CORRECTING if self.slices.correcting else _PLACING if self.placing.value else _VIEWING)
        if model and scan:
            colours = self.form.colours(model)
            points = {name: (getattr(scan, role), name) for role, name in roles.items()}
            points |= {str(number): (each.point, each.structure) for number, each in enumerate(scan.corrections, 1)}
            self.slices.marks = {
                text: (np.array(at), colours[of]) for text, (at, of) in points.items() if at and of in colours
            }

    def _compare(self, scan: Scan | None) -> None:
        """Fill the table of volumes and Dice coefficients, and outline the reference."""
        found, fitted, model = self._found, self._fitted, self._model
        if not (found and fitted and scan and model):
            if not fitted:
                self.slices.references = []
                self.volumes.setVisible(False)
            return

        def work(_: Progress) -> tuple[list[Row], dict[str, str]]:
            own, scores, rows = summary(scan, fitted), scan_dice(found.surfaces, scan), []
            for name, volume in own.volumes.items():
                labels, dice = scores.get(name, ("", np.nan))
                rows.append(
                    Row([name, f"{volume:.4g}", *([labels, f"{dice:.3f}" if labels else ""] if scores else [])], name)
                )
            return rows, {name: labels for name, (labels, _) in scores.items() if labels}

        if compared := self.session.need("reference", (found, scan), "", work):
            rows, labels = compared
            self.volumes.fill(["Structure", "mL", "Reference", "Dice"][: len(rows[0].cells) if rows else 0], rows)
            self.volumes.setToolTip("Click a row to say which labels make that structure" if scan.reference else "")
            self.volumes.setVisible(bool(rows))
            inputs, colours = (scan.image, scan.reference, labels), self.form.colours(model)
            outlines = self.session.need("outlines", inputs, "", lambda _: reference_outlines(scan, labels)) or {}
            self.slices.references = [(surface, colours[name]) for name, surface in outlines.items()]

    def _show(self, surfaces: Mapping[str, Surface], values: Mapping[str, Array] = {}) -> None:
        scan, colours = self.scans.scan, self.form.colours(self._model) if self._model else {}
        surfaces = {name: surface for name, surface in surfaces.items() if name in colours}
        self.slices.outlines = [(surface, colours[name]) for name, surface in surfaces.items()]
        self.slices.changed.emit()
        if surfaces and scan:
            framing = (scan.image, tuple(surfaces))
            self.view3d.show_scene(side_by_side({"": (surfaces, values)}, colours, "Uncertainty (mm)", "", framing))

    def _place(self, point: Array) -> None:
        if isinstance(role := self.placing.value, str) and role:
            self.placing.select("")
            if role == "seed":
                self.placing.select("toward")  # which only an untrained model of several structures offers
            self._change("placing a point", **{role: tuple(point.tolist())})

    def _correct(self, point: Array, start: Array | None) -> None:
        """The point is kept only once the refit has accepted it."""
        shown, fitted, (chosen,) = self.scans.scan, self._fitted, self.placing.value
        if not (shown and fitted):
            return

        def edit(study: Study, _: Progress) -> Study:
            scan = scans_of(study).get(scan_fingerprint(shown))
            if scan is None:
                return study
            name = chosen or nearest_structure(corrected(fitted, scan.corrections), point if start is None else start)
            made = Correction(name, tuple(point.tolist()), () if start is None else tuple(start.tolist()))
            corrected(fitted, (*scan.corrections, made))
            return with_scans(study, [replace(scan, corrections=(*scan.corrections, made))])

        self.session.edit_slowly("a correction", edit)

    def _change(self, label: str, **fields: Any) -> None:
        if scan := self.scans.scan:
            self.session.edit(label, with_scans(self.session.study, [replace(scan, **fields)]))

    def _relabel(self, structure: str) -> None:
        scan = self.scans.scan
        self.volumes.select(None)
        if scan and scan.reference and (labels := self.context.dialogs.text("Reference", "Labels, such as 3 or 2+3")):
            self._change("choosing labels", labels={**scan.labels, structure: labels})

    def _run(self) -> None:
        def show(scope: str, surfaces: Mapping[str, Surface]) -> None:
            if self.isVisible() and self.scans.scan and scan_fingerprint(self.scans.scan) == scope:
                self._show(surfaces)

        def fit_in_view(task: Task[bool], progress: Progress) -> Prediction | str:
            return segment_scan(task, progress, self.jobs.relay(progress, partial(show, task.scope)))

        if scan := self.scans.scan:
            kind = replace(SEGMENTATION, compute=fit_in_view)
            self.session.compute(kind, scan_fingerprint(scan), self.refine.isChecked())
            self.refresh()

    def _run_all(self) -> None:
        """Each result joins the study as it arrives, so Cancel loses none."""
        session, study, status, done = (
            self.session,
            self.session.study,
            self.session.cohort_status,
            self.scans.outcomes(),
        )
        scopes, refine = [scope for scope, scan in scans_of(study).items() if scan not in done], self.refine.isChecked()

        def keep(scope: str, result: Result[bool, Prediction | str]) -> None:
            session.history.present = session.study.with_result(SEGMENTATION.key(scope), result)
            session.changed.emit()

        def work(progress: Progress) -> None:
            for scope, part in progress.split(scopes) if status else ():
                assert status
                self.jobs.relay(progress, keep)(scope, SEGMENTATION.run(Task(study, status, scope, refine), part))

        session.work(_BATCH, "Segmenting the scans", work, lambda _: session.changed.emit())
        self.refresh()
