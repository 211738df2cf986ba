"""Statistical results in plain words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE, p_text
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.effects import Estimate
from shapestudio.analysis.statistics.model_matrix import Setting, Variable
from shapestudio.analysis.statistics.question import CENTROID_SIZE, mentions
from shapestudio.analysis.statistics.results import Association, TermTest
from shapestudio.core.words import counted, listed
from shapestudio.models.registry import method_named

_MAX_NAMED = 20


def interval_text(estimate: Estimate, style: str = ".2f", unit: str = "", opening: str = "95% CI ") -> str:
    """Such as "3.10 mm (95% CI 2.20 to 4.00)"; ``style`` is the numbers' format."""
    value, low, high = (
        f"{number:{style}}".replace("-", "−") for number in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value}{unit} ({opening}{low} to {high})"


def squares_text(term: TermTest) -> str:
    """The term's sum of squares, to five digits and with no exponent; empty if it is not known."""
    if np.isnan(term.sum_of_squares):
        return ""
    return np.format_float_positional(term.sum_of_squares, 5, fractional=False, trim="-")


def response_name(found: Association, with_phases: bool = True) -> str:
    """Such as "shape of liver", or "change in volume of lv from ed to es"."""
    owner = f"of {found.structure}" if found.structure and not mentions(found.response, found.structure) else ""
    return " ".join(filter(None, [found.response, owner, found.question.phases_text if with_phases else ""]))


def unit_suffix(found: Association) -> str:
    """What follows a number of the response, such as " mm"."""
    return f" {found.unit}" if found.unit else ""


def findings(found: Association) -> tuple[str, ...]:
    """A short paragraph for each term, for each variable's spread, and for growth."""
    spreads = (spread_finding(found, term) for term in found.terms)
    return tuple(filter(None, [*(term_finding(found, term) for term in found.terms), *spreads, growth_finding(found)]))


def term_finding(found: Association, term: TermTest) -> str:
    """Whether the term matters, how much it explains, and at how many points."""
    test = f"F({term.df}, {term.error_df}) = {term.f_statistic:.2f}, {p_text(term.p_value)}"
    sentences = [f"{_verdict(found, term)} ({test}).", _share_sentence(found, term)]
    if found.has_map:
        count, total = int(term.points.significant.sum()), len(term.points.significant)
        some = f"{count:,}" if count else "none"
        sentences.append(
            f"After correction, {some} of the {total:,} points {'is' if count < 2 else 'are'} significant."
        )
    elif len(term.contrasts) == 1:
        change = interval_text(term.contrasts[0].difference, ".3g", unit_suffix(found))
        sentences.append(f"The estimate, {term.contrasts[0].label}, is {change}.")
    if len(term.variables) == 1 and len(term.contrasts) > 1:
        differing = [contrast.label for contrast in term.contrasts if contrast.p_value <= SIGNIFICANCE]
        which = f": {'; '.join(differing)}" if 0 < len(differing) < len(term.contrasts) else ""
        sentences.append(
            f"Of the {len(term.contrasts)} pairs of groups that were compared, {len(differing) or 'none'} "
            f"{'differ' if len(differing) > 1 else 'differs'} significantly{which}."
        )
    if np.isfinite(term.p_marginal) and (term.p_marginal <= SIGNIFICANCE) != (term.p_value <= SIGNIFICANCE):
        verdict = "is" if term.p_marginal <= SIGNIFICANCE else "is not"
        sentences.append(f"Given the later terms too, it {verdict} significant ({p_text(term.p_marginal)}).")
    return " ".join(sentences)


def _share_sentence(found: Association, term: TermTest) -> str:
    partial = interval_text(term.omega_squared, ".1%")
    if found.question.has_one_variable and found.pairing != "mixed":
        share = "variation left after adjustment" if term.given else "variation"
        return f"The variable explains {partial} of the {share}{' within people' if found.pairing == 'within' else ''}."
    return f"It explains {term.r_squared:.1%} of all the variation, and its partial ω² is {partial}."


def _verdict(found: Association, term: TermTest) -> str:
    is_significant, variables = term.p_value <= SIGNIFICANCE, [found.variables[name] for name in term.variables]
    differs = "differs" if is_significant else "does not differ"
    if len(variables) > 1:
        moving = next((each for each in reversed(variables) if not each.groups), variables[-1])
        others = listed(each.name for each in variables if each is not moving)
        effect = "allometric slope" if moving.name == CENTROID_SIZE else f"effect of {moving.name}"
        if len(set(term.variables) - set(term.given)) == 1 and moving.groups:
            return f"The {response_name(found)} {differs} significantly by {moving.name} within {others}"
        return f"The {effect} on the {response_name(found)} {differs} significantly by {others}"
    if found.question.has_one_variable:
        clause = str(replace(found.question, phases=())).removeprefix("by ")
    else:
        clause = f"{term.name}, adjusted for {listed(term.given, most=_MAX_NAMED)}" if term.given else term.name
    if variables[0].groups:
        return f"The {response_name(found)} {differs} significantly by {clause}"
    return (
        f"The {response_name(found)} {'changes' if is_significant else 'does not change'} significantly with {clause}"
    )


def spread_finding(found: Association, term: TermTest) -> str:
    """Whether the term's groups vary alike; empty if that was not tested."""
    if not term.spread:
        return ""
    groups, deviations = found.variables[term.variables[0]].groups, term.spread.deviations
    most, least = int(np.argmax(deviations)), int(np.argmin(deviations))
    verb = "differs" if term.spread.p_value <= SIGNIFICANCE else "does not differ"
    return (
        f"The spread {verb} significantly by {term.name} ({p_text(term.spread.p_value)}): the typical distance from "
        f"the expected {found.response} is from {deviations[least]:.3g}{unit_suffix(found)} in {groups[least]} "
        f"to {deviations[most]:.3g}{unit_suffix(found)} in {groups[most]}."
    )


def growth_finding(found: Association) -> str:
    """How much people differ in their rates; empty without a model of growth."""
    if not found.growth:
        return ""
    time, unit = found.variables[found.growth.time], unit_suffix(found)
    slopes, visits = np.sqrt([found.growth.covariance[1, 1], found.growth.residual_variance])
    return (
        f"People differ in their rate of change by {slopes:.3g}{unit} per "
        f"{'year' if time.dates else f'unit of {time.name}'}, and a visit lies {visits:.3g}{unit} "
        "from its person's line (standard deviations)."
    )


def extrapolation_note(found: Association, at: Setting) -> str:
    """Says which of the coded values ``at`` lie beyond the subjects'; empty if none does."""
    numbers = [(found.variables[name], value) for name, value in at.items() if not found.variables[name].groups]
    beyond = [
        f"{each.text(value)} lies outside the subjects' {_summary(each).removeprefix(f'{each.name} ')}"
        for each, value in numbers
        if not each.values.min() - each.step / 100 <= value <= each.values.max() + each.step / 100
    ]
    return f"This is an extrapolation: {listed(beyond, most=_MAX_NAMED)}." if beyond else ""


def sample_notes(found: Association) -> tuple[str, ...]:
    """Who was compared and how, who was not, and how the table was joined."""
    count = len(found.subjects)
    repeats = "their own intercept and slope" if found.growth else "their own intercept"
    opening = {
        "independent": counted(count, "subject"),
        "within": f"{count} shapes, compared within each of {found.people} people",
        "between": f"{count} shapes, averaged in each of {found.people} people",
        "mixed": f"{count} shapes of {found.people} people, each with {repeats}",
    }[found.pairing]
    tested = dict.fromkeys(name for term in found.terms for name in term.variables)
    summary = "; ".join(_summary(found.variables[name]) for name in tested)
    return f"{opening}: {summary}.", *_too_few(found.people), *_left_out(found.left_out), *found.remarks


def _too_few(people: int) -> Iterator[str]:
    """A draw that gives everyone the same sign repeats the observed statistic."""
    if (lowest := 2.0 ** (1 - people)) > SIGNIFICANCE:
        yield f"With only {people} people, no p-value can be much below {lowest:.2f}, however large the effect."


def _summary(variable: Variable) -> str:
    if len(variable.groups) > _MAX_NAMED:
        return f"{len(variable.groups)} groups of {variable.name}"
    if variable.groups:
        return ", ".join(f"{group} {np.sum(variable.values == index)}" for index, group in enumerate(variable.groups))
    return f"{variable.name} {' to '.join(map(variable.number_text, (variable.values.min(), variable.values.max())))}"


def _left_out(reasons: dict[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        names = (subject for subject, own in reasons.items() if own == reason)
        yield f"Left out ({reason}): {listed(names, most=_MAX_NAMED)}."


def classification_finding(found: Classification) -> str:
    """How well the groups are predicted."""
    adjustments = found.question.adjustments
    adjusted = f", with {listed(adjustments)} regressed out" if adjustments else ""
    area = f" The area under the ROC curve is {interval_text(found.areas[1])}." if len(found.groups) == 2 else ""
    return (
        f"From {counted(found.components, f'{method_named(found.method_name).label} component')} of {found.structure}"
        f"{adjusted}, {found.question.variable} is predicted with a balanced accuracy of "
        f"{interval_text(found.balanced_accuracy, '.0%')} in {found.fold_count}-fold cross-validation; "
        f"chance is {1 / len(found.groups):.0%}.{area}"
    )
