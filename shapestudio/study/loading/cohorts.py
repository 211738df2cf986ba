"""Files to corresponded cohorts."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from shapestudio.core.errors import FileError, NotCorrespondedError, ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import listed
from shapestudio.formats.shapeworks import SHAPEWORKS_SUFFIX
from shapestudio.geometry.numbering import cohort_from
from shapestudio.geometry.topology import volume
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.loading.shapeworks import load_shapeworks_project
from shapestudio.study.shapes import Shape, by_structure

Paths = str | Path | Iterable[str | Path]


def read_shapes(
    paths: Paths, structures: Mapping[str, str] | None = None, progress: Progress = SILENT
) -> tuple[Shape, ...]:
    """Every shape in the files and folders, or a refusal that names each unreadable file."""
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    if len(given) == 1 and given[0].suffix.lower() == SHAPEWORKS_SUFFIX:
        loaded, _ = load_shapeworks_project(given[0], progress)
    else:
        loaded = load_shapes(given, structures, progress)
    loaded.require_shapes()
    return loaded.shapes


def sources_of(shapes: Iterable[Shape]) -> list[Path]:
    return list(dict.fromkeys(shape.source for shape in shapes))


def cohort_of(shapes: Sequence[Shape]) -> Cohort:
    """The shapes of one structure, which must already correspond."""
    for shape in shapes:
        if not np.isfinite(shape.surface.points).all():
            raise FileError(shape.source, "has points that are not finite numbers")
    cohort = cohort_from({shape.subject: shape.surface for shape in shapes}, shapes[0].structure)
    # Meshes from one template share their faces, but a mirror image then has each number on the opposite side.
    ways = {shape.mirrored: shape.subject for shape in shapes}
    if len(ways) > 1 and volume(cohort.surface(ways[True])) * volume(cohort.surface(ways[False])) < 0:
        raise NotCorrespondedError(
            f"the shapes of {cohort.structure} are not in correspondence, since only some of them were mirrored"
        )
    return cohort


def read_cohorts(paths: Paths, progress: Progress = SILENT) -> tuple[dict[str, Cohort], list[Path]]:
    """A cohort for each structure, and the files that they came from."""
    shapes = read_shapes(paths, progress=progress)
    try:
        return {name: cohort_of(group) for name, group in by_structure(shapes).items()}, sources_of(shapes)
    except NotCorrespondedError as error:
        raise NotCorrespondedError(f"{error}; `shapestudio correspond` makes the correspondence") from None


def load_cohorts(paths: Paths, progress: Progress = SILENT) -> dict[str, Cohort]:
    """A folder of structure folders, as a cohort for each structure."""
    return read_cohorts(paths, progress)[0]


def load_cohort(paths: Paths, structure: str | None = None, progress: Progress = SILENT) -> Cohort:
    """A folder or a list of corresponded meshes. Nothing is returned if any of them is unreadable."""
    return one_cohort(load_cohorts(paths, progress), structure)


def one_cohort(cohorts: Mapping[str, Cohort], structure: str | None) -> Cohort:
    if structure is None and len(cohorts) == 1:
        return next(iter(cohorts.values()))
    if structure is None or structure not in cohorts:
        opening = "there are several structures" if structure is None else f"there is no structure named {structure}"
        raise ShapeStudioError(f"{opening}; choose {listed(cohorts, 'or', most=20)} as the structure")
    return cohorts[structure]
