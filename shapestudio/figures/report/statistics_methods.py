"""The report's methods text on tests and classification."""

from collections.abc import Iterator, Sequence

from shapestudio.analysis.statistics.association import Association
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.core.subject import repeated_people
from shapestudio.core.words import counted, listed
from shapestudio.figures.report.blocks import Paragraph, cite
from shapestudio.figures.report.methods import ALIGNED, paragraph
from shapestudio.models.registry import method_named
from shapestudio.study.steps.statistics import Answer

_WORKS = {
    "goodall": "Goodall C. Procrustes methods in the statistical analysis of shape. Journal of the Royal Statistical "
    "Society B 1991; 53: 285–339.",
    "freedman": "Freedman D, Lane D. A nonstochastic interpretation of reported significance levels. Journal of "
    "Business and Economic Statistics 1983; 1: 292–298.",
    "mackinnon": "MacKinnon JG, White H. Some heteroskedasticity-consistent covariance matrix estimators with improved "
    "finite sample properties. Journal of Econometrics 1985; 29: 305–325.",
    "westfall": "Westfall PH, Young SS. Resampling-Based Multiple Testing. Wiley, 1993.",
    "ledoit": "Ledoit O, Wolf M. A well-conditioned estimator for large-dimensional covariance matrices. Journal of "
    "Multivariate Analysis 2004; 88: 365–411.",
}
_FLIPS = (
    " To allow for unequal spread, the residuals were also given random signs as often (a wild bootstrap), and the "
    "larger of the two p-values is reported."
)
_PAIRED = {
    "independent": "",
    "within": " Each person had an intercept, and shapes were exchanged only within a person.",
    "between": " The shapes and covariates of each person were averaged first.",
}


def statistics_methods(answers: Sequence[Answer]) -> list[Paragraph]:
    """A paragraph on the tests, and one on the classifications."""
    tests = [*(_test_text(found.association) for found in answers), *_multiplicity(answers)]
    classifications = [_classification_text(found.classification) for found in answers if found.classification]
    return [paragraph(sentences) for sentences in (tests, classifications) if sentences]


def _test_text(found: Association) -> str:
    question = found.question
    adjustments = [*question.adjust, *["the logarithm of centroid size"] * question.size]
    adjusted = f", adjusted for {listed(adjustments, most=100)}" * bool(adjustments)
    pose = "keeping their relative pose" if question.relative_pose else "each aligned on its own first"
    together = f" The structures were taken as one shape, {pose}." * (len(found.parts) > 1)
    flips = _FLIPS * (found.pairing != "within")
    return (
        f"For the tests, the shapes were {ALIGNED[question.alignment]}, and their coordinates were regressed on "
        f"{question.variable}{adjusted}.{together}{_PAIRED[found.pairing]} The whole shape was tested with Goodall's F "
        f"{cite(_WORKS['goodall'])} and each point with Pillai's trace, by {question.permutations:,} permutations "
        f"of the residuals of the reduced model {cite(_WORKS['freedman'])} (seed {question.seed}).{flips} "
        f"The points' p-values were corrected for the family-wise error rate by the maximum statistic "
        f"{cite(_WORKS['westfall'])}, and judged at 5%. The variation explained is the partial ω². "
        f"Confidence intervals use HC2 standard errors {cite(_WORKS['mackinnon'])}."
    )


def _multiplicity(answers: Sequence[Answer]) -> Iterator[str]:
    if len(answers) > 1:
        yield f"No further correction was made for there being {len(answers)} such analyses."


def _classification_text(found: Classification) -> str:
    question = found.question
    adjusted = f", after {listed(question.adjustments, most=100)} had been regressed out" * bool(question.adjustments)
    paired = " The shapes of one person shared a fold." * bool(question.pair_by or repeated_people(found.subjects))
    return (
        f"The groups of {question.variable} were predicted from the scores on "
        f"{counted(found.components, f'{method_named(found.method_name).label} component')}{adjusted}, by linear "
        f"discriminant analysis with equal priors and a shrunk covariance {cite(_WORKS['ledoit'])}. In stratified "
        f"{found.fold_count}-fold cross-validation, every step from the alignment on was refitted in each fold.{paired}"
    )
