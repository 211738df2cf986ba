"""The leave-one-out curves: Figures 2 and 3 of Chen and Shapiro."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator

from shapestudio.analysis.evaluation.reconstruction import METRICS, Evaluation
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.colours import MARKERS, SERIES, Theme
from shapestudio.models.registry import METHODS

_MAX_COLUMNS = 5


class ErrorPoint(NamedTuple):
    """The value of a clicked point."""

    structure: str
    method: str
    components: int


def method_style(name: str) -> dict[str, Any]:
    """A method has one colour and marker in every chart."""
    index = list(METHODS).index(name)
    return {"color": SERIES[index % len(SERIES)], "marker": MARKERS[index % len(MARKERS)]}


def error_chart(
    evaluations: Sequence[Evaluation],
    metrics: Sequence[str] = ("euclidean_mean", "hausdorff"),
    by_coefficients: bool = False,
) -> Chart:
    """Mean error with its standard error: a panel for each structure and metric."""
    # One structure's panels lie side by side. Several get a column each, and wrap into bands.
    across = len(metrics) if len(evaluations) == 1 else min(len(evaluations), _MAX_COLUMNS)
    down = 1 if len(evaluations) == 1 else len(metrics) * -(-len(evaluations) // across)
    sizes = set(map(_size, evaluations))

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        grid, targets = figure.add_gridspec(down, across), []
        for (number, evaluation), (step, metric) in product(enumerate(evaluations), enumerate(metrics)):
            row, column = (
                (0, step) if len(evaluations) == 1 else (number // across * len(metrics) + step, number % across)
            )
            axes = figure.add_subplot(grid[row, column])
            targets += _draw_curves(axes, evaluation, metric, by_coefficients)
            if down == 1 or not step:
                axes.set_title(evaluation.structure + f" (n = {_size(evaluation)})" * (len(sizes) > 1))
            if down == 1 or step == len(metrics) - 1:
                axes.set_xlabel("Coefficients per shape" if by_coefficients else "Components L")
            if len(evaluations) == 1 or not column:
                axes.set_ylabel(f"{METRICS[metric]} (mm)")
        handles, labels = figure.axes[0].get_legend_handles_labels()
        legend = figure.legend(handles, labels, loc="outside upper right", ncols=min(len(labels), 4), columnspacing=1.2)
        legend.set_title(
            "Held-out mean ± standard error" + f", n = {max(sizes)}" * (len(sizes) == 1), FontProperties(size="small")
        )
        return targets

    return Chart("errors", draw, (max(5.0, 3.6 * across), 0.7 + 2.8 * down))


def _size(evaluation: Evaluation) -> int:
    return len(set(evaluation.people or evaluation.subjects))


def _draw_curves(axes: Axes, evaluation: Evaluation, metric: str, by_coefficients: bool) -> list[ClickablePoint]:
    targets = []
    for name, errors in evaluation.errors.items():
        values, counts = evaluation.by_person(errors.metric(metric)), errors.along(by_coefficients)
        means, spreads = values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))
        style = method_style(name)
        axes.vlines(counts, means - spreads, means + spreads, style["color"], linewidth=0.9, alpha=0.55)
        axes.plot(counts, means, label=errors.method.label, markersize=3.2, linewidth=1.3, **style)
        for x, components, mean, spread in zip(counts, errors.counts, means, spreads, strict=True):
            label = f"{errors.method.label}, L = {components}: {mean:,.2f} ± {spread:,.2f} mm"
            targets.append(ClickablePoint(axes, x, mean, ErrorPoint(evaluation.structure, name, components), label))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.locator_params("y", nbins=5)
    return targets
