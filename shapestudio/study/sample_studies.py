"""The synthetic studies of the start screen. Each imports what it needs, so that the start does not wait for it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.core.shapes import Cohort
from shapestudio.study.shapes import Shape
from shapestudio.study.state import Study

if TYPE_CHECKING:
    from shapestudio.samples.raw import RawSample

# The source of a shape that came from no file.
SYNTHETIC = Path("synthetic")


def study_of(cohorts: Mapping[str, Cohort]) -> Study:
    """A study of these cohorts, by structure, as if they had been loaded from files."""
    return Study().with_shapes(
        Shape(subject, name, cohort.surface(subject), SYNTHETIC, oriented=cohort.oriented)
        for name, cohort in cohorts.items()
        for subject in cohort.subjects
    )


def organs() -> Study:
    """Livers, kidneys and spleens, with a table of group, age and sex."""
    from shapestudio.samples.covariates import synthetic_study

    cohorts, covariates = synthetic_study()
    cohorts = {name: replace(cohort, oriented=True) for name, cohort in cohorts.items()}
    return replace(study_of(cohorts), covariates=covariates)


def proximal_femurs() -> Study:
    """Raw femurs with a table of sex and age, and a patient to score."""
    from shapestudio.samples.femurs import synthetic_femur_patient, synthetic_femurs

    patient = Shape("synthetic_patient", "femur", synthetic_femur_patient(), SYNTHETIC, oriented=True)
    return replace(_raw_study(synthetic_femurs()), test_shapes=(patient,))


def hearts_by_diagnosis() -> Study:
    """Raw left ventricles at end-diastole and end-systole, with a table of diagnosis and age."""
    from shapestudio.samples.diagnoses import synthetic_diagnoses

    return _raw_study(synthetic_diagnoses())


def _raw_study(sample: "RawSample") -> Study:
    return Study(covariates=sample.covariates).with_shapes(
        Shape(subject, name, surface, SYNTHETIC, oriented=True)
        for name, own in sample.surfaces.items()
        for subject, surface in own.items()
    )


def teacups() -> Study:
    """Cups coupled to their silhouettes, and a new silhouette to predict from."""
    from shapestudio.fitting.surface.silhouette import silhouette_surface
    from shapestudio.samples.teacups import synthetic_teacup_silhouette, synthetic_teacups
    from shapestudio.study.observations import Observation

    case = synthetic_teacup_silhouette()
    observation = Observation("Synthetic silhouette", silhouette_surface(case.image), case.truth)
    return replace(study_of(synthetic_teacups()), observation=observation)


def heart_phantom() -> Study:
    """Three coupled structures of the heart, and a noisy scan with its points placed."""
    from shapestudio.samples.hearts import synthetic_heart_scan, synthetic_hearts
    from shapestudio.study.observations import Scan

    case = synthetic_heart_scan()
    scan = Scan("Synthetic scan", case.image, tuple(case.seed.tolist()), tuple(case.toward.tolist()), truth=case.truth)
    return replace(study_of(synthetic_hearts()), scan=scan)


def beats() -> Study:
    """Ventricles through the phases of a beat."""
    from shapestudio.samples.phases import synthetic_beats

    cohort = synthetic_beats()
    return Study(phases={cohort.structure: cohort})
