"""The Couple panel's prediction for a new subject."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from shapestudio.analysis.evaluation.coupled import ScoredPrediction, scored
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.figures.scenes.coupled import Structures, side_by_side
from shapestudio.figures.scenes.scene import Scene
from shapestudio.fitting.inversion import Prediction
from shapestudio.fitting.surface.flat import plane_normal
from shapestudio.fitting.surface.predict import predict
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Entry, button, sentence
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.coupled.registry import BASELINE, COUPLED_METHODS
from shapestudio.models.coupled.training import couple
from shapestudio.study.observations import Observation
from shapestudio.study.steps.prediction import PICTURE_SUFFIXES, read_observed, write_prediction

# Shown beside the chosen method where the truth is known, as in the teacup experiment.
_OTHER_METHODS = ("dcpca", "plsr", BASELINE)
_NAME = "prediction"


class CoupledPrediction(CollapsibleSection):
    """``changed`` is called when there is another subject or point to predict from."""

    def __init__(self, context: Context, changed: Action) -> None:
        super().__init__("Predict a new subject", folded=context.session.study.observation is None)
        self._context, self._changed = context, changed
        self._session = context.session
        self._found: Prediction | None = None
        self.label = Entry("Of a label map, such as 3 or 2+3", lambda: None)
        self.toward = Entry("Optional: x, y, z in LPS mm", changed)
        self.toward.setToolTip(
            "Near the middle of the first hidden structure. It settles the rotation of a round organ."
        )
        self.browse = button("Open its observed structure…", lambda: context.browse_files("Open a new subject"))
        self.add(("Label", self.label), self.browse, ("Point", self.toward))

    def open(self, path: Path, model: CoupledModel) -> None:
        """Read a new subject's observed structure into the study."""
        session, labels = self._session, self.label.text().strip() or None
        is_picture = path.suffix.lower() in PICTURE_SUFFIXES
        size = self._context.dialogs.number("Silhouette", "Pixel size in mm") if is_picture else None
        if is_picture and size is None:
            return

        def add(observation: Observation) -> None:
            session.change(
                "opening a subject", observation=observation, other_sources=(*session.study.other_sources, path)
            )
            self._changed()

        session.work(
            ("observation", path),
            "Reading",
            lambda p: Observation(path.name, read_observed(model, path, labels, size, p)),
            add,
        )

    def scene(self, model: CoupledModel, colours: Mapping[str, str]) -> Scene | None:
        """The prediction beside the baseline, or the truth if that is known; None while it is being computed."""
        session, text = self._session, self.toward.text()
        observation, cohorts = session.study.observation, session.singles.cohorts
        self._found = None
        if observation is None:
            return Scene(caption=f"Drop a mesh, a label map or a silhouette of a new subject's {model.structures[0]}.")
        known = set(model.structures) <= set(observation.truth) & set(cohorts)

        def work(progress: Progress) -> tuple[Prediction, dict[str, ScoredPrediction]]:
            toward, (observed, *hidden) = _point(text), model.structures
            found = predict(model, observation.surface, toward, progress=progress.part(0.0, 0.3))
            cases = {model.method_name: scored(found, observation.truth)} if known else {}
            for name, part in progress.part(0.3, 1.0).split(
                [name for name in _OTHER_METHODS if cases and name not in cases]
            ):
                other = couple(cohorts, observed, hidden, name, model.components, part.quiet())
                cases[name] = scored(predict(other, observation.surface, toward, progress=part), observation.truth)
            return found, cases

        result = session.need(_NAME, (model, observation, text), "Predicting", work)
        if result is None:
            return Scene(caption=sentence(failure)) if (failure := session.failure(_NAME)) else None
        self._found, cases = result
        observed, *hidden = model.structures
        versions: dict[str, tuple[Structures, Mapping[str, Array]]] = {
            "As given": ({observed: observation.surface}, {})
        }
        for name, case in cases.items():
            label = f"{COUPLED_METHODS[name].label}: {case.surface_distance[hidden[0]]:.2f} mm"
            versions[label] = (case.prediction.surfaces, {each: case.errors[each] for each in hidden})
        if cases:
            versions["Truth"] = (observation.truth, {})
        else:
            surfaces = self._found.surfaces
            versions[model.method.label] = (surfaces, {each: self._found.uncertainty[each] for each in hidden})
            versions["Baseline: the mean shape"] = ({**surfaces, **self._found.baseline}, {})
        if plane_normal(observation.surface) is not None:  # a section would show through its own solid
            for label in list(versions)[1:]:
                versions[label] = ({name: versions[label][0][name] for name in hidden}, versions[label][1])
        title = "Distance from the truth (mm)" if cases else "Uncertainty (mm)"
        scene = side_by_side(versions, colours, title, observation.name, observation)
        return replace(scene, caption=f"{scene.caption}, with the point") if self._found.used_toward else scene

    def exports(self) -> dict[str, Action]:
        """The prediction that is shown, if any."""
        found, export, inputs = self._found, self._context.exporter, self._session.study.sources
        if found is None:
            return {}
        return {
            "Predicted structures…": lambda: export.mesh_folder(
                "Export the prediction", lambda folder, kind, _: write_prediction(folder, found, kind, inputs)
            )
        }


def _point(text: str) -> tuple[float, ...] | None:
    if not text.strip():
        return None
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        raise ShapeStudioError(f"the point '{text}' is not three numbers such as -12.5, 40, 7") from None
    return x, y, z
