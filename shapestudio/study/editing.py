"""Edits of a study that reach into its correspondence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.subject import LeftOut
from shapestudio.correspondence.quality import fit_quality
from shapestudio.models.fit import fit
from shapestudio.study.anatomy.region_file import RegionFile
from shapestudio.study.anatomy.regions import outline_of, with_frame
from shapestudio.study.quality.checks import Finding
from shapestudio.study.quality.fixes import Fix, apply_fixes
from shapestudio.study.shapes import EXCLUDED, QualityIssue, Shape, by_subject
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of, current_correspondence
from shapestudio.study.steps.completion import complete_cut_off
from shapestudio.study.steps.correspondence import CorrespondenceResult

T = TypeVar("T")
Named = TypeVar("Named", Shape, LeftOut, Finding)


def shapes_to_register(study: Study, cohort_status: CohortStatus) -> tuple[Shape, ...]:
    """Structures that came in correspondence keep theirs, unless there are no others."""
    registered = {shape.structure for shape in study.corresponded.shapes} if study.corresponded else set()
    raw = tuple(shape for shape in study.included if shape.structure in (*cohort_status.obstacles, *registered))
    return raw or study.included


def included_correspondence(study: Study, cohort_status: CohortStatus) -> CorrespondenceResult | None:
    """The study's correspondence less the excluded subjects; None if there is none, or it is out of date."""
    made, included = current_correspondence(study), {shape.key for shape in study.included}
    names = [name for name in made.registered.cohorts if name in study.structures] if made else []
    if not (made and names) or any(name in cohort_status.obstacles for name in names):
        return None
    cohorts = {name: made.registered.cohorts[name] for name in names}
    kept = {name: each.select(s for s in each.subjects if (s, name) in included) for name, each in cohorts.items()}
    gone = (shape for shape in study.shapes if shape.structure in names and shape.key not in included)
    check = made.check.with_findings(Finding(*shape.key, QualityIssue("unusable", EXCLUDED)) for shape in gone)
    return replace(made, registered=replace(made.registered, cohorts=kept), check=check)


def with_correspondence(study: Study, given: Sequence[Shape], made: CorrespondenceResult) -> Study:
    """With the correspondence that was ``made`` of the shapes ``given``, and the corrections that it applied."""
    fixed = {old.surface: new for old, new in zip(given, made.shapes, strict=True) if new.surface is not old.surface}
    shapes = tuple(
        replace(new, decision=shape.decision) if (new := fixed.get(shape.surface)) and new.key == shape.key else shape
        for shape in study.shapes
    )
    return replace(study, shapes=shapes, corresponded=made)


def with_fixes(study: Study, fixes: Sequence[Fix]) -> Study:
    """Excluding all that a subject has unticks it. Landmarks follow a shape that is split into subjects."""
    groups = by_subject(study.shapes)
    whole = {
        fix: fix.subject
        for fix in fixes
        if fix.action == "exclude" and {shape.structure for shape in groups.get(fix.subject, ())} <= set(fix.structures)
    }
    shapes = apply_fixes(study.shapes, [fix for fix in fixes if fix not in whole])
    return study.including(whole.values(), False).with_shapes(shapes).with_landmarks_from(study)


def with_landmark(study: Study, shape: Shape, point: Array) -> Study:
    """The subject's next numbered landmark, from a point on its shape as that is shown."""
    own = study.landmarks.get(shape.subject, {})
    name = next(str(number) for number in range(1, len(own) + 2) if str(number) not in own)
    return replace(study, landmarks={**study.landmarks, shape.subject: {**own, name: shape.as_in_file(point)}})


def shown_landmarks(study: Study, shape: Shape) -> Array:
    return shape.placed(np.reshape(list(study.landmarks.get(shape.subject, {}).values()), (-1, 3)))


def with_region_file(study: Study, content: RegionFile) -> Study:
    """With the file's regions and frames in place of those of the same structures, carried over to their means."""
    own = content.among(study.structures)
    bare = replace(study, regions={}, frames={}, combinations={})
    status, regions, frames = cohort_status_of(bare), dict(study.regions), dict(study.frames)
    for name in {**own.regions, **own.frames}:
        if name in status.obstacles:
            raise ShapeStudioError(status.obstacles[name])
        if name in own.frames and (frame := with_frame(status.cohorts[name], own.frames[name]).frame):
            frames[name] = frame
        if name in own.regions:
            regions[name] = outline_of(status.cohorts[name], own.regions[name])
    return replace(study, regions=regions, frames=frames)


def with_completed(study: Study, cut_off: Sequence[Finding], progress: Progress = SILENT) -> Study:
    """Each cut-off shape replaced by its completion, from a model of the subjects that are whole.

    It then counts as estimated, and stays out of models and tests until the user lets it in.
    """
    made, cohort_status = study.corresponded, cohort_status_of(study)
    shapes = {shape.key: shape for shape in study.shapes}
    if made is None or any(finding.structure not in cohort_status.cohorts for finding in cut_off):
        raise ShapeStudioError("make the correspondence first: a completion needs a model of the whole subjects")
    cohorts, estimates = dict(made.registered.cohorts), {}
    for finding, part in progress.split(cut_off):
        cohort = cohort_status.cohorts[finding.structure]
        own = [shapes[name, finding.structure] for name in cohort.subjects]
        whole = cohort.select(shape.subject for shape in own if not (shape.estimated or shape.cut_off))
        model = fit(whole, "localised", progress=part.part(0.0, 0.3))
        estimates[finding.key] = complete_cut_off(model, shapes[finding.key], part.part(0.3, 1.0))
        every = cohorts[finding.structure]
        points = dict(zip(every.subjects, every.points, strict=True))
        points[finding.subject] = estimates[finding.key].surface.points
        cohorts[finding.structure] = replace(every, subjects=tuple(points), points=np.array(list(points.values())))

    def estimated(old: Sequence[Shape]) -> tuple[Shape, ...]:
        return tuple(estimates.get(shape.key, shape) for shape in old)

    quality = made.registered.quality | {
        key: fit_quality(each.surface, each.surface) for key, each in estimates.items()
    }
    check = replace(made.check, findings=tuple(each for each in made.check.findings if each.key not in estimates))
    check = check.with_findings(Finding(*key, issue) for key, shape in estimates.items() for issue in shape.issues)
    made = CorrespondenceResult(
        replace(made.registered, cohorts=cohorts, quality=quality), estimated(made.shapes), check
    )
    return replace(study, shapes=estimated(study.shapes), corresponded=made)


def renamed(study: Study, subjects: Mapping[str, str] = {}, structures: Mapping[str, str] = {}) -> Study:
    """With these new names for old, and the correspondence kept."""
    # What a removed structure left behind must not pass to the one that takes its name.
    displaced = set(structures.values()) - set(structures)

    def pair(subject: str, structure: str) -> tuple[str, str]:
        return subjects.get(subject, subject), structures.get(structure, structure)

    def items(values: Sequence[Named]) -> tuple[Named, ...]:
        values = [each for each in values if each.structure not in displaced]
        names = (pair(each.subject, each.structure) for each in values)
        return tuple(replace(each, subject=a, structure=b) for each, (a, b) in zip(values, names, strict=True))

    def keys(values: Mapping[str, T], new: Mapping[str, str]) -> dict[str, T]:
        taken = set(new.values()) - set(new)
        return {new.get(key, key): value for key, value in values.items() if key not in taken}

    def structure_names(old: Sequence[str]) -> tuple[str, ...]:
        return tuple(structures.get(name, name) for name in old)

    def with_fix(finding: Finding) -> Finding:
        if not (fix := finding.fix):
            return finding
        return replace(finding, fix=replace(fix, subject=finding.subject, structures=structure_names(fix.structures)))

    observed, *hidden = structure_names([study.pairing.observed, *study.pairing.hidden])
    corresponded = study.corresponded
    if corresponded:
        made = corresponded.registered
        made = replace(
            made,
            cohorts={
                name: replace(
                    cohort, structure=name, subjects=tuple(subjects.get(each, each) for each in cohort.subjects)
                )
                for name, cohort in keys(made.cohorts, structures).items()
            },
            templates=keys(made.templates, structures),
            quality={pair(*key): value for key, value in made.quality.items() if key[1] not in displaced},
            failures={pair(*key): value for key, value in made.failures.items() if key[1] not in displaced},
        )
        check = replace(corresponded.check, findings=tuple(map(with_fix, items(corresponded.check.findings))))
        corresponded = CorrespondenceResult(made, items(corresponded.shapes), check)
    return replace(
        study,
        shapes=items(study.shapes),
        left_out=items(study.left_out),
        excluded=frozenset(subjects.get(name, name) for name in study.excluded),
        landmarks=keys(study.landmarks, subjects),
        landmark_sources=replace(
            study.landmark_sources,
            of_subjects=keys(study.landmark_sources.of_subjects, subjects),
            of_means=keys(study.landmark_sources.of_means, structures),
            moved=keys(study.landmark_sources.moved, subjects),
        ),
        regions=keys(study.regions, structures),
        frames=keys(study.frames, structures),
        measurements=study.measurements.renamed(structures) if study.measurements else None,
        links=keys(study.links, structures),
        colours=keys(study.colours, structures),
        combinations={
            name: each for name, each in study.combinations.items() if set(structures).isdisjoint(each.structures)
        },
        corresponded=corresponded,
        pairing=replace(study.pairing, observed=observed, hidden=tuple(hidden)),
    )
