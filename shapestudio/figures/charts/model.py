"""Charts of one model."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shapestudio.core.arrays import Array
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.colours import SERIES, Theme
from shapestudio.models.shape_model import ShapeModel


def scree_chart(model: ShapeModel) -> Chart:
    """Each component's share of the variance, and their running total.

    Parameters
    ----------
    model : ShapeModel

    Returns
    -------
    Chart
        A target's value is the component's index.
    """

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes = figure.subplots()
        shares = 100 * model.explained_variance
        totals = shares.cumsum()
        numbers = np.arange(1, len(shares) + 1)
        axes.bar(numbers, shares, color=SERIES[0], label="Added")
        axes.plot(numbers, totals, "o-", color=SERIES[1], markersize=3, linewidth=1.4, label="Total")
        axes.set(title=f"{model.method.label}: variance explained", xlabel="Component", ylabel="%", ylim=(0, 103))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.xaxis.grid(False)
        axes.legend(loc="center right")
        return [
            ClickablePoint(axes, number, height, number - 1, f"Component {number}: {share:.1f}%, {total:.1f}% in all")
            for number, share, total in zip(numbers.tolist(), shares, totals, strict=True)
            for height in (share, total)
        ]

    return Chart("scree", draw)


def score_chart(
    model: ShapeModel,
    subjects: Sequence[str],
    scores: Array,
    modes: tuple[int, int] = (0, 1),
    marked: str | None = None,
) -> Chart:
    """The subjects on two modes, in standard deviations.

    Parameters
    ----------
    model : ShapeModel
    subjects : sequence of N str
    scores : array (N, K)
        From ``model.scores``.
    modes : (int, int)
        Those on the horizontal and the vertical axis, counted from 0.
    marked : str, optional
        A subject to point out.

    Returns
    -------
    Chart
        A target's value is the subject.
    """

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes = figure.subplots()
        shown = [min(mode, scores.shape[1] - 1) for mode in modes]
        x, y = model.standardised(scores)[:, shown].T
        axes.axhline(0, color=theme.muted, linewidth=0.6)
        axes.axvline(0, color=theme.muted, linewidth=0.6)
        axes.scatter(x, y, 28 if len(x) < 200 else 8, SERIES[0], edgecolors=theme.background, linewidths=0.5, zorder=3)
        if marked and marked in subjects:
            place = x[subjects.index(marked)], y[subjects.index(marked)]
            axes.scatter(*place, 110, facecolors="none", edgecolors=theme.text, zorder=4)
            axes.annotate(marked, place, (0, 9), textcoords="offset points", ha="center").set_in_layout(False)
        across, up = (f"Mode {model.mode_names[mode]} (SD)" for mode in shown)
        axes.set(title="Subjects' scores", xlabel=across, ylabel=up)
        axes.margins(0.1)
        return [ClickablePoint(axes, a, b, subject, subject) for subject, a, b in zip(subjects, x, y, strict=True)]

    return Chart("scores", draw)
