"""The whole shape from a fragment."""

from functools import partial
from pathlib import Path

from shapestudio.core.progress import Progress
from shapestudio.figures.scenes.completion import completion_scene
from shapestudio.fitting.completion.complete import Completion
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.settings_form import SettingsForm
from shapestudio.gui.panels.shape_chooser import ShapeChooser
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Text, Tick, sentence
from shapestudio.study.shapes import Shape
from shapestudio.study.steps.completion import complete_shape, summary, write_completions

_SAMPLES = 3
_INVITATION = "Drop a fragment, an organ that the scan cuts off, or a file of points on its surface. Any pose will do."


class CompletePanel(Panel):
    """The most likely whole shape for a fragment, with its uncertainty and plausible alternatives."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._found: Completion | None = None
        self.chooser = ShapeChooser(context, self.refresh, with_subjects=False)
        self.form = SettingsForm(self.session)
        self.uncertainty, self.fragment = (
            Tick("Uncertainty map", self.refresh, True),
            Tick("The fragment beside it", self.refresh, True),
        )
        self.samples = Tick("Plausible alternatives", self.refresh)
        self.finding = Text(kind="finding")
        self.stack(
            CollapsibleSection("Fragment").add(Text(_INVITATION), self.chooser),
            CollapsibleSection("Model").add(("Method", self.form.method), ("Components", self.form.components)),
            CollapsibleSection("View").add(self.uncertainty, self.fragment, self.samples),
            self.finding,
        )

    def refresh(self) -> None:
        self.form.refresh()
        self.chooser.refresh()
        self._found = None
        self.finding.say("")
        model, shape, cohort, settings = (
            self.session.model(),
            self.chooser.value,
            self.session.cohort,
            self.session.study.settings,
        )
        if model is None or not isinstance(shape, Shape):
            self.show_mean()
            return
        trained_on = cohort and shape in self.session.study.shapes and shape.subject in cohort.subjects

        def work(progress: Progress) -> Completion:
            others = cohort.without_person(shape.subject) if cohort and trained_on else None
            unseen = model if others is None else settings.fit(others, progress.quiet())
            return complete_shape(unseen, shape, _SAMPLES, progress=progress)

        self._found = found = self.session.need("completion", (model, shape), "Completing", work)
        if found is None:
            self.wait_for("completion", "Completing…")
            return
        words = summary(found)
        left_out = " It was left out of the model." if trained_on else ""
        self.finding.say(sentence(words[:1].upper() + words[1:]) + left_out)
        fragment = shape.surface if self.fragment.isChecked() else None
        self.view3d.show_scene(
            completion_scene(
                found,
                shape.subject,
                fragment,
                self.session.colour(),
                self.uncertainty.isChecked(),
                self.samples.isChecked(),
            )
        )

    def take(self, paths: list[Path]) -> bool:
        return self.chooser.take(paths)

    def exports(self) -> dict[str, Action]:
        found, name, export, inputs = self._found, self.chooser.name, self.exporter, self.session.study.sources
        if found is None:
            return {}

        def write(folder: Path, kind: str, progress: Progress) -> None:
            write_completions(folder, {f"{name}_estimated": found}, kind, inputs, progress)

        return {
            "Completed shape…": partial(export.mesh, "Export the completion", f"{name}_estimated", found.surface),
            "With its uncertainty and alternatives…": partial(export.mesh_folder, "Export the completion", write),
        }
