"""The report's methods text on tests and classification. What several analyses share is said once."""

from collections.abc import Iterator, Sequence

from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.formula import Factor, Term
from shapestudio.analysis.statistics.question import mentions
from shapestudio.analysis.statistics.results import Association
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
    "hemerik": "Hemerik J, Goeman JJ, Finos L. Robust testing in generalized linear models by sign flipping score "
    "contributions. Journal of the Royal Statistical Society B 2020; 82: 841–864.",
    "mackinnon": "MacKinnon JG, White H. Some heteroskedasticity-consistent covariance matrix estimators with improved "
    "finite sample properties. Journal of Econometrics 1985; 29: 305–325.",
    "westfall": "Westfall PH, Young SS. Resampling-Based Multiple Testing. Wiley, 1993.",
    "holm": "Holm S. A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics "
    "1979; 6: 65–70.",
    "laird": "Laird NM, Ware JH. Random-effects models for longitudinal data. Biometrics 1982; 38: 963–974.",
    "anderson": "Anderson MJ. Distance-based tests for homogeneity of multivariate dispersions. Biometrics 2006; 62: "
    "245–253.",
    "ledoit": "Ledoit O, Wolf M. A well-conditioned estimator for large-dimensional covariance matrices. Journal of "
    "Multivariate Analysis 2004; 88: 365–411.",
}
_CURVES = {"spline": "a natural cubic spline", "bs": "a cubic B-spline", "poly": "a polynomial"}
_ALL = 100


def statistics_methods(answers: Sequence[Answer]) -> list[Paragraph]:
    """A paragraph on the models, one on their tests, and one on the classifications."""
    results = [each.association for each in answers]
    classifications = [each.classification for each in answers if each.classification]
    parts = (_model_sentences(results), _test_sentences(results), _classification_sentences(classifications))
    return [paragraph(sentences) for sentences in map(list, parts) if sentences]


def _model_sentences(results: Sequence[Association]) -> Iterator[str]:
    for found in results:
        if found.is_of_coordinates:
            yield f"For the statistical tests, the shapes were {ALIGNED[found.alignment]}."
    structures: dict[tuple[str, str], list[str]] = {}
    for found in results:
        structures.setdefault((found.response, _model_clause(found)), []).append(found.structure)
    for (response, clause), names in structures.items():
        owners = listed(dict.fromkeys(name for name in names if name and not mentions(response, name)), most=_ALL)
        yield f"The {response}{owners and f' of {owners}'} {clause}."
    for found in results:
        if len(found.parts) > 1:
            pose = "keeping their relative pose" if found.question.relative_pose else "each aligned on its own first"
            yield f"The structures of {found.structure} were taken as one shape, {pose}."
        if len(found.terms) > 1 and found.question.sums == "sequential":
            yield "Each term was tested given those before it (type I sums of squares)."
        elif len(found.terms) > 1:
            yield "Each term was tested given all others that do not contain it (type II sums of squares)."


def _model_clause(found: Association) -> str:
    """Such as "at es was regressed on group, adjusted for age"."""
    question, terms = found.question, found.predictor.matrix.terms
    adjustments, tested = terms[: -len(found.terms)], terms[-len(found.terms) :]
    adjusted = [*map(_term_words, adjustments)] or question.adjustments
    slope = f" and a random slope in {found.growth.time}" if found.growth else ""
    people = {
        "independent": "",
        "within": "with an intercept for each person, so that only differences within people counted",
        "between": "after the observations of each person had been averaged",
        "mixed": f"in a linear mixed model {cite(_WORKS['laird'])} with a random intercept{slope} for each person, "
        "fitted by restricted maximum likelihood",
    }
    clauses = [
        f"{question.phases_text} was regressed on {listed(map(_term_words, tested), most=_ALL)}".strip(),
        f"adjusted for {listed(adjusted, most=_ALL)}" if adjusted else "",
        f"in the subjects with {listed(question.where, most=_ALL)}" if question.where else "",
        people[found.pairing],
    ]
    return ", ".join(filter(None, clauses))


def _term_words(term: Term) -> str:
    if len(term) > 1:
        return f"the interaction {' × '.join(factor.variable for factor in term)}"
    return _factor_words(term[0])


def _factor_words(factor: Factor) -> str:
    if factor.df:
        return f"{_CURVES[factor.transform]} of {factor.variable} with {counted(factor.df, 'degree')} of freedom"
    return f"the logarithm of {factor.variable}" if factor.transform == "log" else factor.variable


def _test_sentences(results: Sequence[Association]) -> Iterator[str]:
    if not results:
        return
    mapped, terms = [found for found in results if found.has_map], [term for found in results for term in found.terms]
    statistic = f"Goodall's F {cite(_WORKS['goodall'])}" if mapped else "F"
    yield f"Effects are summarised by {statistic} and partial ω²."
    for found in results:
        draws, seed = f"{found.question.permutations:,}", f"(seed {found.question.seed})"
        if found.test == "permutation":
            yield (
                f"P-values are from {draws} permutations of the residuals {cite(_WORKS['freedman'])} or as many sets "
                f"of random signs, whichever gave the larger {seed}."
            )
        else:
            yield (
                f"P-values are from a wild bootstrap that allows for unequal variances {cite(_WORKS['hemerik'])}, "
                f"with {draws} draws of a random sign for each person {seed}."
            )
    if mapped:
        yield (
            "Each surface point was tested with Pillai's trace, and the family-wise error rate over all points was "
            f"held at 5% by the maximum statistic {cite(_WORKS['westfall'])}."
        )
    if any(each.is_of_coordinates and each.alignment != "none" and each.test != "permutation" for each in results):
        yield "A point of a shape counted only if it remained significant after alignment on the unchanged points."
    if any(len(term.contrasts) > 1 for term in terms):
        yield f"The contrasts within a term were corrected by Holm's method {cite(_WORKS['holm'])}."
    if any(term.spread for term in terms):
        yield f"The spread of groups was compared by the subjects' distances from the fit {cite(_WORKS['anderson'])}."
    yield f"The 95% confidence intervals use heteroscedasticity-consistent (HC2) variances {cite(_WORKS['mackinnon'])}."
    if len(terms) > 1:
        yield f"No further correction was made for there being {len(terms)} tested terms."


def _classification_sentences(results: Sequence[Classification]) -> Iterator[str]:
    structures: dict[tuple[str, str, str], list[str]] = {}
    for found in results:
        question = found.question
        scores = counted(found.components, f"{method_named(found.method_name).label} component")
        adjusted = listed(question.adjustments, most=_ALL)
        ending = f" {question.phases_text}".rstrip() + (f", with {adjusted} regressed out," if adjusted else "")
        design = f"{ending} in stratified {found.fold_count}-fold cross-validation"
        structures.setdefault((question.variable, scores, design), []).append(found.structure)
    for (variable, scores, design), names in structures.items():
        yield f"Each subject's {variable} was predicted from {scores} of {listed(names, most=_ALL)}{design}."
    if results:
        yield (
            "The classifier was linear discriminant analysis with equal priors and a shrunk covariance "
            f"{cite(_WORKS['ledoit'])}. Every step from the alignment on was refitted in each fold."
        )
    if any(0 < found.people < len(found.subjects) for found in results):
        yield "The shapes of one person shared a fold."
