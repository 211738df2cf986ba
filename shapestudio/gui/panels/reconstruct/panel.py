"""One shape through the models."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from shapestudio.analysis.evaluation.outliers import most_alike
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.figures.scenes.model import error_scale, reconstruction_scene
from shapestudio.figures.scenes.scene import ColourScale
from shapestudio.formats.meshes.files import MESH_FORMATS
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.settings_form import FROM_FILE, SettingsForm
from shapestudio.gui.panels.shape_chooser import ShapeChooser
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Slider, Text, Tick, allow
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.registry import COMPARED_BY_DEFAULT, METHODS
from shapestudio.models.shape_model import Reconstruction, ShapeModel
from shapestudio.study.export.results import write_reconstruction, write_reconstruction_errors, write_reconstructions
from shapestudio.study.shapes import Shape
from shapestudio.study.steps.reconstruction import reconstruct_shapes
from shapestudio.study.steps.reconstruction_series import (
    reconstruct_cohort,
    reconstruction_series,
    truncation_series,
    twin_in,
)

# The slider for L starts at the first of these, and reaches at least the second where the cohort allows.
_DEFAULT_COUNT, _DEFAULT_MAX_COUNT = 5, 30
_MAX_ALIKE = 5
SeriesByMethod = dict[str, list[Reconstruction]]


class ReconstructPanel(Panel):
    """A subject or a new shape, reconstructed from any number of components, with its error map."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._series: SeriesByMethod = {}
        self._scale: ColourScale | None = None
        self._caption = ""
        self.chooser = ShapeChooser(context, self.refresh)
        self.leave_out = Tick("Leave it out of the model", self.refresh)
        self.membership = Text(lines=2)
        self.form = SettingsForm(self.session)
        self.all_methods = Tick("The methods side by side", self.refresh)
        self.count = Slider(self._draw, 1, _DEFAULT_MAX_COUNT, 1)
        self.count.set(_DEFAULT_COUNT)
        self.error_map, self.original = (
            Tick("Error map", self._draw, True),
            Tick("Original, see-through", self._draw, True),
        )
        self.errors = TableView(most_rows=len(METHODS))
        self.alike = TableView(most_rows=_MAX_ALIKE)
        self.stack(
            CollapsibleSection("Shape").add(self.chooser, self.leave_out, self.membership),
            CollapsibleSection("Model").add(
                ("Method", self.form.method), self.all_methods, ("Components L", self.count)
            ),
            CollapsibleSection("View").add(self.error_map, self.original),
            CollapsibleSection("Error, in mm").add(self.errors),
            CollapsibleSection("Subjects most like it").add(self.alike),
        )

    def refresh(self) -> None:
        self.form.refresh()
        self.chooser.refresh()
        self._series = {}
        allow(self.all_methods, "" if self.session.cohort else FROM_FILE)
        model, chosen = self.session.model(), self.chooser.value
        if model is None or chosen is None:
            self.errors.fill([], [])
            self.membership.say("Drop a shape on the window to reconstruct it." if model else "")
            self.show_mean()
        elif found := self._shape(model, chosen):
            self._reconstruct(model, *found)
            self._list_alike(*found)
        else:
            self.wait_for("test shape", "Matching the shape to the model…")

    def take(self, paths: list[Path]) -> bool:
        return self.chooser.take(paths)

    def exports(self) -> dict[str, Action]:
        if not self._series:
            return {}
        export, cohort, settings = self.exporter, self.session.cohort, self.session.study.settings
        actions: dict[str, Action] = {}
        inputs = self.session.study.sources
        for name, (count, found) in self._by_count().items():
            text = f"Reconstruction by {METHODS[name].label}…" if len(self._series) > 1 else "Reconstruction…"
            actions[text] = partial(self._export_one, f"{self.chooser.name}_{name}_L{count}", found)
        if cohort:
            settings = settings.with_components(round(self.count.value))
            every = partial(reconstruct_cohort, cohort, cohort.subjects, settings, self.leave_out.isChecked())
            how = METHODS[settings.method].label + (", each left out" if self.leave_out.isChecked() else "")
            actions[f"All subjects' reconstructions ({how})…"] = partial(
                export.mesh_folder,
                "Export all reconstructions",
                lambda folder, kind, progress: write_reconstructions(folder, every(progress), kind, inputs),
            )
            actions[f"All subjects' errors ({how})…"] = partial(
                export.table,
                "Export errors",
                f"{cohort.structure}_{settings.method}_L{settings.components}_errors",
                lambda path, progress: write_reconstruction_errors(path, every(progress)),
            )
        return actions

    def _export_one(self, name: str, found: Reconstruction) -> None:
        kinds = {kind: f"{kind.upper()} mesh" for kind in MESH_FORMATS}
        self.exporter.file("Export reconstruction", name, kinds, lambda path, _: write_reconstruction(path, found))

    def _shape(self, model: ShapeModel, chosen: str | Shape) -> tuple[Surface, str | None] | None:
        """The chosen shape in correspondence with the model, and the training subject that it is, if any."""
        cohort, study = self.session.cohort, self.session.study
        if isinstance(chosen, str):
            if cohort is None:
                return None
            return self.session.need("test shape", (cohort, chosen), "", lambda _: (cohort.surface(chosen), chosen))

        def match(progress: Progress) -> tuple[Surface, str | None]:
            surface = reconstruct_shapes(model, [chosen], progress)[chosen.subject].original
            if not cohort:
                return surface, None
            same_file = (shape.subject for shape in study.shapes if shape.source == chosen.source)
            training_subject = twin_in(cohort, surface) or next(same_file, None)
            return surface, training_subject if training_subject in cohort.subjects else None

        return self.session.need(
            "test shape", (self.session.fingerprint, chosen), "Matching the shape to the model", match
        )

    def _reconstruct(self, model: ShapeModel, shape: Surface, training_subject: str | None) -> None:
        cohort, settings = self.session.cohort, self.session.study.settings
        combination = self.session.study.combinations.get(self.session.structure)
        why_not = "" if training_subject else "This shape is not in the training set"
        if combination and not combination.relative_pose:
            why_not = "Every subject had a part in placing these structures, so none can be left out"
            self.leave_out.set(False)
        left_out = training_subject if self.leave_out.isChecked() else None
        compared = cohort and self.all_methods.isChecked()
        methods = tuple(dict.fromkeys([*(COMPARED_BY_DEFAULT if compared else ()), model.method_name]))
        allow(self.leave_out, why_not)
        if not cohort:
            role, note = "", "A model file does not record its subjects, so this shape may have been among them."
        elif training_subject and not left_out:
            role = "in the training set"
            note = f"The model has seen this shape (as {training_subject}), so the error flatters it."
        else:
            role, note = (
                "left out of the training set" if left_out else "a new shape",
                "The model has not seen this shape.",
            )
        self.membership.say(note)

        def work(progress: Progress) -> tuple[SeriesByMethod, ColourScale]:
            if cohort is None:
                series_by_method = {model.method_name: truncation_series(model, shape)}
            else:
                training = cohort.without_person(left_out) if left_out else cohort
                top = max(_DEFAULT_MAX_COUNT, settings.components)
                series_by_method = {
                    name: reconstruction_series(training, shape, replace(settings, method=name), top, part)
                    for name, part in progress.split(methods)
                }
            return series_by_method, error_scale(
                by_count[:_DEFAULT_COUNT][-1] for by_count in series_by_method.values()
            )

        found = self.session.need("reconstructions", (model, shape, left_out, methods), "Reconstructing", work)
        if found is None:
            self.wait_for("reconstructions", "Reconstructing…")
            return
        self._series, self._scale = found
        self._caption = f"{self.chooser.name}, {role}" if role else self.chooser.name
        self.count.set_range(1, min(map(len, self._series.values())))
        self._draw()

    def _list_alike(self, shape: Surface, training_subject: str | None) -> None:
        cohort, alignment = self.session.cohort, self.session.study.settings.alignment
        found = cohort and self.session.need(
            "alike",
            (cohort, shape, alignment),
            "",
            lambda progress: most_alike(
                cohort.without(*filter(None, [training_subject])), shape, _MAX_ALIKE, alignment, progress
            ),
        )
        self.alike.fill(
            ["Subject", "Mean distance (mm)"], [Row([each.subject, f"{each.distance:.2f}"]) for each in found or ()]
        )

    def _by_count(self) -> dict[str, tuple[int, Reconstruction]]:
        count = round(self.count.value)
        return {name: (count, by_count[count - 1]) for name, by_count in self._series.items()}

    def _draw(self) -> None:
        if not self._series:
            return
        by_count = self._by_count()
        labelled = {f"{METHODS[name].label}, L = {count}": found for name, (count, found) in by_count.items()}
        scale = self._scale if self.error_map.isChecked() else None
        framing = (self.session.structure, self.chooser.name)
        self.view3d.show_scene(
            reconstruction_scene(
                labelled, self.session.colour(), scale, self.original.isChecked(), self._caption, framing
            )
        )
        self.errors.fill(
            ["Method", "Numbers", "Mean", "Hausdorff"],
            [
                Row(
                    [
                        METHODS[name].label,
                        str(METHODS[name].coefficient_count(count)),
                        f"{found.errors.mean():.2f}",
                        f"{found.hausdorff:.2f}",
                    ]
                )
                for name, (count, found) in by_count.items()
            ],
        )
