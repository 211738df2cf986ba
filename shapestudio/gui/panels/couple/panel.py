"""Hidden structures from a visible one."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from shapestudio.core.file_formats import dialog_kinds
from shapestudio.core.shapes import Cohort
from shapestudio.figures.scenes.coupled import structure_layers
from shapestudio.figures.scenes.scene import Cell, Scene
from shapestudio.fitting.surface.flat import plane_normal
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.couple.comparison import CoupledComparison
from shapestudio.gui.panels.couple.prediction import CoupledPrediction
from shapestudio.gui.panels.coupling_form import CouplingForm
from shapestudio.gui.panels.mode_sliders import ModeSliders
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Dropdown, Text, allow
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.study.loading.opening import holds_only_shapes
from shapestudio.study.steps.prediction import PICTURE_SUFFIXES
from shapestudio.study.storage.models import save_coupled_model

_VIEWS = {"modes": "The modes", "prediction": "The new subject", "case": "A case of the comparison"}
# The view is this much wider than the mean, so that a mode does not push the shapes out of it.
_ROOM_TO_MOVE = 1.15


class CouplePanel(Panel):
    """The coupled model's modes, its prediction for a new subject, and the comparison of the coupled methods."""

    shares = (0.5, 0.5)
    has_structure = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._model: CoupledModel | None = None
        self._mean = Cell(())
        self.form = CouplingForm(self.session)
        self.view = Dropdown(self.refresh, _VIEWS)
        self.view.select("prediction" if self.session.study.observation else "modes")
        self.modes, self._explanation = ModeSliders(self._moved), Text()
        self.prediction = CoupledPrediction(context, partial(self._show, "prediction"))
        self.comparison = CoupledComparison(self, self.form, partial(self._show, "case"))
        self.below = self.comparison.pages
        self._mode_section = CollapsibleSection("Observed modes, in SD").add(self.modes, self._explanation)
        self.stack(self.form.add(("Show", self.view)), self.prediction, self.comparison, self._mode_section)

    def refresh(self) -> None:
        model = self.form.refresh()
        if self.session.cohort_status is None:
            return
        self.comparison.refresh()
        self._mode_section.setEnabled(model is not None)
        allow(self.prediction.browse, "" if model else self.form.why_no_model())
        if model is not self._model:
            self._model = model
            self.modes.set_modes([str(n + 1) for n in range(model.components if model else 0)])
            self._explanation.say(model.method.explanation if model else "")
            self._mean = Cell(structure_layers(model.shapes_at(), self.form.colours(model)) if model else ())
            if model and plane_normal(model.observed.mean) is not None:
                self.view3d.look_from("Anterior", oblique=True)
        self._draw()

    def cohorts_shown(self) -> list[Cohort]:
        return self.form.cohorts()

    def leave(self) -> None:
        self.modes.stop()

    def take(self, paths: list[Path]) -> bool:
        if (
            self._model
            and len(paths) == 1
            and (holds_only_shapes(paths) or paths[0].suffix.lower() in PICTURE_SUFFIXES)
        ):
            self.prediction.open(paths[0], self._model)
            return True
        return False

    def exports(self) -> dict[str, Action]:
        model, export = self._model, self.exporter
        if model is None:
            return {}
        shapes, kinds = model.shapes_at(self.modes.deviations), dialog_kinds("coupled model")
        return {
            "Coupled model…": partial(
                export.file, "Save the model", model.method_name, kinds, lambda path, _: save_coupled_model(path, model)
            ),
            "Structures at the sliders…": partial(export.meshes, "Export the structures", lambda _: shapes),
            **self.prediction.exports(),
            **self.comparison.exports(),
            **super().exports(),
        }

    def _draw(self) -> None:
        model = self._model
        if model is None:
            self.view3d.say(self.form.why_no_model())
            return
        colours = self.form.colours(model)
        if self.view.value == "modes":
            moved = zip(self._mean.layers, model.shapes_at(self.modes.deviations).values(), strict=True)
            cell = Cell(tuple(replace(layer, surface=surface) for layer, surface in moved), centre=self._mean.pivot())
            caption = f"Move a mode of {model.structures[0]}, and the hidden structures follow"
            scene: Scene | None = Scene((cell,), None, caption, model.structures, _ROOM_TO_MOVE * self._mean.reach())
        else:
            scene = (
                self.prediction.scene(model, colours)
                if self.view.value == "prediction"
                else self.comparison.case_scene(colours)
            )
        self.view3d.show_scene(scene or Scene(caption="Predicting…"))

    def _moved(self) -> None:
        self.view.select("modes")
        self._draw()

    def _show(self, view: str) -> None:
        self.modes.stop()
        self.view.select(view)
        self.refresh()
