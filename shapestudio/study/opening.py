"""What a drop holds, and how it joins a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from shapestudio.core.errors import FileError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.formats.discovery import known_suffix
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.inputs import SHAPE_SUFFIXES, load_shapes
from shapestudio.study.model_files import MODEL_SUFFIX, load_model
from shapestudio.study.shapes import Loaded, Shape
from shapestudio.study.state import Study

# The source of a shape that came from no file.
SYNTHETIC = Path("synthetic")


@dataclass(frozen=True)
class Opened:
    """``loose`` says that the shapes came as single files, whose folder need not name their structure."""

    loaded: Loaded = field(default_factory=Loaded)
    loose: bool = False
    models: Mapping[Path, ShapeModel] = field(default_factory=dict)
    refused: tuple[FileError, ...] = ()

    @property
    def empty(self) -> bool:
        return not (self.loaded.shapes or self.models)

    @property
    def notices(self) -> list[str]:
        return [*map(str, self.refused), *map(str, self.loaded.left_out), *self.loaded.notes]


def open_paths(paths: Sequence[Path], progress: Progress = SILENT) -> Opened:
    """Reads all that can be read; each file that cannot is in ``refused``."""
    models, refused, shape_paths = {}, [], []
    for path in paths:
        try:
            if path.suffix.lower() == MODEL_SUFFIX:
                models[path] = load_model(path)
            else:
                shape_paths.append(path)
        except FileError as error:
            refused.append(error)
    loaded = load_shapes(shape_paths, progress=progress) if shape_paths else Loaded()
    loose = not any(path.is_dir() for path in shape_paths)
    return Opened(loaded, loose, models, (*refused, *loaded.refused))


def holds_only_shapes(paths: Sequence[Path]) -> bool:
    return all(known_suffix(path, SHAPE_SUFFIXES) and not path.is_dir() for path in paths)


def with_opened(study: Study, opened: Opened) -> Study:
    loaded = opened.loaded
    one_each = len(study.structures) == len({shape.structure for shape in loaded.shapes}) == 1
    if opened.loose and one_each and set(study.subjects).isdisjoint(shape.subject for shape in loaded.shapes):
        loaded = replace(loaded, shapes=tuple(replace(shape, structure=study.structures[0]) for shape in loaded.shapes))
    return replace(
        study.with_loaded(loaded),
        models={**study.models, **{path.name: model for path, model in opened.models.items()}},
        other_sources=(*study.other_sources, *opened.models),
    )


def with_guests(study: Study, shapes: Sequence[Shape]) -> Study:
    guests = {(shape.subject, shape.structure): shape for shape in (*study.guests, *shapes)}
    return replace(study, guests=tuple(guests.values()))


def synthetic_study(cohorts: Mapping[str, Cohort]) -> Study:
    return Study().with_shapes(
        Shape(subject, name, cohort.surface(subject), SYNTHETIC)
        for name, cohort in cohorts.items()
        for subject in cohort.subjects
    )
