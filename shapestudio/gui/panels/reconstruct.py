"""One shape through the models."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from shapestudio.analysis.likeness import most_alike
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.figures.model_scenes import error_scale, reconstruction_scene
from shapestudio.figures.scene import ColourScale
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.settings_form import FROM_FILE, SettingsForm
from shapestudio.gui.panels.shape_chooser import ShapeChooser
from shapestudio.gui.table import Row, Table
from shapestudio.gui.widgets import Action, Section, Slider, Text, Tick, allow
from shapestudio.models.registry import COMPARED_BY_DEFAULT, METHODS
from shapestudio.models.shape_model import Reconstruction, ShapeModel
from shapestudio.study.exports import write_reconstruction_errors
from shapestudio.study.ladders import ladder, reconstruct_cohort, truncation_ladder, twin_in
from shapestudio.study.reconstructing import reconstruct_shapes
from shapestudio.study.shapes import Shape

_USUAL_TOP = 30
Ladders = dict[str, list[Reconstruction]]


class ReconstructPanel(Panel):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._ladders: Ladders = {}
        self._scale: ColourScale | None = None
        self._caption = ""
        self.chooser = ShapeChooser(context, self.refresh)
        self.leave_out = Tick("Leave it out of the model", self.refresh)
        self.membership = Text()
        self.form = SettingsForm(self.session)
        self.all_methods = Tick("The methods side by side", self.refresh)
        self.count = Slider(self._draw, 1, _USUAL_TOP, 1)
        self.count.set(5)
        self.error_map, self.original = (
            Tick("Error map", self._draw, True),
            Tick("Original, see-through", self._draw, True),
        )
        self.errors = Table(most_rows=len(METHODS))
        self.alike = Table(most_rows=5)
        self.stack(
            Section("Shape").add(self.chooser, self.leave_out, self.membership),
            Section("Model").add(("Method", self.form.method), self.all_methods, ("Components L", self.count)),
            Section("View").add(self.error_map, self.original),
            Section("Error, in mm").add(self.errors),
            Section("Subjects most like it").add(self.alike),
        )

    def refresh(self) -> None:
        self.form.refresh()
        self.chooser.refresh()
        self._ladders = {}
        allow(self.all_methods, "" if self.session.cohort else FROM_FILE)
        model, chosen = self.session.model(), self.chooser.value
        if model is None or chosen is None:
            self.errors.fill([], [])
            self.membership.say("Drop a shape on the window to reconstruct it." if model else "")
            self.show_mean()
        elif found := self._shape(model, chosen):
            self._climb(model, *found)
            self._list_alike(*found)
        else:
            self.wait_for("guest", "Matching the shape to the model…")

    def take(self, paths: list[Path]) -> bool:
        return self.chooser.take(paths)

    def exports(self) -> dict[str, Action]:
        if not self._ladders:
            return {}
        export, cohort, settings = self.exporter, self.session.cohort, self.session.study.settings
        actions: dict[str, Action] = {}
        for name, (count, found) in self._rungs().items():
            text = f"Reconstruction{f' by {METHODS[name].label}' * (len(self._ladders) > 1)}…"
            actions[text] = partial(
                export.mesh, "Export reconstruction", f"{self.chooser.name}_{name}_L{count}", found.surface
            )
        if cohort:
            settings = settings.with_components(round(self.count.value))
            every = partial(reconstruct_cohort, cohort, cohort.subjects, settings, self.leave_out.isChecked())
            how = METHODS[settings.method].label + ", each left out" * self.leave_out.isChecked()
            actions[f"All subjects' reconstructions ({how})…"] = partial(
                export.meshes,
                "Export all reconstructions",
                lambda progress: {subject: found.surface for subject, found in every(progress).items()},
            )
            actions[f"All subjects' errors ({how})…"] = partial(
                export.table,
                "Export errors",
                f"{cohort.structure}_{settings.method}_L{settings.components}_errors",
                lambda path, progress: write_reconstruction_errors(path, every(progress)),
            )
        return actions

    def _shape(self, model: ShapeModel, chosen: str | Shape) -> tuple[Surface, str | None] | None:
        """The chosen shape in correspondence with the model, and the training subject that it is, if any."""
        cohort, study = self.session.cohort, self.session.study
        if isinstance(chosen, str):
            if cohort is None:
                return None
            return self.session.need("guest", (cohort, chosen), "", lambda _: (cohort.surface(chosen), chosen))

        def match(progress: Progress) -> tuple[Surface, str | None]:
            surface = reconstruct_shapes(model, [chosen], progress)[chosen.subject].original
            if not cohort:
                return surface, None
            same_file = (shape.subject for shape in study.shapes if shape.source == chosen.source)
            twin = twin_in(cohort, surface) or next(same_file, None)
            return surface, twin if twin in cohort.subjects else None

        return self.session.need("guest", (self.session.fingerprint, chosen), "Matching the shape to the model", match)

    def _climb(self, model: ShapeModel, shape: Surface, twin: str | None) -> None:
        cohort, settings = self.session.cohort, self.session.study.settings
        combination = self.session.study.combinations.get(self.session.structure)
        why_not = "" if twin else "This shape is not in the training set"
        if combination and not combination.relative_pose:
            why_not = "Every subject had a part in placing these structures, so none can be left out"
            self.leave_out.set(False)
        left_out = twin if self.leave_out.isChecked() else None
        compared = cohort and self.all_methods.isChecked()
        methods = tuple(dict.fromkeys([*(COMPARED_BY_DEFAULT if compared else ()), model.method_name]))
        allow(self.leave_out, why_not)
        standing = "left out of the training set" if left_out else "in the training set" if twin else "a new shape"
        self.membership.say(
            "A model file does not record its subjects, so this shape may have been among them."
            if not cohort
            else f"The model has seen this shape (as {twin}), so the error flatters it."
            if twin and not left_out
            else "The model has not seen this shape."
        )

        def work(progress: Progress) -> tuple[Ladders, ColourScale]:
            if cohort is None:
                ladders = {model.method_name: truncation_ladder(model, shape)}
            else:
                training = cohort.without_person(left_out) if left_out else cohort
                top = max(_USUAL_TOP, settings.components)
                ladders = {
                    name: ladder(training, shape, replace(settings, method=name), top, part)
                    for name, part in progress.split(methods)
                }
            return ladders, error_scale(rungs[min(4, len(rungs) - 1)] for rungs in ladders.values())

        found = self.session.need("ladders", (model, shape, left_out, methods), "Reconstructing", work)
        if found is None:
            self.wait_for("ladders", "Reconstructing…")
            return
        self._ladders, self._scale = found
        self._caption = self.chooser.name + f", {standing}" * bool(cohort)
        self.count.set_range(1, min(map(len, self._ladders.values())))
        self._draw()

    def _list_alike(self, shape: Surface, twin: str | None) -> None:
        cohort, alignment = self.session.cohort, self.session.study.settings.alignment
        found = cohort and self.session.need(
            "alike",
            (cohort, shape, alignment),
            "",
            lambda progress: most_alike(cohort.without(*filter(None, [twin])), shape, 5, alignment, progress),
        )
        self.alike.fill(
            ["Subject", "Mean distance (mm)"], [Row([each.subject, f"{each.distance:.2f}"]) for each in found or ()]
        )

    def _rungs(self) -> dict[str, tuple[int, Reconstruction]]:
        count = round(self.count.value)
        return {name: (count, rungs[count - 1]) for name, rungs in self._ladders.items()}

    def _draw(self) -> None:
        if not self._ladders:
            return
        rungs = self._rungs()
        labelled = {f"{METHODS[name].label}, L = {count}": found for name, (count, found) in rungs.items()}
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
                for name, (count, found) in rungs.items()
            ],
        )
