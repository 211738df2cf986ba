"""Charts of a model's quality, and of unusual subjects."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shapestudio.analysis.evaluation.model_quality import ModelQuality
from shapestudio.analysis.evaluation.outliers import Outliers
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.charts.errors import ErrorPoint, method_style
from shapestudio.figures.colours import SERIES, Theme

_PANELS = {"Compactness": "Variance explained (%)", "Generalisation": "Error (mm)", "Specificity": "Distance (mm)"}
_MAX_NAMED = 6  # more names would overlap


def quality_chart(quality: ModelQuality) -> Chart:
    """Chart each method's three quality curves, with a band of one standard error.

    Parameters
    ----------
    quality : ModelQuality

    Returns
    -------
    Chart
        A clicked point's value is an ``ErrorPoint``.
    """

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        panels = figure.subplots(1, 3)
        targets = []
        for name, curves in quality.curves.items():
            label = quality.evaluation.errors[name].method.label
            style: dict[str, Any] = method_style(name, quality.curves)
            measures = (
                (100 * curves.compactness, 0.0, "%"),
                (curves.generalisation, curves.generalisation_error, " mm"),
                (curves.specificity, curves.specificity_error, " mm"),
            )
            for axes, (values, spread, unit) in zip(panels, measures, strict=True):
                axes.fill_between(curves.counts, values - spread, values + spread, fc=style["color"], alpha=0.13)
                axes.plot(curves.counts, values, label=label, markersize=2.6, linewidth=1.1, **style)
                for count, value in zip(curves.counts, values, strict=True):
                    result = ErrorPoint(quality.evaluation.structure, name, count)
                    targets.append(
                        ClickablePoint(axes, count, value, result, f"{label}, L = {count}: {value:.2f}{unit}")
                    )
        for axes, (title, unit) in zip(panels, _PANELS.items(), strict=True):
            axes.set(title=title, xlabel="Components L", ylabel=unit)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(quality.curves))
        return targets

    return Chart("quality", draw, (7.0, 2.7))


def outlier_chart(found: Outliers) -> Chart:
    """Chart each subject's distance from the median against its residual, and name the outliers.

    Parameters
    ----------
    found : Outliers

    Returns
    -------
    Chart
        A clicked point's value is the subject.
    """

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes = figure.subplots()
        flagged = found.flagged
        colours = np.where(np.isin(found.subjects, flagged), SERIES[1], SERIES[0])
        axes.scatter(found.distance, found.residual, 24, colours, edgecolors=theme.background, linewidths=0.5, zorder=3)
        axes.axvline(found.limits[0], color=theme.muted, linestyle="--", linewidth=0.8)
        axes.axhline(found.limits[1], color=theme.muted, linestyle="--", linewidth=0.8)
        places = dict(zip(found.subjects, zip(found.distance, found.residual, strict=True), strict=True))
        for subject in flagged[:_MAX_NAMED]:
            name = axes.annotate(
                subject, places[subject], (-5, 3), textcoords="offset points", ha="right", size="small"
            )
            name.set_in_layout(False)
        axes.set(
            title="Unusual shapes",
            xlabel="Distance from the median shape (mm)",
            ylabel="Unexplained by the others (mm)",
        )
        axes.margins(0.08)
        return [ClickablePoint(axes, x, y, subject, subject) for subject, (x, y) in places.items()]

    return Chart("outliers", draw)
