"""The leave-one-out curves: Figures 2 and 3 of Chen and Shapiro."""

from collections.abc import Iterable, Sequence
from itertools import count, product
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator

from shapestudio.analysis.evaluation.reconstruction import METRICS, Evaluation
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.colours import MARKERS, SERIES, Theme
from shapestudio.models.folds import mean_and_error
from shapestudio.models.registry import METHODS

_MAX_COLUMNS = 5  # more would not fit a page


class ErrorPoint(NamedTuple):
    """The value of a clicked point."""

    structure: str
    method: str
    components: int


def method_style(name: str, compared: Iterable[str]) -> dict[str, Any]:
    """A listed method has one colour and marker in every chart. A variant takes one that is not ``compared``."""
    listed, names = list(METHODS), list(compared)
    free = (index for index in count() if index >= len(listed) or listed[index] not in names)
    index = {each: listed.index(each) if each in listed else next(free) for each in names}[name]
    return {"color": SERIES[index % len(SERIES)], "marker": MARKERS[index % len(MARKERS)]}


def error_chart(
    evaluations: Sequence[Evaluation],
    metrics: Sequence[str] = ("euclidean_mean", "hausdorff"),
    by_coefficients: bool = False,
) -> Chart:
    """Chart the mean errors with their standard errors over people: a panel for each structure and metric.

    Parameters
    ----------
    evaluations : sequence of Evaluation
    metrics : sequence of {"euclidean_mean", "euclidean_sum", "hausdorff"}
    by_coefficients : bool
        Whether the x axis counts coefficients, and not components.

    Returns
    -------
    Chart
        For ``save_chart``.
    """
    # One structure's panels lie side by side. Several get a column each, and wrap into bands.
    across = len(metrics) if len(evaluations) == 1 else min(len(evaluations), _MAX_COLUMNS)
    down = 1 if len(evaluations) == 1 else len(metrics) * -(-len(evaluations) // across)
    sizes = {evaluation.independent_count for evaluation in evaluations}

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        grid, targets = figure.add_gridspec(down, across), []
        for (number, evaluation), (step, metric) in product(enumerate(evaluations), enumerate(metrics)):
            row, column = (
                (0, step) if len(evaluations) == 1 else (number // across * len(metrics) + step, number % across)
            )
            axes = figure.add_subplot(grid[row, column])
            targets += _draw_curves(axes, evaluation, metric, by_coefficients)
            if down == 1 or not step:
                size = f" (n = {evaluation.independent_count})" if len(sizes) > 1 else ""
                axes.set_title(evaluation.structure + size)
            if down == 1 or step == len(metrics) - 1:
                axes.set_xlabel("Coefficients per shape" if by_coefficients else "Components L")
            if len(evaluations) == 1 or not column:
                axes.set_ylabel(f"{METRICS[metric]} (mm)")
        handles, labels = figure.axes[0].get_legend_handles_labels()
        legend = figure.legend(handles, labels, loc="outside upper right", ncols=min(len(labels), 4), columnspacing=1.2)
        size = f", n = {max(sizes)}" if len(sizes) == 1 else ""
        legend.set_title(f"Held-out mean ± standard error{size}", FontProperties(size="small"))
        return targets

    return Chart("errors", draw, (max(5.0, 3.6 * across), 0.7 + 2.8 * down))


def _draw_curves(axes: Axes, evaluation: Evaluation, metric: str, by_coefficients: bool) -> list[ClickablePoint]:
    targets = []
    for name, errors in evaluation.errors.items():
        counts = errors.along(by_coefficients)
        means, spreads = mean_and_error(evaluation.by_person(errors.metric(metric)))
        style = method_style(name, evaluation.errors)
        axes.vlines(counts, means - spreads, means + spreads, style["color"], linewidth=0.9, alpha=0.55)
        axes.plot(counts, means, label=errors.method.label, markersize=3.2, linewidth=1.3, **style)
        for x, components, mean, spread in zip(counts, errors.counts, means, spreads, strict=True):
            label = f"{errors.method.label}, L = {components}: {mean:,.2f} ± {spread:,.2f} mm"
            targets.append(ClickablePoint(axes, x, mean, ErrorPoint(evaluation.structure, name, components), label))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.locator_params("y", nbins=5)
    return targets
