"""Edits of a study that reach into its correspondence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import ESTIMATED
from shapestudio.correspondence.quality import fit_quality
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.volumes.files import VOLUME_SUFFIXES
from shapestudio.models.fit import fit
from shapestudio.study.quality.checks import Finding
from shapestudio.study.quality.fixes import Fix, apply_fix
from shapestudio.study.shapes import Loaded, Shape
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of
from shapestudio.study.steps.completion import complete_cut_off
from shapestudio.study.steps.correspondence import CorrespondenceResult

T = TypeVar("T")
Named = TypeVar("Named", Shape, LeftOut, Finding)


def shapes_to_register(study: Study, cohort_status: CohortStatus) -> tuple[Shape, ...]:
    """Structures that came in correspondence keep theirs, unless there are no others."""
    registered = study.corresponded.correspondence.cohorts if study.corresponded else {}
    raw = tuple(shape for shape in study.included if shape.structure in (*cohort_status.obstacles, *registered))
    return raw or study.included


def included_correspondence(study: Study, cohort_status: CohortStatus) -> CorrespondenceResult | None:
    """The study's correspondence less the excluded subjects; None if there is none, or it is out of date."""
    made = study.corresponded
    names = [name for name in made.correspondence.cohorts if name in study.structures] if made else []
    if not (made and names) or any(name in cohort_status.obstacles for name in names):
        return None
    return replace(made, correspondence=replace(made.correspondence, cohorts=cohort_status.of(names).cohorts))


def with_fixes(study: Study, fixes: Sequence[Fix], progress: Progress = SILENT) -> Study:
    """Excluding all that a subject has only unticks it, so that it can be included again."""
    for fix in progress.track(list(dict.fromkeys(fixes))):
        own = {shape.structure for shape in study.shapes if shape.subject == fix.subject}
        if fix.action == "exclude" and own <= set(fix.structures):
            study = study.including([fix.subject], False)
        else:
            study = study.with_shapes(apply_fix(study.shapes, fix))
    return study


def label_maps_of(study: Study) -> list[Path]:
    return list(dict.fromkeys(shape.source for shape in study.shapes if known_suffix(shape.source, VOLUME_SUFFIXES)))


def with_relabelled(study: Study, loaded: Loaded) -> Study:
    """``loaded`` in place of everything that came from label maps."""
    maps = set(label_maps_of(study))
    kept = tuple(shape for shape in study.shapes if shape.source not in maps)
    return replace(study, shapes=kept, left_out=()).with_loaded(loaded)


def with_landmark(study: Study, shape: Shape, point: Array) -> Study:
    """The subject's next numbered landmark, from a point on its shape as that is shown."""
    own = study.landmarks.get(shape.subject, {})
    name = next(str(number) for number in range(1, len(own) + 2) if str(number) not in own)
    in_file = np.linalg.solve(shape.adjustment, np.append(point, 1.0))[:3]
    return replace(study, landmarks={**study.landmarks, shape.subject: {**own, name: in_file}})


def shown_landmarks(study: Study, shape: Shape) -> Array:
    marks = np.reshape(list(study.landmarks.get(shape.subject, {}).values()), (-1, 3))
    return marks @ shape.adjustment[:3, :3].T + shape.adjustment[:3, 3]


def with_completed(study: Study, cut_off: Sequence[Finding], progress: Progress = SILENT) -> Study:
    """Each cut-off shape replaced by its completion, from a model of the subjects that are whole.

    The subject's name then says that it is estimated, so that every table, chart and file does.
    """
    made, cohort_status = study.corresponded, cohort_status_of(study)
    shapes = {(shape.subject, shape.structure): shape for shape in study.shapes}
    if made is None or any(finding.structure not in cohort_status.cohorts for finding in cut_off):
        raise ShapeStudioError("make the correspondence first: a completion needs a model of the whole subjects")
    cohorts, estimates = dict(made.correspondence.cohorts), {}
    for finding, part in progress.split(cut_off):
        key, cohort = (finding.subject, finding.structure), cohort_status.cohorts[finding.structure]
        unsure = {
            name for name in cohort.subjects if name.endswith(ESTIMATED) or shapes[name, cohort.structure].cut_off
        }
        model = fit(cohort.without(*unsure), "localised", progress=part.part(0.0, 0.3))
        estimates[key], completion = complete_cut_off(model, shapes[key], part.part(0.3, 1.0))
        whole = cohorts[finding.structure]
        points = dict(zip(whole.subjects, whole.points, strict=True)) | {finding.subject: completion.surface.points}
        cohorts[finding.structure] = Cohort(
            tuple(points), np.array(list(points.values())), whole.faces, whole.structure
        )

    def estimated(old: Sequence[Shape]) -> tuple[Shape, ...]:
        return tuple(estimates.get((shape.subject, shape.structure), shape) for shape in old)

    quality = made.correspondence.quality | {
        key: fit_quality(each.surface, each.surface) for key, each in estimates.items()
    }
    check = replace(made.check, findings=tuple(each for each in made.check.findings if each not in cut_off))
    made = CorrespondenceResult(
        replace(made.correspondence, cohorts=cohorts, quality=quality), estimated(made.shapes), check
    )
    names = {subject: subject.removesuffix(ESTIMATED) + ESTIMATED for subject, _ in estimates}
    return renamed(replace(study, shapes=estimated(study.shapes), corresponded=made), subjects=names)


def renamed(study: Study, subjects: Mapping[str, str] = {}, structures: Mapping[str, str] = {}) -> Study:
    """With these new names for old, and the correspondence kept."""

    def pair(subject: str, structure: str) -> tuple[str, str]:
        return subjects.get(subject, subject), structures.get(structure, structure)

    def items(values: Sequence[Named]) -> tuple[Named, ...]:
        names = (pair(each.subject, each.structure) for each in values)
        return tuple(replace(each, subject=a, structure=b) for each, (a, b) in zip(values, names, strict=True))

    def keys(values: Mapping[str, T], new: Mapping[str, str]) -> dict[str, T]:
        return {new.get(key, key): value for key, value in values.items()}

    def structure_names(old: Sequence[str]) -> tuple[str, ...]:
        return tuple(structures.get(name, name) for name in old)

    def with_fix(finding: Finding) -> Finding:
        if not (fix := finding.fix):
            return finding
        return replace(finding, fix=replace(fix, subject=finding.subject, structures=structure_names(fix.structures)))

    observed, *hidden = structure_names([study.pairing.observed, *study.pairing.hidden])
    corresponded = study.corresponded
    if corresponded:
        made = corresponded.correspondence
        made = replace(
            made,
            cohorts={
                name: replace(
                    cohort, structure=name, subjects=tuple(subjects.get(each, each) for each in cohort.subjects)
                )
                for name, cohort in keys(made.cohorts, structures).items()
            },
            templates=keys(made.templates, structures),
            quality={pair(*key): value for key, value in made.quality.items()},
            failures={pair(*key): value for key, value in made.failures.items()},
        )
        check = replace(corresponded.check, findings=tuple(map(with_fix, items(corresponded.check.findings))))
        corresponded = CorrespondenceResult(made, items(corresponded.shapes), check)
    return replace(
        study,
        shapes=items(study.shapes),
        left_out=items(study.left_out),
        excluded=frozenset(subjects.get(name, name) for name in study.excluded),
        landmarks=keys(study.landmarks, subjects),
        colours=keys(study.colours, structures),
        combinations={
            name: each for name, each in study.combinations.items() if set(structures).isdisjoint(each.structures)
        },
        corresponded=corresponded,
        pairing=replace(study.pairing, observed=observed, hidden=tuple(hidden)),
    )
