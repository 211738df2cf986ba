"""The cross-validated comparison of the coupled methods."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator

from shapestudio.analysis.evaluation.coupled import COUPLED_METRICS, CoupledEvaluation
from shapestudio.core.words import counted
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.colours import MARKERS, SERIES, Theme
from shapestudio.models.coupled.registry import BASELINE, COUPLED_METHODS
from shapestudio.models.folds import mean_and_error


class CoupledResult(NamedTuple):
    """The value of a clicked point. ``subject`` is empty for a mean."""

    structure: str
    method: str
    components: int
    subject: str = ""


def coupled_chart(evaluation: CoupledEvaluation) -> Chart:
    """Chart the means with their standard errors over people: a row for each metric, a column for each structure.

    Parameters
    ----------
    evaluation : CoupledEvaluation

    Returns
    -------
    Chart
        For ``save_chart``.
    """

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        panels, targets = _panels(figure, evaluation), []
        for (metric, structure), axes in panels.items():
            for method in evaluation.methods:
                values, label = evaluation.values(metric, structure, method), COUPLED_METHODS[method].label
                means, errors = mean_and_error(evaluation.by_person(values))
                colour, marker = _style(method)
                line = "--" if method == BASELINE else "-"
                axes.errorbar(evaluation.counts, means, errors, c=colour, marker=marker, ls=line, ms=3.2, label=label)
                targets += [
                    ClickablePoint(
                        axes, n, y, CoupledResult(structure, method, n), f"{label}, L = {n}: {y:.3f} ± {error:.3f}"
                    )
                    for n, y, error in zip(evaluation.counts, means, errors, strict=True)
                ]
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        figure.supxlabel("Components L", size="medium")
        legend = figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3)
        legend.set_title(f"{evaluation.design}: mean ± standard error", FontProperties(size="small"))
        return targets

    return Chart("coupled_errors", draw, _inches(evaluation))


def coupled_cases_chart(evaluation: CoupledEvaluation, components: int) -> Chart:
    """Chart every subject as a point, by method.

    Parameters
    ----------
    evaluation : CoupledEvaluation
    components : int
        One of the evaluation's counts.

    Returns
    -------
    Chart
    """
    column = evaluation.counts.index(components)
    offsets = np.linspace(-0.25, 0.25, len(evaluation.subjects))

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        targets = []
        for (metric, structure), axes in _panels(figure, evaluation).items():
            for place, method in enumerate(evaluation.methods):
                values = evaluation.values(metric, structure, method)[:, column]
                axes.scatter(place + offsets, values, 9, _style(method)[0], alpha=0.7, linewidths=0)
                axes.hlines(evaluation.by_person(values).mean(), place - 0.35, place + 0.35, theme.text, linewidth=1.2)
                targets += [
                    ClickablePoint(
                        axes, x, y, CoupledResult(structure, method, components, subject), f"{subject}: {y:.3f}"
                    )
                    for subject, x, y in zip(evaluation.subjects, place + offsets, values, strict=True)
                ]
            labels = [COUPLED_METHODS[method].label.replace(" ", "\n", 1) for method in evaluation.methods]
            axes.set_xticks(range(len(labels)), labels, size="small")
        figure.suptitle(f"{evaluation.design}, with {counted(components, 'component')}", size="medium")
        return targets

    return Chart("coupled_cases", draw, _inches(evaluation))


def _panels(figure: Figure, evaluation: CoupledEvaluation) -> dict[tuple[str, str], Axes]:
    """By metric and structure. An open surface has no Dice, and so no panel for it."""
    metrics = [metric for metric in COUPLED_METRICS if not np.isnan(getattr(evaluation, metric)).all()]
    grid = figure.subplots(len(metrics), len(evaluation.hidden), sharex=True, squeeze=False)
    panels = {}
    for (row, column), axes in np.ndenumerate(grid):
        metric, structure = metrics[row], evaluation.hidden[column]
        axes.set_title("" if row else f"{structure} (n = {len(set(evaluation.people or evaluation.subjects))})")
        axes.set_ylabel("" if column else COUPLED_METRICS[metric])
        if np.isnan(evaluation.values(metric, structure, BASELINE)).any():
            axes.set_axis_off()
        else:
            panels[metric, structure] = axes
    return panels


def _style(method: str) -> tuple[str, str]:
    index = list(COUPLED_METHODS).index(method)
    return SERIES[-1 if method == BASELINE else index], MARKERS[index]


def _inches(evaluation: CoupledEvaluation) -> tuple[float, float]:
    return max(5.0, 3.6 * len(evaluation.hidden)), 5.8
