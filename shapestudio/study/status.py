"""Which of a study's structures can be modelled as it stands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from shapestudio.analysis.morphometrics.links import with_links
from shapestudio.core.arrays import fingerprint
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import listed
from shapestudio.models.combined import combine
from shapestudio.study.anatomy.regions import restrict, with_frame
from shapestudio.study.loading.cohorts import cohort_of
from shapestudio.study.quality.screening import leaving_out
from shapestudio.study.shapes import EXCLUDED, Shape, by_structure
from shapestudio.study.state import Study

if TYPE_CHECKING:
    from shapestudio.study.steps.correspondence import CorrespondenceResult

__all__ = [
    "CohortStatus",
    "cohort_fingerprint",
    "cohort_status_inputs",
    "cohort_status_of",
    "cohorts_of",
    "current_correspondence",
    "fingerprint",
    "unregistered",
]


@dataclass(frozen=True, eq=False)
class CohortStatus:
    """Each structure has a cohort of its included subjects and a fingerprint of that cohort, or else an obstacle."""

    cohorts: dict[str, Cohort] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    obstacles: dict[str, str] = field(default_factory=dict)

    def of(self, structures: Iterable[str]) -> "CohortStatus":
        names = [name for name in structures if name in self.cohorts]
        return CohortStatus(
            {name: self.cohorts[name] for name in names}, {name: self.fingerprints[name] for name in names}
        )


def cohort_status_inputs(study: Study) -> object:
    """Equal for two studies with the same status."""
    return (
        study.shapes,
        study.excluded,
        study.left_out,
        study.corresponded,
        study.combinations,
        study.regions,
        study.frames,
        study.links,
        study.settings.alignment,
    )


def cohort_status_of(study: Study) -> CohortStatus:
    cohort_status = CohortStatus()
    included, made = by_structure(study.included), current_correspondence(study)
    for structure in (*study.structures, *study.combinations):
        try:
            if structure in study.combinations:
                cohort = _combined(study, structure, cohort_status)
            elif structure in included:
                cohort = _cohort(study, made, included[structure])
                if structure in study.links:
                    cohort = with_links(cohort, study.links[structure], known_only=True)
                cohort = with_frame(cohort, study.frames[structure]) if structure in study.frames else cohort
                cohort = restrict(cohort, study.regions[structure]) if structure in study.regions else cohort
            else:
                raise ShapeStudioError(f"every subject with a {structure} is excluded")
            cohort_status.cohorts[structure] = cohort
            cohort_status.fingerprints[structure] = cohort_fingerprint(cohort)
        except ShapeStudioError as error:
            cohort_status.obstacles[structure] = str(error)
    return cohort_status


def cohorts_of(study: Study) -> dict[str, Cohort]:
    """The cohorts of a project, as the window models them.

    Parameters
    ----------
    study : Study
        From ``load_project``.

    Returns
    -------
    dict of Cohort
        For each structure that is in correspondence, without the excluded and the doubtful subjects.
    """
    return cohort_status_of(study).cohorts


def unregistered(study: Study, shapes: Sequence[Shape]) -> list[Shape]:
    """Those that are new, or have changed, since the study's correspondence was made."""
    before = (
        {(each.subject, each.structure): each.surface for each in study.corresponded.shapes}
        if study.corresponded
        else {}
    )

    def is_registered(shape: Shape) -> bool:
        old = before.get((shape.subject, shape.structure))
        return old is not None and np.array_equal(old.points, shape.surface.points, equal_nan=True)

    return [shape for shape in shapes if not is_registered(shape)]


def current_correspondence(study: Study) -> "CorrespondenceResult | None":
    """The study's correspondence, with the doubtful shapes that the user has let in since it was made."""
    made, decisions = study.corresponded, {shape.key: shape.decision for shape in study.shapes}
    if made is None:
        return None
    return replace(made, shapes=tuple(replace(shape, decision=decisions.get(shape.key, "")) for shape in made.shapes))


def _cohort(study: Study, made: "CorrespondenceResult | None", shapes: Sequence[Shape]) -> Cohort:
    structure, present = shapes[0].structure, {shape.subject for shape in shapes}
    changed = unregistered(study, shapes)
    if made is None or len(changed) == len(shapes):
        try:
            cohort = cohort_of(shapes, study.left_out)
        except NotCorrespondedError as error:
            raise NotCorrespondedError(f"{error}. The Correspond step makes the correspondence") from None
    elif changed:
        raise NotCorrespondedError(
            f"the correspondence of {structure} is out of date: {listed(shape.subject for shape in changed)} "
            "came or changed since. The Correspond step makes it again"
        )
    elif structure in made.correspondence.cohorts and present & set(made.correspondence.cohorts[structure].subjects):
        cohort = made.correspondence.cohorts[structure]
    else:
        reasons = (item.reason for item in made.left_out if item.structure == structure)
        raise ShapeStudioError(f"no included subject's {structure} can be used: {next(reasons, 'none was registered')}")
    own = (shape.subject for shape in study.shapes if shape.structure == structure)
    return leaving_out(cohort, {name: EXCLUDED for name in (*cohort.subjects, *own) if name not in present})


def _combined(study: Study, name: str, cohort_status: CohortStatus) -> Cohort:
    combination = study.combinations[name]
    if lacking := [structure for structure in combination.structures if structure not in cohort_status.cohorts]:
        raise ShapeStudioError(f"there is no cohort of {listed(lacking)} to combine")
    cohorts = [cohort_status.cohorts[structure] for structure in combination.structures]
    return replace(combine(cohorts, combination.relative_pose, study.settings.alignment), structure=name)


def cohort_fingerprint(cohort: Cohort) -> str:
    """Stands for a cohort among a result's inputs."""
    frame = () if cohort.frame is None else (cohort.frame.points, np.array(cohort.frame.source))
    return fingerprint(cohort.points, cohort.faces, np.array(cohort.subjects), *frame)
