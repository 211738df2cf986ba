"""How many points a structure needs.

Templates are even, so that every point stands for the same area and none outweighs another in a model or a test. A
shape with fine parts therefore gets more points everywhere.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import always, spread
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import DEFAULT_POINTS, Surface
from shapestudio.correspondence.atlas import Atlas
from shapestudio.correspondence.survey import Subjects, by_typicality, samples_of
from shapestudio.geometry.closest import point_tree
from shapestudio.geometry.handles import has_thin_arch
from shapestudio.geometry.remesh import remesh
from shapestudio.geometry.vectors import dots

_DEFAULT_COUNTS = (DEFAULT_POINTS, 5122, 10242, 20482)  # each has twice the faces of the one before
_MIN_DRAFT_POINTS, _DRAFT_POINTS = 500, 1000
# Organs, teeth, vertebrae and hip bones have up to 0.01, sacra 0.03 and skulls 0.04. It halves as the points double.
_MAX_INTRICACY = 0.014
_NEIGHBOURS = 6
# Neighbours whose normals differ by less may lie on the steps of voxels, and by more on the two faces of a plate.
_SHARP_COSINES = np.cos(np.radians([143, 93]))
_SURVEYED = 9  # subjects, enough for a median


def first_meshes(
    atlas: Atlas, subjects: Subjects, points: int | None, progress: Progress
) -> tuple[Atlas, dict[str, int]]:
    """Mesh the templates for the drafts, and settle the number of points of the final ones.

    Parameters
    ----------
    atlas : Atlas
        With one subject's raw surface for each structure.
    subjects : mapping
        ``subjects[subject][structure]`` is a surface.
    points : int or None
        The number that was asked for. If None, it is 2,562, doubled until the cohort's sharp turns and the template's
        arches are resolved.
    progress : Progress

    Returns
    -------
    atlas : Atlas
        Each template has as few points as keep its parts, and none of the handles that are too thin for them.
    counts : dict of str to int
        By structure.
    """
    typical = [subjects[subject] for subject in by_typicality(subjects)]
    jobs = []
    for name, donor in atlas.surfaces.items():
        surveyed = [own[name] for own in typical if name in own][:_SURVEYED]
        jobs.append((name, donor, float(np.median([intricacy(surface) for surface in surveyed]))))
    meshed = spread(_first_mesh, points, jobs, progress, "Meshing the template", keep=always)
    drafts = dict(zip(atlas.surfaces, meshed, strict=True))
    counts = {name: points or max(len(draft.points), DEFAULT_POINTS) for name, draft in drafts.items()}
    return replace(atlas, surfaces=drafts), counts


def remeshed(atlas: Atlas, counts: Mapping[str, int], progress: Progress) -> Atlas:
    """The atlas with each structure evenly meshed, with ``counts[structure]`` points."""
    jobs = [(name, surface, counts[name]) for name, surface in atlas.surfaces.items()]
    meshed = spread(_even_mesh, None, jobs, progress, "Meshing the template", keep=always)
    return replace(atlas, surfaces=dict(zip(atlas.surfaces, meshed, strict=True)))


def intricacy(surface: Surface) -> float:
    """The share of a surface that turns by more than a right angle within about one edge of a default template."""
    samples = samples_of(surface)
    neighbours = point_tree(samples.points).query(samples.points, _NEIGHBOURS + 1)[1][:, 1:]
    cosines = dots(samples.normals[:, None], samples.normals[neighbours])
    return float(np.mean((cosines > _SHARP_COSINES[0]) & (cosines < _SHARP_COSINES[1])))


def _first_mesh(points: int | None, job: tuple[str, Surface, float], progress: Progress) -> Surface:
    name, donor, sharp_share = job
    doublings = min(int(np.ceil(np.log2(max(sharp_share / _MAX_INTRICACY, 1)))), len(_DEFAULT_COUNTS) - 1)
    counts = _DEFAULT_COUNTS[doublings:] if doublings else (_DRAFT_POINTS, *_DEFAULT_COUNTS)
    if points is not None:
        counts = tuple(sorted({min(count, max(points, _MIN_DRAFT_POINTS)) for count in counts}))
    with _naming(name):
        for count in counts:
            draft = remesh(donor, count, progress, keep_thin_handles=False)
            if not has_thin_arch(draft.points, draft.faces):
                break
    return draft


def _even_mesh(_: None, job: tuple[str, Surface, int], progress: Progress) -> Surface:
    name, mean, count = job
    with _naming(name):
        return remesh(mean, count, progress)


@contextmanager
def _naming(structure: str) -> Iterator[None]:
    try:
        yield
    except ShapeStudioError as error:
        raise ShapeStudioError(f"{structure}: {error}") from error
