"""The report's section on one statistical question, and its part of the methods text."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from shapestudio.analysis.evaluation.significance import p_text
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.formula import term_name
from shapestudio.analysis.statistics.question import CENTROID_SIZE
from shapestudio.analysis.statistics.results import Association, TermTest
from shapestudio.analysis.statistics.sentences import (
    classification_finding,
    growth_finding,
    interval_text,
    response_name,
    sample_notes,
    spread_finding,
    term_finding,
)
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted, listed
from shapestudio.figures.charts.statistics import confusion_chart, roc_chart, spread_chart, trend_chart
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.report.blocks import Block, Paragraph, Section, Table, picture
from shapestudio.figures.scenes.statistics import MapKind, ends_scene, map_scene
from shapestudio.models.registry import method_named
from shapestudio.study.steps.statistics import Answer

# Takes a key of ``WORKS``, or "gower" or "holm", and gives the number that stands for that work in the text.
Cite = Callable[[str], str]

WORKS = {
    "goodall": "Goodall C. Procrustes methods in the statistical analysis of shape. Journal of the Royal Statistical "
    "Society B 1991; 53: 285–339.",
    "freedman": "Freedman D, Lane D. A nonstochastic interpretation of reported significance levels. Journal of "
    "Business and Economic Statistics 1983; 1: 292–298.",
    "hemerik": "Hemerik J, Goeman JJ, Finos L. Robust testing in generalized linear models by sign flipping score "
    "contributions. Journal of the Royal Statistical Society B 2020; 82: 841–864.",
    "mackinnon": "MacKinnon JG, White H. Some heteroskedasticity-consistent covariance matrix estimators with improved "
    "finite sample properties. Journal of Econometrics 1985; 29: 305–325.",
    "westfall": "Westfall PH, Young SS. Resampling-Based Multiple Testing. Wiley, 1993.",
    "laird": "Laird NM, Ware JH. Random-effects models for longitudinal data. Biometrics 1982; 38: 963–974.",
    "anderson": "Anderson MJ. Distance-based tests for homogeneity of multivariate dispersions. Biometrics 2006; 62: "
    "245–253.",
    "ledoit": "Ledoit O, Wolf M. A well-conditioned estimator for large-dimensional covariance matrices. Journal of "
    "Multivariate Analysis 2004; 88: 365–411.",
}
_ALIGNED = {
    "rigid": "aligned by rigid generalised Procrustes analysis, which keeps their size",
    "similarity": "aligned and scaled to one size by generalised Procrustes analysis",
    "none": "left in their own frames",
}
_ALL_ROUND = ("Anterior", "Posterior", "Right", "Left", "Superior", "Inferior")
_MAX_MAPS_IN_A_FIGURE = 4


def answer_section(answer: Answer, progress: Progress) -> Section:
    """The table of terms; each term's sentence, effects and pictures; and the classification."""
    found = answer.association
    blocks: list[Block] = [Paragraph(" ".join(sample_notes(found)))]
    if len(found.terms) > 1:
        blocks.append(_term_table(found))
    for index, part in progress.split(range(len(found.terms))):
        blocks += _term_blocks(found, index, part)
    if found.growth:
        blocks.append(Paragraph(growth_finding(found), "finding"))
    if answer.classification:
        blocks += _classification_blocks(answer.classification)
    elif answer.note:
        blocks.append(Paragraph(answer.note, "note"))
    return Section(f"{found.structure if found.is_shape else response_name(found)} {found.question}", blocks)


def methods_text(found: Association, cite: Cite) -> str:
    """How one question was tested."""
    question, terms = found.question, found.predictor.matrix.terms
    model = listed(
        map(term_name, terms) if found.test != "permutation" else [question.variable, *question.adjustments], most=100
    )
    sentences = [f"The {found.response} was regressed on {model}."]
    if found.is_shape:
        sentences = [
            f"For the tests, the shapes were {_ALIGNED[found.alignment]}.",
            f"Their coordinates were regressed on {model}.",
        ]
    if len(found.parts) > 1:
        pose = "keeping their relative pose" if question.relative_pose else "each aligned on its own first"
        sentences.append(f"The structures were taken as one shape, {pose}.")
    if len(found.terms) > 1:
        given = "those before it" if question.sums == "sequential" else "all others that do not contain it"
        sentences.append(f"Each term was tested given {given}.")
    sentences += _pairing_sentences(found, cite)
    draws = f"{question.permutations:,}"
    statistic = (
        f"Effects are summarised by Goodall's F {cite('goodall')}" if found.has_map else "Effects are summarised by F"
    )
    if found.test == "permutation":
        how = f"{draws} permutations {cite('freedman')} and as many random signs of the residuals, whichever was larger"
    else:
        how = (
            f"a wild bootstrap of the variance-weighted statistic, with {draws} sets of random signs, one for each "
            f"person {cite('hemerik')}, which allows for unequal spread"
        )
    sentences.append(f"{statistic} and partial ω². P-values are from {how} (seed {question.seed}).")
    if found.has_map:
        sentences.append(
            "Each point was tested with Pillai's trace, corrected for the family-wise error rate by the maximum "
            f"statistic {cite('westfall')}, and judged at 5%."
        )
    if found.is_shape and found.alignment != "none" and found.test != "permutation":
        sentences.append("A point counted only if it also differed after alignment on the unchanged points.")
    if any(len(term.contrasts) > 1 for term in found.terms):
        sentences.append(f"A term's contrasts had Holm's correction {cite('holm')}, and each had its own map.")
    if any(term.spread for term in found.terms):
        sentences.append(f"Spread was compared by the subjects' distances from the fit {cite('anderson')}.")
    return " ".join([*sentences, f"Confidence intervals use HC2 standard errors {cite('mackinnon')}."])


def classification_text(found: Classification, cite: Cite) -> str:
    """How the groups were classified."""
    question = found.question
    adjusted = (
        f", after {listed(question.adjustments, most=100)} had been regressed out" if question.adjustments else ""
    )
    paired = " The shapes of one person shared a fold." if 0 < found.people < len(found.subjects) else ""
    return (
        f"The groups of {question.variable} were predicted from the scores on "
        f"{counted(found.components, f'{method_named(found.method_name).label} component')}{adjusted}, by linear "
        f"discriminant analysis with equal priors and a shrunk covariance {cite('ledoit')}. In stratified "
        f"{found.fold_count}-fold cross-validation, every step from the alignment on was refitted in each fold.{paired}"
    )


def _pairing_sentences(found: Association, cite: Cite) -> Iterator[str]:
    if found.pairing == "within":
        yield "Each person had an intercept, so only differences within people counted."
    elif found.pairing == "between":
        yield "The values of each person were averaged first."
    elif found.pairing == "mixed":
        slope = f" and a random slope in {found.growth.time}" if found.growth else ""
        yield f"Each person had a random intercept{slope}, fitted by restricted maximum likelihood {cite('laird')}."


def _p_cell(p_value: float) -> str:
    return "" if np.isnan(p_value) else p_text(p_value).removeprefix("p ").removeprefix("= ")


def _term_table(found: Association) -> Table:
    is_sequential = found.question.sums == "sequential"
    header = ["Term", "df", "Sum of squares", "R²", "F", "p", "p given the rest"]
    rows = [
        [
            term.name,
            f"{term.df}, {term.error_df}",
            f"{term.sum_of_squares:.5g}",
            f"{term.r_squared:.3f}",
            f"{term.f_statistic:.2f}",
            _p_cell(term.p_value),
            _p_cell(term.p_marginal),
        ]
        for term in found.terms
    ]
    shown = slice(None if is_sequential else -1)
    caption = f"The terms, each given {'those above it' if is_sequential else 'the others that do not contain it'}."
    return Table(caption, header[shown], [row[shown] for row in rows])


def _term_blocks(found: Association, index: int, progress: Progress) -> Iterator[Block]:
    term = found.terms[index]
    yield Paragraph(term_finding(found, term), "finding")
    if term.contrasts:
        yield _effect_table(found, term)
    if found.has_map:
        view, adjusted = widest_view(found.mean), ", adjusted" if term.given or len(found.terms) > 1 else ""
        ends = scene_chart(ends_scene(found, index), [view], progress.quiet())
        yield picture(f"The {found.response} by {listed(term.variables)}{adjusted}; {view.lower()} view.", ends)
        yield from _maps(found, index, progress)
    if term.scores is not None:
        what = "Each subject's position along the effect" if found.has_map else f"Each subject's {found.response}"
        against = "size" if term.variables[0] == CENTROID_SIZE else term.variables[0]
        yield picture(f"{what} against {against}, with the model's fit.", trend_chart(found, term.name))
    if term.spread:
        yield Paragraph(spread_finding(found, term))
        yield picture("Each subject's distance from the fit, and each group's spread.", spread_chart(found, term.name))


def _effect_table(found: Association, term: TermTest) -> Table:
    volumes, unit = list(term.contrasts[0].volumes), f" ({found.unit})" if found.unit else ""
    rows = []
    for contrast in term.contrasts:
        is_fine = any(change.high - change.low < 1 for change in contrast.volumes.values())
        size = (
            (contrast.distance, ".2f" if found.is_shape else ".3g") if found.has_map else (contrast.difference, "+.3g")
        )
        changes = [size, *((contrast.volumes[name], "+.3g" if is_fine else "+.1f") for name in volumes)]
        rows.append(
            [contrast.label, *(interval_text(*each, opening="") for each in changes), _p_cell(contrast.p_value)]
        )
    distance = " The distance is the root mean square over the points, less what chance adds." if found.has_map else ""
    holm = ", with Holm's correction" if len(rows) > 1 else ""
    return Table(
        f"Adjusted effects with 95% confidence intervals.{distance} "
        f"The p-value is of the whole {found.response}{holm}.",
        [
            "Contrast",
            f"{'Distance' if found.has_map else 'Difference'}{unit}",
            *(f"Volume of {name} (mL)" for name in volumes),
            "p",
        ],
        rows,
    )


def _maps(found: Association, index: int, progress: Progress) -> Iterator[Block]:
    """Each contrast's estimate; where each is significant, if there are several; and where the term is."""
    term = found.terms[index]
    numbers = [found.contrasts.index(contrast) for contrast in term.contrasts]
    yield from _plates(
        found, "effect", numbers, "The estimate at every point, significant or not.", progress.part(0.0, 0.5)
    )
    if len(numbers) > 1:
        tested = [
            n for n, each in zip(numbers, term.contrasts, strict=True) if each.points and each.points.significant.any()
        ]
        caption = "Where each contrast is significant by its own test, corrected over all points. Grey is not."
        yield from _plates(found, "significant effect", tested, caption, progress.part(0.5, 0.8))
    if term.points.significant.any():
        chart = scene_chart(map_scene(found, "significance", term=index), _ALL_ROUND, progress.part(0.8, 1.0))
        yield picture(f"Where {term.name} matters, corrected over all points. Grey is not significant.", chart)


def _plates(
    found: Association, kind: MapKind, contrasts: list[int], caption: str, progress: Progress
) -> Iterator[Block]:
    scenes = {number: map_scene(found, kind, number) for number in contrasts}
    cells = [
        replace(cell, label=": ".join(filter(None, [cell.label, found.contrasts[number].label])))
        for number, scene in scenes.items()
        for cell in scene.cells
    ]
    for start, part in progress.split(range(0, len(cells), _MAX_MAPS_IN_A_FIGURE)):
        scene = replace(scenes[contrasts[0]], cells=tuple(cells[start : start + _MAX_MAPS_IN_A_FIGURE]))
        yield picture(caption, scene_chart(scene, _ALL_ROUND, part))


def _classification_blocks(found: Classification) -> Iterator[Block]:
    yield Paragraph(classification_finding(found), "finding")
    rest = " Each curve is of one group against the rest." if len(found.groups) > 2 else ""
    yield picture(f"Predictions for held-out subjects.{rest}", roc_chart(found), confusion_chart(found))
