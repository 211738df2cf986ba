"""Charts of covariates, effects and classification."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from shapestudio.analysis.statistics.classification import Classification
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Column
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.charts.model import score_chart
from shapestudio.figures.colours import MARKERS, SERIES, Theme
from shapestudio.models.shape_model import ShapeModel

_MAX_IN_LEGEND = 20
_LONGEST_NAME = 24
_TIGHT_LEGEND: dict[str, Any] = {"columnspacing": 0.6, "handletextpad": 0.1, "borderpad": 0.0}


def coloured_score_chart(
    model: ShapeModel,
    subjects: Sequence[str],
    scores: Array,
    column: Column,
    modes: tuple[int, int] = (0, 1),
    marked: str | None = None,
) -> Chart:
    """``score_chart``, coloured by a ``column`` with a row for each subject. Missing values are hollow."""
    plain = score_chart(model, subjects, scores, modes, marked)

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        targets = plain.draw(figure, theme)
        axes = figure.axes[0]
        dots = axes.collections[0]
        dots.remove()
        (x, y), texts = np.array([(target.x, target.y) for target in targets]).T, np.array(column.texts)
        look: dict[str, Any] = {"s": 28 if len(x) < 200 else 8, "linewidths": 0.5, "zorder": 3}
        known = texts != ""
        entries = {}
        if column.numbers is not None and not column.is_grouping:
            shaded = axes.scatter(x[known], y[known], c=column.numbers[known], edgecolors=theme.background, **look)
            figure.colorbar(shaded, ax=axes, label=_short(column.name))
        else:
            for index, level in enumerate(column.levels):
                entries[level] = axes.scatter(
                    x[texts == level], y[texts == level], edgecolors=theme.background, **_group_style(index), **look
                )
        if not known.all():
            entries["(no value)"] = axes.scatter(x[~known], y[~known], c="none", edgecolors=theme.muted, **look)
        if 0 < len(entries) <= _MAX_IN_LEGEND:
            names = [_short(name) for name in entries]
            columns = max(1, 48 // (max(map(len, names)) + 4))
            figure.legend(entries.values(), names, loc="outside lower center", ncols=columns, **_TIGHT_LEGEND)
            axes.set_title(f"Scores by {_short(column.name)}")
        return [
            target._replace(label=f"{target.label}: {text or 'no value'}")
            for target, text in zip(targets, column.texts, strict=True)
        ]

    return Chart("scores", draw)


def roc_chart(found: Classification) -> Chart:
    """From the held-out predictions; with more than two groups, each against the rest."""

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes = figure.subplots()
        axes.plot((0, 1), (0, 1), ":", color=theme.muted, linewidth=0.9)
        shown = range(len(found.groups)) if len(found.groups) > 2 else [1]
        lines = [axes.plot(*found.roc(group), color=_group_style(group)["color"], linewidth=1.6)[0] for group in shown]
        names = [f"{_short(found.groups[group])}: area {found.areas[group].value:.2f}" for group in shown]
        axes.legend(lines, names, loc="lower right", fontsize="small")
        axes.set(title="ROC curve", xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
        axes.margins(0.02)
        return []

    return Chart("roc", draw, (3.5, 3.4))


def confusion_chart(found: Classification) -> Chart:
    """Counts, shaded by their share of the true group. A target's value is the subjects in its cell."""

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes = figure.subplots()
        counts, names = found.confusion, [_short(group) for group in found.groups]
        shares = counts / counts.sum(axis=1, keepdims=True)
        edges = np.arange(len(names) + 1) - 0.5
        axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors=theme.background)
        targets = []
        for (true, guess), count in np.ndenumerate(counts):
            ink = "white" if shares[true, guess] > 0.55 else "black"
            axes.text(guess, true, str(count), ha="center", va="center", color=ink)
            members = np.flatnonzero((found.labels == true) & (found.predicted == guess))
            label = f"{count} of {found.groups[true]} taken for {found.groups[guess]}"
            targets.append(ClickablePoint(axes, guess, true, tuple(found.subjects[n] for n in members), label))
        slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(names)), names, **(slant if sum(map(len, names)) > 24 else {}))
        axes.set_yticks(range(len(names)), names)
        axes.set(title="Confusion matrix", xlabel="Predicted", ylabel="True")
        axes.invert_yaxis()
        axes.grid(False)
        axes.spines[:].set_visible(False)
        return targets

    return Chart("confusion", draw, (3.5, 3.4))


def _group_style(index: int) -> dict[str, Any]:
    return {"color": SERIES[index % len(SERIES)], "marker": MARKERS[(index + index // len(SERIES)) % len(MARKERS)]}


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
