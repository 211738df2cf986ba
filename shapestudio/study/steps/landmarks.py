"""Landmarks for everyone: from a study, a correspondence or cohorts, and the edits of a study's landmarks."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.anatomy.anchors import anchor, onto_surface
from shapestudio.study.anatomy.reading import read_sources
from shapestudio.study.anatomy.renumbering import numbered_like
from shapestudio.study.anatomy.sources import LandmarkSources, MarkedShape
from shapestudio.study.anatomy.transfer import Recipients, transferred
from shapestudio.study.anatomy.transferred import TransferredLandmarks
from shapestudio.study.shapes import Shape, by_structure, with_origins
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of
from shapestudio.study.steps.correspondence import CorrespondenceResult

Subjects = CorrespondenceResult | Study | Cohort | Mapping[str, Cohort]


def transfer_landmarks(
    subjects: Subjects,
    landmarks: str | Path | Iterable[str | Path] | LandmarkSources | None = None,
    options: ReadOptions = BY_EVIDENCE,
    progress: Progress = SILENT,
) -> TransferredLandmarks:
    """Give every subject the landmarks that one or more subjects, or the mean shape, have.

    Parameters
    ----------
    subjects : CorrespondenceResult, Study, Cohort, or mapping of str to Cohort
        The first two hold the original surfaces, and so give the more accurate result.
    landmarks : path, iterable of paths, or LandmarkSources
        Files or folders. A set is named after its subject, or ``mean``. By default, those of a study.
    options : ReadOptions
    progress : Progress

    Returns
    -------
    TransferredLandmarks
        With ``points`` (N, K, 3) on each subject's surface, in the frame, side and size of its original file.
    """
    recipients = recipients_of(subjects)
    if not recipients.cohorts:
        raise ShapeStudioError("landmarks need shapes in correspondence")
    if landmarks is None:
        landmarks = subjects.landmark_sources if isinstance(subjects, Study) else LandmarkSources()
    elif not isinstance(landmarks, LandmarkSources):
        landmarks = read_sources(landmarks, recipients.cohorts, recipients.originals, options)
    return transferred(landmarks, recipients, progress)


def recipients_of(subjects: Subjects, status: CohortStatus | None = None) -> Recipients:
    """The whole cohorts, with the originals if there are any. ``status`` is a study's, if it is at hand."""
    if isinstance(subjects, Cohort):
        return Recipients({subjects.structure: subjects})
    if isinstance(subjects, Mapping):
        return Recipients(subjects)
    if isinstance(subjects, Study):
        cohorts, made = (status or cohort_status_of(subjects)).of(subjects.structures).cohorts, subjects.corresponded
    else:
        cohorts, made = subjects.correspondence.cohorts, subjects
    fits, groups = made.registered.cohorts if made else {}, by_structure(subjects.shapes)
    wholes = {name: cohort.unrestricted for name, cohort in cohorts.items()}
    return Recipients(
        {name: with_origins(each, groups[name]) if name in fits else each for name, each in wholes.items()},
        subjects.shapes,
        fits,
    )


def marks_on(mean: Surface, cohort: Cohort, sources: LandmarkSources) -> MarkedShape:
    """The landmarks that were placed on any earlier mean of a cohort's whole shape, on today's ``mean``."""
    marked = sources.of_means.get(cohort.structure)
    if marked is None or marked.surface is mean:
        return marked or MarkedShape(mean, {})
    anchors = anchor(marked.landmarks, numbered_like(marked.surface, cohort.unrestricted))
    return MarkedShape(mean, dict(zip(anchors.names, anchors.at(mean.points), strict=True)))


def new_landmark_name(sources: LandmarkSources) -> str:
    """L1, L2 and so on."""
    names = set(sources.names)
    return next(name for number in count(len(names) + 1) if (name := f"L{number}") not in names)


def with_landmark_on_mean(study: Study, cohort: Cohort, mean: Surface, name: str, point: Array) -> Study:
    """With a landmark placed or moved at ``point`` (3,) on a ``mean`` of the cohort's whole shape, in any pose."""
    sources = study.landmark_sources
    marked = marks_on(mean, cohort, sources)
    return replace(study, landmark_sources=sources.with_on_mean(cohort.structure, marked, name, point))


def with_landmark_on_subject(study: Study, shape: Shape, name: str, point: Array) -> Study:
    """With one subject's landmark at the place of its surface that is nearest to ``point`` (3,).

    A new landmark makes the subject its source. One that was transferred is corrected for this subject alone.
    """
    sources, point = study.landmark_sources, shape.as_in_file(onto_surface(point[None], shape.surface)[0])
    if name in sources.names:
        return replace(study, landmark_sources=sources.with_moved(shape.subject, name, point))
    own = {**sources.of_subjects.get(shape.subject, {}), name: point}
    return replace(study, landmark_sources=replace(sources, of_subjects={**sources.of_subjects, shape.subject: own}))
