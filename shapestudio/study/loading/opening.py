"""What a drop holds, and how it joins a study."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from shapestudio.core.ambiguity import BY_EVIDENCE, AmbiguityError, ReadOptions
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.file_formats import SHAPE_CONTENTS, format_of
from shapestudio.core.progress import SILENT, Progress
from shapestudio.fitting.learned.model import TrainedModel
from shapestudio.formats.name_roles import are_different_anatomy
from shapestudio.formats.points.files import holds_other_data
from shapestudio.formats.shapeworks import is_shapeworks_project
from shapestudio.formats.tables.covariates import read_covariates
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.phases.model import PhaseModel
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.loading.point_shapes import check_complete
from shapestudio.study.loading.shapeworks import load_shapeworks_project
from shapestudio.study.shapes import Loaded, Shape
from shapestudio.study.state import Study
from shapestudio.study.storage.models import (
    is_model_file,
    load_coupled_model,
    load_phase_model,
    open_model,
)
from shapestudio.study.storage.trained_models import load_trained_model


@dataclass(frozen=True)
class Opened:
    """What a drop held.

    Attributes
    ----------
    loaded : Loaded
        The shapes.
    loose : bool
        Whether they came as single files, whose folder need not name their structure.
    models, covariates, coupled, phase_models, trained : mapping
        By the file that each came from.
    refused : tuple of FileError
        Every file that could not be read.
    """

    loaded: Loaded = field(default_factory=Loaded)
    loose: bool = False
    models: Mapping[Path, ShapeModel] = field(default_factory=dict)
    covariates: Mapping[Path, Covariates] = field(default_factory=dict)
    coupled: Mapping[Path, CoupledModel] = field(default_factory=dict)
    phase_models: Mapping[Path, PhaseModel] = field(default_factory=dict)
    refused: tuple[FileError, ...] = ()
    trained: Mapping[Path, TrainedModel] = field(default_factory=dict)

    @property
    def empty(self) -> bool:
        """Whether nothing could be read."""
        return not (
            self.loaded.shapes or self.models or self.covariates or self.coupled or self.phase_models or self.trained
        )

    @property
    def notices(self) -> list[str]:
        """What to tell the user: the refusals, who was left out, and how the files were read."""
        return [*map(str, self.refused), *map(str, self.loaded.left_out), *self.loaded.notes]

    def replaces(self, study: Study) -> list[str]:
        """A phrase for each thing in ``study`` whose place this drop would take."""
        arriving = {shape.key for shape in self._joining(study).shapes}
        lost = [f"{shape.subject} ({shape.structure})" for shape in study.shapes if shape.key in arriving]
        lost += [path.name for path in self.models if path.name in study.models]
        lost += [path.name for path in self.phase_models if path.name in study.phase_models]
        if study.covariates and self.covariates:
            lost.append("the table of covariates")
        if study.coupled_file and self.coupled:
            lost.append("the coupled model")
        if study.trained_file and self.trained:
            lost.append("the trained model")
        return lost

    def added_to(self, study: Study) -> Study:
        """The study with all of this in it."""
        return replace(
            study.with_loaded(self._joining(study)),
            models={**study.models, **{path.name: model for path, model in self.models.items()}},
            covariates=[study.covariates, *self.covariates.values()][-1],
            coupled_file=[study.coupled_file, *self.coupled.values()][-1],
            trained_file=[study.trained_file, *self.trained.values()][-1],
            phase_models={**study.phase_models, **{path.name: model for path, model in self.phase_models.items()}},
            other_sources=(
                *study.other_sources,
                *self.models,
                *self.covariates,
                *self.coupled,
                *self.phase_models,
                *self.trained,
            ),
        )

    def _joining(self, study: Study) -> Loaded:
        """Loose files of new subjects join a study's only structure, unless their folder names another organ."""
        shapes, structures = self.loaded.shapes, {shape.structure for shape in self.loaded.shapes}
        if not (self.loose and len(study.structures) == len(structures) == 1):
            return self.loaded
        are_new = set(study.subjects).isdisjoint(shape.subject for shape in shapes)
        if not are_new or are_different_anatomy({*study.structures, *structures}):
            return self.loaded
        return replace(self.loaded, shapes=tuple(replace(shape, structure=study.structures[0]) for shape in shapes))


def open_paths(
    paths: Sequence[Path],
    subjects: Collection[str] = (),
    progress: Progress = SILENT,
    options: ReadOptions = BY_EVIDENCE,
) -> Opened:
    """Read all that can be read of a drop.

    Parameters
    ----------
    paths : sequence of Path
        Shapes, folders of them, ShapeWorks projects, models and tables of covariates, in any mixture.
    subjects : collection of str
        Those of the open study. A table must name some of them, or of the drop's own.
    progress : Progress
    options : ReadOptions

    Returns
    -------
    Opened

    Raises
    ------
    AmbiguityError
        If something can be read in several ways, or a specimen lacks a landmark.
    """
    models, covariates, coupled, phased, trained, refused = {}, {}, {}, {}, {}, []
    projects = list(filter(is_shapeworks_project, paths))
    others = [path for path in paths if path not in projects and (_is_any_model(path) or _is_table(path))]
    shape_paths = [path for path in paths if path not in (*projects, *others)]
    loaded = load_shapes(shape_paths, progress=progress, options=options) if shape_paths else Loaded()
    check_complete(loaded.shapes)
    for path in (*projects, *others):
        try:
            if path in projects:
                more, table = load_shapeworks_project(path, progress, options)
                loaded = _together(loaded, more)
                if table:
                    covariates[path] = table
            elif format_of(path, "coupled model"):
                coupled[path] = load_coupled_model(path)
            elif format_of(path, "trained model"):
                trained[path] = load_trained_model(path)
            elif format_of(path, "phase model"):
                phased[path] = load_phase_model(path)
            elif is_model_file(path):
                models[path] = open_model(path)
            else:
                everyone = dict.fromkeys([*subjects, *(shape.subject for shape in loaded.shapes)])
                covariates[path] = _table_about(path, everyone, options)
        except FileError as error:
            refused.append(error)
    loose = not (projects or any(path.is_dir() for path in shape_paths))
    return Opened(loaded, loose, models, covariates, coupled, phased, (*refused, *loaded.refused), trained)


def holds_only_shapes(paths: Sequence[Path]) -> bool:
    """Whether each path is a file of a mesh, a label map or a point set."""
    return all(format_of(path, *SHAPE_CONTENTS) and not path.is_dir() and not _is_table(path) for path in paths)


def with_test_shapes(study: Study, shapes: Sequence[Shape]) -> Study:
    """The study with these among the shapes that no model is trained on, in place of any namesakes."""
    test_shapes = {shape.key: shape for shape in (*study.test_shapes, *shapes)}
    return replace(study, test_shapes=tuple(test_shapes.values()))


def _together(first: Loaded, second: Loaded) -> Loaded:
    return Loaded(
        first.shapes + second.shapes,
        first.refused + second.refused,
        first.left_out + second.left_out,
        {**first.colours, **second.colours},
        first.notes + second.notes,
    )


def _is_any_model(path: Path) -> bool:
    return is_model_file(path) or format_of(path, "coupled model", "phase model", "trained model") is not None


def _is_table(path: Path) -> bool:
    """A CSV file or a workbook may hold points instead."""
    return format_of(path, "table") is not None and (not format_of(path, "points") or holds_other_data(path))


def _table_about(path: Path, subjects: Collection[str], options: ReadOptions) -> Covariates:
    table = read_covariates(path, subjects, options)
    if not subjects:
        raise FileError(path, "is a table of covariates; open the shapes first, or drop both together")
    try:
        table.join(subjects)
    except AmbiguityError:
        raise
    except ShapeStudioError as error:
        raise FileError(path, str(error).removeprefix(table.source).strip()) from None
    return table
