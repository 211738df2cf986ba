"""What a drop holds, and how it joins a study."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.points.files import POINT_SUFFIXES, holds_other_data
from shapestudio.formats.shapeworks import SHAPEWORKS_SUFFIX
from shapestudio.formats.tables.covariates import COVARIATE_SUFFIXES, read_covariates
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.phases.model import PhaseModel
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.loading.inputs import SHAPE_SUFFIXES, load_shapes
from shapestudio.study.loading.shapeworks import load_shapeworks_project
from shapestudio.study.shapes import Loaded, Shape
from shapestudio.study.state import Study
from shapestudio.study.storage.models import (
    COUPLED_SUFFIX,
    PHASE_MODEL_SUFFIX,
    is_model_file,
    load_coupled_model,
    load_phase_model,
    open_model,
)


@dataclass(frozen=True)
class Opened:
    """``loose`` says that the shapes came as single files, whose folder need not name their structure."""

    loaded: Loaded = field(default_factory=Loaded)
    loose: bool = False
    models: Mapping[Path, ShapeModel] = field(default_factory=dict)
    covariates: Mapping[Path, Covariates] = field(default_factory=dict)
    coupled: Mapping[Path, CoupledModel] = field(default_factory=dict)
    phase_models: Mapping[Path, PhaseModel] = field(default_factory=dict)
    refused: tuple[FileError, ...] = ()

    @property
    def empty(self) -> bool:
        return not (self.loaded.shapes or self.models or self.covariates or self.coupled or self.phase_models)

    @property
    def notices(self) -> list[str]:
        return [*map(str, self.refused), *map(str, self.loaded.left_out), *self.loaded.notes]

    def added_to(self, study: Study) -> Study:
        loaded = self.loaded
        one_each = len(study.structures) == len({shape.structure for shape in loaded.shapes}) == 1
        if self.loose and one_each and set(study.subjects).isdisjoint(shape.subject for shape in loaded.shapes):
            loaded = replace(
                loaded, shapes=tuple(replace(shape, structure=study.structures[0]) for shape in loaded.shapes)
            )
        return replace(
            study.with_loaded(loaded),
            models={**study.models, **{path.name: model for path, model in self.models.items()}},
            covariates=[study.covariates, *self.covariates.values()][-1],
            coupled_file=[study.coupled_file, *self.coupled.values()][-1],
            phase_models={**study.phase_models, **{path.name: model for path, model in self.phase_models.items()}},
            other_sources=(*study.other_sources, *self.models, *self.covariates, *self.coupled, *self.phase_models),
        )


def open_paths(
    paths: Sequence[Path],
    subjects: Collection[str] = (),
    progress: Progress = SILENT,
    options: ReadOptions = BY_EVIDENCE,
) -> Opened:
    """Reads all that can be read; each file that cannot is in ``refused``. A table must name some of the subjects."""
    models, covariates, coupled, phased, refused = {}, {}, {}, {}, []
    projects = [path for path in paths if path.suffix.lower() == SHAPEWORKS_SUFFIX]
    others = [path for path in paths if _is_any_model(path) or _is_table(path)]
    shape_paths = [path for path in paths if path not in (*projects, *others)]
    loaded = load_shapes(shape_paths, progress=progress, options=options) if shape_paths else Loaded()
    for path in (*projects, *others):
        try:
            if path in projects:
                more, table = load_shapeworks_project(path, progress)
                loaded = replace(loaded, shapes=loaded.shapes + more.shapes, refused=loaded.refused + more.refused)
                covariates.update({path: table} if table else {})
            elif path.suffix.lower() == COUPLED_SUFFIX:
                coupled[path] = load_coupled_model(path)
            elif path.suffix.lower() == PHASE_MODEL_SUFFIX:
                phased[path] = load_phase_model(path)
            elif is_model_file(path):
                models[path] = open_model(path)
            else:
                covariates[path] = _table_about(path, [*subjects, *(shape.subject for shape in loaded.shapes)])
        except FileError as error:
            refused.append(error)
    loose = not (projects or any(path.is_dir() for path in shape_paths))
    return Opened(loaded, loose, models, covariates, coupled, phased, (*refused, *loaded.refused))


def _is_any_model(path: Path) -> bool:
    return is_model_file(path) or path.suffix.lower() in (COUPLED_SUFFIX, PHASE_MODEL_SUFFIX)


def _is_table(path: Path) -> bool:
    """A CSV may also hold a point set."""
    return bool(known_suffix(path, COVARIATE_SUFFIXES)) and (
        not known_suffix(path, POINT_SUFFIXES) or holds_other_data(path)
    )


def _table_about(path: Path, subjects: Collection[str]) -> Covariates:
    table = read_covariates(path, subjects)
    if not subjects:
        raise FileError(path, "is a table of covariates; open the shapes first, or drop both together")
    try:
        table.join(dict.fromkeys(subjects))
    except ShapeStudioError as error:
        raise FileError(path, str(error).removeprefix(table.source).strip()) from None
    return table


def holds_only_shapes(paths: Sequence[Path]) -> bool:
    return all(known_suffix(path, SHAPE_SUFFIXES) and not path.is_dir() and not _is_table(path) for path in paths)


def with_test_shapes(study: Study, shapes: Sequence[Shape]) -> Study:
    test_shapes = {(shape.subject, shape.structure): shape for shape in (*study.test_shapes, *shapes)}
    return replace(study, test_shapes=tuple(test_shapes.values()))
