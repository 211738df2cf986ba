"""Files to corresponded cohorts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.errors import FileError, NotCorrespondedError, ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import listed
from shapestudio.formats.shapeworks import is_shapeworks_project
from shapestudio.geometry.numbering import cohort_from
from shapestudio.geometry.topology import volume
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.loading.point_shapes import check_complete, in_order_of
from shapestudio.study.loading.shapeworks import load_shapeworks_project
from shapestudio.study.quality.screening import leaving_out, reason, screened
from shapestudio.study.shapes import Loaded, Shape, by_structure, identities_of, let_in, with_origins

Paths = str | Path | Iterable[str | Path]


def read_shapes(
    paths: Paths,
    structures: Mapping[str, str] | None = None,
    progress: Progress = SILENT,
    options: ReadOptions = BY_EVIDENCE,
) -> tuple[Shape, ...]:
    """Read meshes, label maps or point sets, whether or not they correspond.

    Parameters
    ----------
    paths : path, or iterable of paths
        Files and folders, or one ShapeWorks project.
    structures : mapping, optional
        Each structure's name and its labels, such as ``{"liver": "1", "heart": "2+3"}``. By default, every label.
    progress : Progress
    options : ReadOptions
        Settles an input that has two readings.

    Returns
    -------
    tuple of Shape
        In LPS millimetres. If any file is unreadable, the refusal names it and nothing is returned.
    """
    return _read(paths, structures, progress, options).shapes


def sources_of(shapes: Iterable[Shape]) -> list[Path]:
    """The files that the shapes came from, each once."""
    return list(dict.fromkeys(shape.source for shape in shapes))


def cohort_of(shapes: Sequence[Shape], left_out: Iterable[LeftOut] = ()) -> Cohort:
    """The shapes of one structure, which must already correspond, less the doubtful ones."""
    labels = next((shape.point_labels for shape in shapes if shape.point_labels), ())
    shapes = [in_order_of(shape, labels) for shape in shapes]
    check_complete(shapes)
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
    cohort = replace(
        with_origins(cohort, shapes),
        identities=tuple(identities_of(shapes).values()),
        left_out=tuple(each for each in left_out if each.structure == cohort.structure),
        point_labels=labels,
    )
    accepted = {shape.subject for shape in shapes if shape.decision == "included"}
    doubts = {shape.subject: reason(shape.doubts) for shape in shapes if shape.doubts and shape.subject not in accepted}
    if len(doubts) == len(shapes):
        raise ShapeStudioError(
            f"every shape of {cohort.structure} is doubtful: {shapes[0].subject}, {shapes[0].doubts[0]}"
        )
    return screened(leaving_out(cohort, doubts), accepted)


def read_cohorts(
    paths: Paths, progress: Progress = SILENT, options: ReadOptions = BY_EVIDENCE, include: Collection[str] = ()
) -> tuple[dict[str, Cohort], list[Path]]:
    """``load_cohorts``, and the files that the cohorts came from."""
    loaded = _read(paths, None, progress, options)
    try:
        cohorts = {
            name: cohort_of(group, loaded.left_out)
            for name, group in by_structure(let_in(loaded.shapes, include)).items()
        }
    except NotCorrespondedError as error:
        raise NotCorrespondedError(f"{error}; `shapestudio correspond` makes the correspondence") from None
    noted = {name: replace(cohort, notes=(*loaded.notes, *cohort.notes)) for name, cohort in cohorts.items()}
    return noted, sources_of(loaded.shapes)


def load_cohorts(
    paths: Paths, progress: Progress = SILENT, options: ReadOptions = BY_EVIDENCE, include: Collection[str] = ()
) -> dict[str, Cohort]:
    """Read corresponded shapes, as a cohort for each structure.

    A wrong unit or side is corrected where that is certain, and other doubtful shapes are left out. Each cohort's
    ``remarks`` say so.

    Parameters
    ----------
    paths : path, or iterable of paths
        A folder of structure folders, a folder of shapes, files, or a ShapeWorks project.
    progress : Progress
    options : ReadOptions
        Settles an input that has two readings.
    include : collection of str
        Subjects, people or structures to take as they are, in spite of any doubt; or ``all``.

    Returns
    -------
    dict of Cohort
        In LPS millimetres.
    """
    return read_cohorts(paths, progress, options, include)[0]


def load_cohort(
    paths: Paths,
    structure: str | None = None,
    progress: Progress = SILENT,
    options: ReadOptions = BY_EVIDENCE,
    include: Collection[str] = (),
) -> Cohort:
    """Read the corresponded shapes of one structure.

    Parameters
    ----------
    paths, progress, options, include
        As for ``load_cohorts``.
    structure : str, optional
        Which one, if the paths hold several.

    Returns
    -------
    Cohort
        With ``points`` (N, M, 3) in LPS millimetres.
    """
    return one_cohort(load_cohorts(paths, progress, options, include), structure)


def one_cohort(cohorts: Mapping[str, Cohort], structure: str | None) -> Cohort:
    """The cohort of the named structure, or the only one. The refusal lists the choices."""
    if structure is None and len(cohorts) == 1:
        return next(iter(cohorts.values()))
    if structure is None or structure not in cohorts:
        opening = "there are several structures" if structure is None else f"there is no structure named {structure}"
        raise ShapeStudioError(f"{opening}; choose {listed(cohorts, 'or', most=20)} as the structure")
    return cohorts[structure]


def _read(paths: Paths, structures: Mapping[str, str] | None, progress: Progress, options: ReadOptions) -> Loaded:
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    if len(given) == 1 and is_shapeworks_project(given[0]):
        loaded, _ = load_shapeworks_project(given[0], progress, options)
    else:
        loaded = load_shapes(given, structures, progress, options)
    loaded.require_shapes()
    return loaded
