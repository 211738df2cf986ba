"""A comparison's outcome in plain words."""

from shapestudio.analysis.evaluation.reconstruction import Evaluation
from shapestudio.analysis.evaluation.significance import SIGNIFICANCE, compare, errors_by_count, p_against, p_text
from shapestudio.core.words import counted, listed
from shapestudio.models.method import MIXING_COEFFICIENTS


def verdict(evaluation: Evaluation, metric: str = "euclidean_mean") -> str:
    """Say which method won at the largest count that the most methods share, and whether significantly.

    Where methods spend different numbers of coefficients on a component, the outcome at equal cost follows.

    Parameters
    ----------
    evaluation : Evaluation
    metric : {"euclidean_mean", "euclidean_sum", "hausdorff"}

    Returns
    -------
    str
    """
    outcome = _outcome(evaluation, metric, by_coefficients=False)
    methods = [errors.method for errors in evaluation.errors.values()]
    if len({(method.width, method.multilinear) for method in methods}) == 1:
        return outcome
    costs = [f"{each.label} spends {each.width} coefficients on each component." for each in methods if each.width > 1]
    costs += [f"{each.label} spends {MIXING_COEFFICIENTS} more coefficients." for each in methods if each.multilinear]
    return " ".join([outcome, *costs, _outcome(evaluation, metric, by_coefficients=True)]).strip()


def decisive_count(evaluation: Evaluation, by_coefficients: bool = False) -> int:
    """The largest count that the most methods share."""
    table = errors_by_count(evaluation, "euclidean_mean", by_coefficients)
    return max(table, key=lambda count: (len(table[count]), count))


def _outcome(evaluation: Evaluation, metric: str, by_coefficients: bool) -> str:
    count = decisive_count(evaluation, by_coefficients)
    means = {name: row.mean() for name, row in errors_by_count(evaluation, metric, by_coefficients)[count].items()}
    label = {name: evaluation.errors[name].method.label for name in means}
    winner = min(means, key=means.__getitem__)
    opening = f"With {counted(count, 'coefficient' if by_coefficients else 'component')}, {label[winner]}"
    error = f"{means[winner]:,.0f} mm" if means[winner] >= 1000 else f"{means[winner]:.3g} mm"
    if len(means) == 1:
        return "" if by_coefficients else f"{opening} has an error of {error}."
    p_values = p_against(winner, count, compare(evaluation, metric, by_coefficients))
    beaten = [name for name, p in p_values.items() if p < SIGNIFICANCE]
    level = [name for name in p_values if name not in beaten]
    clauses = []
    if beaten:
        weakest = p_text(max(p_values[name] for name in beaten))
        bound = weakest.replace("=", "≤") if len(beaten) > 1 else weakest
        clauses.append(f"significantly lower than {listed(label[name] for name in beaten)} ({bound})")
    if level:
        clauses.append(f"not significantly lower than {listed((label[name] for name in level), 'or')}")
    outcome = ", but ".join(clauses) if beaten else f"but {clauses[0]}"
    return f"{opening} has the lowest error ({error}), {outcome}."
