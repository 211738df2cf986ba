"""An open study as one immutable value: an edit makes a new one, and undo returns to an old one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Covariates
from shapestudio.core.shapes import DEFAULT_POINTS
from shapestudio.core.subject import LeftOut, Subject
from shapestudio.formats.discovery import in_natural_order
from shapestudio.geometry.anatomy.regions import RegionOutline
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.anatomy.sources import NO_LANDMARKS, Landmarks, LandmarkSources
from shapestudio.study.settings import Combination, ComparisonSettings, CouplingSettings, NormSettings, Settings
from shapestudio.study.shapes import Loaded, Shape, by_subject, identities_of

if TYPE_CHECKING:
    from shapestudio.fitting.learned.model import TrainedModel
    from shapestudio.geometry.measurement.protocol import MeasurementProtocol
    from shapestudio.models.coupled.model import CoupledModel
    from shapestudio.models.phases.cohort import PhaseCohort
    from shapestudio.models.phases.model import PhaseModel
    from shapestudio.study.observations import Observation, Scan
    from shapestudio.study.steps.correspondence import CorrespondenceResult

Options = TypeVar("Options")
Value = TypeVar("Value")
# The tag of a ``ResultKind``, and what the result is of: usually a structure's name, or empty for the whole study.
ResultKey = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Result(Generic[Options, Value]):
    """A computed value as a study keeps it. Its ``ResultKind`` makes it, and reads it back with its types.

    Attributes
    ----------
    inputs : object
        Describes all that ``value`` was computed from. The result is out of date once the study gives other inputs.
    value : object
    options : object
        What the user asked for.
    disposable : bool
        Whether it is computed again whenever it is missing, as a model is.
    """

    inputs: object
    value: Value
    options: Options
    disposable: bool = False


@dataclass(frozen=True, eq=False)
class Study:
    """``shapes`` are as loaded, and ``corresponded`` is the last registration of them.

    ``test_shapes`` are reconstructed, and no model is trained on them. ``models`` and ``phase_models`` came from files.
    ``landmarks[subject][name]`` are in the coordinates of the subject's file, and guide the registration.
    ``landmark_sources`` are carried to everyone afterwards. ``regions`` and ``frames`` are by structure.
    ``links`` are pairs of points' names, by structure. ``scan`` was opened last, and ``scans`` are the others.
    ``label_choices`` are all the labels that have been read, to be offered again.
    """

    shapes: tuple[Shape, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    excluded: frozenset[str] = frozenset()
    colours: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    label_choices: tuple[str, ...] = ()
    test_shapes: tuple[Shape, ...] = ()
    models: Mapping[str, ShapeModel] = field(default_factory=dict)
    other_sources: tuple[Path, ...] = ()
    points: int = DEFAULT_POINTS
    landmarks: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)
    landmark_sources: LandmarkSources = field(default_factory=lambda: NO_LANDMARKS)
    regions: Mapping[str, RegionOutline] = field(default_factory=dict)
    frames: Mapping[str, AnatomicalFrame] = field(default_factory=dict)
    links: Mapping[str, tuple[tuple[str, str], ...]] = field(default_factory=dict)
    corresponded: "CorrespondenceResult | None" = None
    combinations: Mapping[str, Combination] = field(default_factory=dict)
    measurements: "MeasurementProtocol | None" = None
    covariates: Covariates | None = None
    pairing: CouplingSettings = field(default_factory=CouplingSettings)
    coupled_file: "CoupledModel | None" = None
    observation: "Observation | None" = None
    scan: "Scan | None" = None
    scans: "tuple[Scan, ...]" = ()
    trained_file: "TrainedModel | None" = None
    phases: "Mapping[str, PhaseCohort]" = field(default_factory=dict)
    phase_models: "Mapping[str, PhaseModel]" = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    comparison: ComparisonSettings = field(default_factory=ComparisonSettings)
    norms: NormSettings = field(default_factory=NormSettings)
    results: Mapping[ResultKey, Result[Any, Any]] = field(default_factory=dict)

    @property
    def structures(self) -> list[str]:
        return list(dict.fromkeys(shape.structure for shape in self.shapes))

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(shape.subject for shape in self.shapes))

    @property
    def identities(self) -> tuple[Subject, ...]:
        return tuple(identities_of(self.shapes).values())

    @property
    def included(self) -> tuple[Shape, ...]:
        """The shapes that the user has not excluded, as a subject or for one structure."""
        return tuple(each for each in self.shapes if each.subject not in self.excluded and each.decision != "excluded")

    @property
    def empty(self) -> bool:
        models = self.models or self.coupled_file or self.phase_models or self.trained_file
        return not (self.shapes or self.phases or self.scan or self.scans or models)

    @property
    def all_scans(self) -> "tuple[Scan, ...]":
        return (*self.scans, self.scan) if self.scan else self.scans

    @property
    def sources(self) -> list[Path]:
        """The files that no export may replace."""
        return list({*(shape.source for shape in (*self.shapes, *self.test_shapes)), *self.other_sources})

    def same_work(self, other: "Study") -> bool:
        """Whether the two differ in nothing but models, which are refitted whenever they are missing."""

        def work(study: Study) -> list[object]:
            results = {key: result for key, result in study.results.items() if not result.disposable}
            names = {each.name for each in fields(study)} - {"results", "landmarks"}  # arrays have no plain ==
            return [results, *(getattr(study, name) for name in sorted(names))]

        pairs = zip(work(self), work(other), strict=True)
        return self.landmarks is other.landmarks and all(a is b or a == b for a, b in pairs)

    def with_loaded(self, loaded: Loaded) -> "Study":
        """A shape that is loaded again takes the place of the old one."""
        shapes = {(shape.structure, shape.subject): shape for shape in (*self.shapes, *loaded.shapes)}
        left_out = {(each.structure, each.subject): each for each in (*self.left_out, *loaded.left_out)}
        choices = [*self.label_choices, *(shape.label_choice for shape in loaded.shapes)]
        return replace(
            self.with_shapes(shapes.values()),
            left_out=tuple(each for key, each in left_out.items() if key not in shapes),
            colours={**self.colours, **loaded.colours},
            label_choices=tuple(filter(None, dict.fromkeys(choices))),
        )

    def with_shapes(self, shapes: Iterable[Shape]) -> "Study":
        """These shapes in place of all others, with subjects in natural order."""
        shapes = list(shapes)
        structures = {name: n for n, name in enumerate(dict.fromkeys(shape.structure for shape in shapes))}
        subjects = {name: n for n, name in enumerate(in_natural_order({shape.subject for shape in shapes}))}
        shapes.sort(key=lambda shape: (subjects[shape.subject], structures[shape.structure]))
        return replace(self, shapes=tuple(shapes), excluded=self.excluded & set(subjects))

    def with_landmarks_from(self, before: "Study") -> "Study":
        """After subjects were pooled or split: each landmark goes to the subject that now has its nearest shape."""
        known, present = set(before.subjects), set(self.subjects)
        if present <= known:
            return self
        heirs: dict[Path, set[Shape]] = {}
        for shape in self.shapes:
            heirs.setdefault(shape.source, set()).add(shape)
        groups = by_subject(before.shapes)

        def inherited(sets: Landmarks) -> Landmarks:
            landmarks = {name: dict(own) for name, own in sets.items() if name in present}
            for name, marks in sets.items():
                same_files = {heir for shape in groups.get(name, ()) for heir in heirs.get(shape.source, ())}
                new = [shape for shape in same_files if shape.subject == name or shape.subject not in known]
                for label, point in marks.items() if new else ():
                    landmarks.get(name, {}).pop(label, None)
                    heir = min(new, key=lambda shape: shape.distance_to(point))
                    landmarks.setdefault(heir.subject, {})[label] = point
            return {name: own for name, own in landmarks.items() if own}

        sources = self.landmark_sources
        if sources.of_subjects or sources.moved:
            sources = replace(sources, of_subjects=inherited(sources.of_subjects), moved=inherited(sources.moved))
        return replace(self, landmarks=inherited(before.landmarks), landmark_sources=sources)

    def including(self, subjects: Iterable[str], included: bool) -> "Study":
        """Including a subject also ends its exclusions from single structures."""
        names = set(subjects)
        if not included:
            return replace(self, excluded=self.excluded | names)
        back = {shape for shape in self.shapes if shape.subject in names and shape.decision == "excluded"}
        shapes = tuple(replace(shape, decision="") if shape in back else shape for shape in self.shapes)
        return replace(self, shapes=shapes, excluded=self.excluded - names)

    def without_structure(self, structure: str) -> "Study":
        return replace(
            self.with_shapes(shape for shape in self.shapes if shape.structure != structure),
            left_out=tuple(each for each in self.left_out if each.structure != structure),
            models={name: model for name, model in self.models.items() if name != structure},
            regions={name: each for name, each in self.regions.items() if name != structure},
            frames={name: each for name, each in self.frames.items() if name != structure},
            links={name: each for name, each in self.links.items() if name != structure},
            landmark_sources=self.landmark_sources.without_structure(structure),
            combinations={
                name: each for name, each in self.combinations.items() if structure not in (name, *each.structures)
            },
        )

    def with_result(self, key: ResultKey, result: Result[Any, Any]) -> "Study":
        return replace(self, results={**self.results, key: result})
