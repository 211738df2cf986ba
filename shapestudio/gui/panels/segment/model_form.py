"""Which model segments, and the training of one that needs no click."""

from pathlib import Path

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.colours import hex_of
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted, listed
from shapestudio.figures.colours import structure_colour
from shapestudio.fitting.image.segment import SegmentingModel
from shapestudio.fitting.learned.model import TrainedModel
from shapestudio.fitting.learned.training import train
from shapestudio.gui.app.asking import read_asking
from shapestudio.gui.panels.base import Context
from shapestudio.gui.panels.coupling_form import CouplingForm
from shapestudio.gui.widgets.controls import CollapsibleSection, Dropdown, Text, allow, button, sentence
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.registry import METHODS
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.loading.scan_files import find_images
from shapestudio.study.results.kind import Task
from shapestudio.study.results.models import MODEL
from shapestudio.study.results.segmentation import segmenting_model

_JOB = "training"
_NEEDS_MODEL = "Segmenting needs a corresponded cohort, or a model file."


def structures_of(model: SegmentingModel) -> tuple[str, ...]:
    """The observed one comes first."""
    if isinstance(model, ShapeModel):
        return tuple(model.structures_of(model.mean.points))
    return tuple(model.structures)


class SegmentingForm(CollapsibleSection):
    """Trains a model on the study's cohorts. Until then, ``coupling`` sets up the one that needs a click."""

    def __init__(self, context: Context) -> None:
        super().__init__("Model")
        self._context, self._session, self._hidden = context, context.session, set[str]()
        self.coupling = CouplingForm(self._session, folded=True)
        self.prior = Dropdown(lambda: None, {name: method.label for name, method in METHODS.items()})
        self.visible = TableView(ticked=self._tick, most_rows=3)
        self.train = button("Train on a folder of scans…", self._train)
        self.train.setToolTip("Scans that are named after some of the subjects. The model then needs no click.")
        self.forget = button(
            "Close the trained model", lambda: self._session.change("closing the model", trained_file=None)
        )
        self.summary = Text()
        self.add(("Shape prior", self.prior), self.visible, self.train, self.summary, self.forget)

    def refresh(self) -> SegmentingModel | None:
        """The model, which is fitted if need be."""
        session, trained = self._session, self._session.study.trained_file
        names, status = list(session.singles.cohorts), session.cohort_status
        coupled = not trained and (len(names) > 1 or session.study.coupled_file is not None)
        self.coupling.setVisible(coupled)
        if coupled:
            self.coupling.refresh()
        elif names and not trained:
            session.ensure(MODEL, names[0])
        self.visible.fill(["Seen in the scans"], [Row([name], name, name not in self._hidden) for name in names])
        for control, shown in ((self.prior, not trained), (self.train, not trained), (self.forget, trained)):
            self.form.setRowVisible(control, bool(shown))
        self.form.setRowVisible(self.visible, len(names) > 1 and not trained)
        running = self._context.jobs.running(_JOB)
        allow(
            self.train, "Wait for it, or cancel it" if running else "" if names else "This needs a corresponded cohort"
        )
        self.summary.say(_described(trained) if trained else "")
        return segmenting_model(Task(session.study, status, "", None)) if status else None

    def why_no_model(self) -> str:
        """For as long as ``refresh`` gives none."""
        names = list(self._session.singles.cohorts)
        if len(names) > 1:
            return self.coupling.why_no_model()
        return (sentence(self._session.failure(MODEL.key(names[0]))) or "Fitting the model…") if names else _NEEDS_MODEL

    def colours(self, model: SegmentingModel) -> dict[str, str]:
        """Each structure has the colour that it has elsewhere in the study, or had in the training data."""
        session, names = self._session, structures_of(model)
        colours = {name: structure_colour(name, index) for index, name in enumerate(names)}
        if isinstance(model, TrainedModel):
            colours |= {name: hex_of(own) for name, own in zip(names, model.colours, strict=True) if own}
        return colours | {name: session.colour(name) for name in names if name in session.structures}

    def _tick(self, name: str, seen: bool) -> None:
        self._hidden = self._hidden - {name} if seen else self._hidden | {name}
        self._session.changed.emit()

    def _train(self) -> None:
        cohorts, method = self._session.singles.cohorts, self.prior.value
        hidden = [name for name in cohorts if name in self._hidden]

        def work(folder: Path, options: ReadOptions, progress: Progress) -> tuple[TrainedModel, tuple[str, ...]]:
            images = find_images(folder, cohorts, options)
            return train(cohorts, images, method, hidden=hidden, progress=progress), images.remarks

        def done(outcome: tuple[TrainedModel, tuple[str, ...]]) -> None:
            self._context.notify([*outcome[1], *outcome[0].validation.remarks])
            self._session.change("training", trained_file=outcome[0])

        if folder := self._context.dialogs.folder("Choose the folder of the subjects' scans"):
            read_asking(self._context, _JOB, "Training", lambda *given: work(folder, *given), done)
            self._session.changed.emit()


def _described(model: TrainedModel) -> str:
    overlaps = listed((f"{name} {dice:.3f}" for name, dice in model.dice.items()), most=8)
    return f"Trained on {counted(len(model.validation.dice), 'scan')}. Cross-validated Dice: {overlaps}."
