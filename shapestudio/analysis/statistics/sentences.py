"""Statistical results in plain words."""

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE, p_text
from shapestudio.analysis.statistics.association import Association
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.effects import Estimate
from shapestudio.core.words import counted, listed
from shapestudio.models.registry import method_named

_UNEVEN_SPREAD = " Shape varies more in the smaller groups or at the extreme values; the tests allow for that."


def interval_text(estimate: Estimate, style: str = ".2f", unit: str = "", opening: str = "95% CI ") -> str:
    value, low, high = (
        f"{number:{style}}".replace("-", "−") for number in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value}{unit} ({opening}{low} to {high})"


def association_finding(found: Association) -> str:
    verb = "differs" if found.p_value <= SIGNIFICANCE else "does not differ"
    if not found.groups:
        verb = "changes" if found.p_value <= SIGNIFICANCE else "does not change"
    question = str(found.question) if found.groups else f"with{str(found.question).removeprefix('by')}"
    count, total = int(found.significant.sum()), len(found.significant)
    return (
        f"The shape of {found.structure} {verb} significantly {question} "
        f"(F({found.freedom[0]}, {found.freedom[1]}) = {found.f_statistic:.2f}, permutation {p_text(found.p_value)}). "
        f"The variable explains {interval_text(found.omega_squared, '.1%')} of the variation"
        f"{' left after adjustment' * bool(found.question.adjustments)}"
        f"{' within people' * (found.pairing == 'within')}. "
        f"After correction, {f'{count:,}' if count else 'none'} of the {total:,} points "
        f"{'is' if count < 2 else 'are'} significant."
        f"{_UNEVEN_SPREAD * found.uneven_spread}"
    )


def sample_notes(found: Association) -> tuple[str, ...]:
    """Who was compared and how, and who was not."""
    sizes = ", ".join(f"{group} {size}" for group, size in found.group_sizes.items())
    spread = sizes or f"{found.question.variable} {found.values.min():g} to {found.values.max():g}"
    opening = {
        "independent": counted(len(found.subjects), "subject"),
        "within": f"{len(found.subjects)} shapes, compared within each of {found.people} people",
        "between": f"{len(found.subjects)} shapes, averaged in each of {found.people} people",
    }[found.pairing]
    by_reason: dict[str, list[str]] = {}
    for subject, reason in found.left_out.items():
        by_reason.setdefault(reason, []).append(subject)
    return f"{opening}: {spread}.", *(f"Left out ({reason}): {listed(names)}." for reason, names in by_reason.items())


def classification_finding(found: Classification) -> str:
    adjustments = found.question.adjustments
    area = f" The area under the ROC curve is {interval_text(found.areas[1])}." * (len(found.groups) == 2)
    return (
        f"From {counted(found.components, f'{method_named(found.method_name).label} component')} of {found.structure}"
        f"{f', with {listed(adjustments)} regressed out' * bool(adjustments)}, "
        f"{found.question.variable} is predicted with a balanced accuracy of "
        f"{interval_text(found.balanced_accuracy, '.0%')} in {found.fold_count}-fold cross-validation; "
        f"chance is {1 / len(found.groups):.0%}.{area}"
    )
