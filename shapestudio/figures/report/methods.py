"""The report's methods text: what was done, with which settings and versions, and whom to cite."""

import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from shapestudio.analysis.evaluation.model_quality import SPECIFICITY_SAMPLES, ModelQuality
from shapestudio.analysis.statistics.association import Association
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.core.subject import head_count, repeated_people
from shapestudio.core.words import counted, listed
from shapestudio.figures.report.blocks import Chapter, Paragraph, Section
from shapestudio.models.registry import method_named
from shapestudio.study.steps.report import StructureResults
from shapestudio.study.steps.statistics import Answer

_WORKS = {
    "gower": "Gower JC. Generalized Procrustes analysis. Psychometrika 1975; 40: 33–51.",
    "cootes": "Cootes TF, Taylor CJ, Cooper DH, Graham J. Active shape models: their training and application. "
    "Computer Vision and Image Understanding 1995; 61: 38–59.",
    "chen": "Chen JH, Shapiro LG. PCA vs. tensor-based dimension reduction methods: an empirical comparison on active "
    "shape models of organs. IEEE Engineering in Medicine and Biology Conference, 2009.",
    "holm": "Holm S. A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics "
    "1979; 6: 65–70.",
    "styner": "Styner MA, Rajamani KT, Nolte LP, et al. Evaluation of 3D correspondence methods for model building. "
    "Information Processing in Medical Imaging, 2003.",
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
_ALIGNED = {
    "rigid": "aligned by rigid generalised Procrustes analysis, which keeps their size",
    "similarity": "aligned and scaled to one size by generalised Procrustes analysis",
    "none": "left in their own frames, with no alignment",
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


class _Citations:
    """Numbers each work when it is first cited."""

    def __init__(self) -> None:
        self.works: list[str] = []

    def __call__(self, key: str) -> str:
        if _WORKS[key] not in self.works:
            self.works.append(_WORKS[key])
        return f"[{self.works.index(_WORKS[key]) + 1}]"


def methods_chapter(structures: Sequence[StructureResults], answers: Sequence[Answer], registered: bool) -> Chapter:
    """Structures that were treated alike share their sentences."""
    cite = _Citations()
    libraries = listed(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "Matplotlib"))
    paragraphs = [
        [
            f"Shapes were analysed with ShapeStudio {version('shapestudio')} "
            f"(Python {platform.python_version()}, {libraries}).",
            *_model_sentences(structures, registered, cite),
        ],
        [_comparison_text(found.quality, cite) for found in structures if found.quality],
        [*(_test_text(found.association, cite) for found in answers), *_multiplicity(answers)],
        [_classification_text(found.classification, cite) for found in answers if found.classification],
    ]
    blocks = [Paragraph(" ".join(dict.fromkeys(sentences))) for sentences in paragraphs if sentences]
    references = [Paragraph(f"[{number}] {work}", "reference") for number, work in enumerate(cite.works, 1)]
    return Chapter("Methods", [Section("", blocks), Section("References", references)])


def _model_sentences(structures: Sequence[StructureResults], registered: bool, cite: _Citations) -> Iterator[str]:
    sizes = (
        f"{found.cohort.structure} ({head_count(found.cohort.identities)}, {found.cohort.points.shape[1]:,} points)"
        for found in structures
    )
    origin = "made by deforming one template onto every subject" if registered else "taken as given in the files"
    yield f"The study covered {listed(sizes, most=100)}. The correspondence of the points was {origin}."
    for model in (found.model for found in structures):
        source = f" {cite('gower')}" if model.alignment != "none" else ""
        yield f"For the models, the shapes were {_ALIGNED[model.alignment]}{source}."
    by_settings: dict[str, list[str]] = {}
    for model in (found.model for found in structures):
        label = model.method.label if model.centred else f"uncentred {model.method.label}"
        settings = f"{label} with {counted(model.components, 'component')}"
        by_settings.setdefault(settings, []).append(model.structure)
    for settings, names in by_settings.items():
        yield f"A point distribution model {cite('cootes')} of {listed(names, most=100)} was fitted by {settings}."


def _comparison_text(quality: ModelQuality, cite: _Citations) -> str:
    errors = quality.evaluation.errors.values()
    methods, source = listed((each.method.label for each in errors), most=20), cite("chen")
    tests = ""
    if len(errors) > 1:
        tests = f" Their errors were compared by paired t-tests with Holm's correction {cite('holm')}."
    scheme = quality.evaluation.scheme
    opening = f"{scheme} reconstruction" if scheme.startswith("Leave") else f"Reconstruction in {scheme}"
    together = ""
    if quality.evaluation.people:
        together = " The shapes of one person shared a fold, and their errors were averaged."
    return (
        f"{opening} {source} was run for {methods} "
        f"with up to {counted(max(each.counts[-1] for each in errors), 'component')}. Each fold had its own alignment, "
        f"mean and basis; the correspondence was that of the whole cohort.{together}{tests} "
        f"Compactness, generalisation and specificity {cite('styner')} were measured, "
        f"the last from {SPECIFICITY_SAMPLES} random shapes."
    )


def _test_text(found: Association, cite: _Citations) -> str:
    question = found.question
    adjustments = [*question.adjust, *["the logarithm of centroid size"] * question.size]
    adjusted = f", adjusted for {listed(adjustments, most=100)}" * bool(adjustments)
    pose = "keeping their relative pose" if question.relative_pose else "each aligned on its own first"
    together = f" The structures were taken as one shape, {pose}." * (len(found.parts) > 1)
    flips = _FLIPS * (found.pairing != "within")
    return (
        f"For the tests, the shapes were {_ALIGNED[question.alignment]}, and their coordinates were regressed on "
        f"{question.variable}{adjusted}.{together}{_PAIRED[found.pairing]} The whole shape was tested with Goodall's F "
        f"{cite('goodall')} and each point with Pillai's trace, by {question.permutations:,} permutations of the "
        f"residuals of the reduced model {cite('freedman')} (seed {question.seed}).{flips} The points' p-values "
        f"were corrected for the family-wise error rate by the maximum statistic {cite('westfall')}, and judged at 5%. "
        f"The variation explained is the partial ω². Confidence intervals use HC2 standard errors {cite('mackinnon')}."
    )


def _multiplicity(answers: Sequence[Answer]) -> Iterator[str]:
    if len(answers) > 1:
        yield f"No further correction was made for there being {len(answers)} such analyses."


def _classification_text(found: Classification, cite: _Citations) -> str:
    question = found.question
    adjusted = f", after {listed(question.adjustments, most=100)} had been regressed out" * bool(question.adjustments)
    paired = " The shapes of one person shared a fold." * bool(question.pair_by or repeated_people(found.subjects))
    return (
        f"The groups of {question.variable} were predicted from the scores on "
        f"{counted(found.components, f'{method_named(found.method_name).label} component')}{adjusted}, by linear "
        f"discriminant analysis with equal priors and a shrunk covariance {cite('ledoit')}. In stratified "
        f"{found.fold_count}-fold cross-validation, every step from the alignment on was refitted in each fold.{paired}"
    )
