"""Charts of covariates, effects and classification."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.model_matrix import Variable
from shapestudio.analysis.statistics.question import CENTROID_SIZE
from shapestudio.analysis.statistics.results import Association, TermTest, regression_scores
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Column
from shapestudio.core.errors import ShapeStudioError
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.charts.model import score_chart
from shapestudio.figures.colours import MARKERS, SERIES, Theme
from shapestudio.models.shape_model import ShapeModel

_MAX_IN_LEGEND = 20
_LONGEST_NAME = 24
_CURVE_POINTS = 40
# Names that together have more letters than this are slanted.
_LEVEL_LETTERS = 24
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


def trend_chart(found: Association, term: str = "") -> Chart:
    """The subjects along one variable, with the model's fit: the plot of allometry, of growth, or of a measurement.

    Parameters
    ----------
    found : Association
    term : str, optional
        One that has ``scores``: a number, or for a single measurement also groups. By default, the first.

    Returns
    -------
    Chart
        For a number, the model's first variable of groups gives the colours and a line each, and a person's visits
        are joined.
    """
    shown = found.term(term) if term else next((each for each in found.terms if each.scores is not None), None)
    if shown is None or shown.scores is None:
        raise ShapeStudioError("a trend needs a term that is one number, or a response that is one measurement")
    variable, scores = found.variables[shown.variables[0]], shown.scores
    label = "Regression score" if found.has_map else found.response
    label += f" ({found.unit})" if found.unit else ""
    if variable.groups:
        means = [
            found.predictor.at(found.predictor.matrix.average_row({variable.name: group})).item()
            for group in range(len(variable.groups))
        ]
        return _group_chart(
            "groups", found, variable, scores, means, f"{_short(found.response)}, and adjusted means", label
        )
    grouping = next((each for each in found.variables.values() if 1 < len(each.groups) <= len(SERIES)), None)
    is_size = variable.name == CENTROID_SIZE

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes, x = figure.subplots(), variable.values
        for person in range(len(found.growth.people)) if found.growth else ():
            assert found.growth
            visits = np.flatnonzero(found.growth.persons == person)
            visits = visits[np.argsort(x[visits])]
            axes.plot(x[visits], scores[visits], color=theme.muted, linewidth=0.4, alpha=0.6)
        dots = []
        for group in range(len(grouping.groups) if grouping else 1):
            rows = grouping.values == group if grouping else np.ones(len(x), bool)
            dots.append(
                axes.scatter(x[rows], scores[rows], s=_dot_size(len(x)), linewidths=0, zorder=3, **_group_style(group))
            )
            along = np.linspace(x[rows].min(), x[rows].max(), _CURVE_POINTS)
            fit = _fitted_scores(found, shown, along, {grouping.name: group} if grouping else {})
            axes.plot(along, fit, color=_group_style(group)["color"], linewidth=1.8, zorder=4)
        if grouping:
            axes.legend(dots, [_short(group) for group in grouping.groups], fontsize="small")
        if is_size:
            axes.set_xscale("log")
            for setter in (axes.xaxis.set_major_formatter, axes.xaxis.set_minor_formatter):
                setter(LogFormatter(minor_thresholds=(2, 0.5)))
        title = "Allometry" if is_size else "Growth" if found.growth else f"Along {_short(variable.name)}"
        axes.set(title=title, xlabel="Centroid size (mm)" if is_size else _short(variable.name), ylabel=label)
        return _subject_targets(axes, found, x, scores)

    return Chart("allometry" if is_size else "growth" if found.growth else "trend", draw)


def spread_chart(found: Association, term: str = "") -> Chart:
    """Each subject's distance from its expected shape, by group.

    Parameters
    ----------
    found : Association
    term : str, optional
        A variable of groups. By default, the first whose spread was tested.

    Returns
    -------
    Chart
    """
    shown = found.term(term) if term else next((each for each in found.terms if each.spread), None)
    if shown is None or shown.spread is None:
        raise ShapeStudioError("spread is compared only between groups of at least four people")
    label = f"Distance from the fit ({found.unit})" if found.unit else "Distance from the fit"
    variable, spread = found.variables[shown.variables[0]], shown.spread
    return _group_chart("spread", found, variable, spread.distances, spread.deviations, "Spread", label)


def _group_chart(
    name: str, found: Association, variable: Variable, values: Array, bars: Sequence[float], title: str, label: str
) -> Chart:
    """The subjects' ``values`` as dots in a column for each group, with a bar across each."""

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes = figure.subplots()
        x = variable.values + np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
        for group, bar in enumerate(bars):
            rows = variable.values == group
            axes.scatter(x[rows], values[rows], s=_dot_size(len(x)), linewidths=0, zorder=3, **_group_style(group))
            axes.plot([group - 0.33, group + 0.33], [bar, bar], color=theme.text, linewidth=1.4, zorder=4)
        _name_groups(axes, [_short(group) for group in variable.groups])
        axes.set(title=title, xlabel=_short(variable.name), ylabel=label)
        axes.grid(False, axis="x")
        return _subject_targets(axes, found, x, values)

    return Chart(name, draw)


def _fitted_scores(found: Association, term: TermTest, along: Array, at: dict[str, int]) -> Array:
    matrix = found.predictor.matrix
    rows = np.array([matrix.average_row({**at, term.variables[0]: value}) for value in along])
    if not found.has_map:
        return found.predictor.at(rows).ravel()
    return regression_scores(found.predictor.at(rows) - found.predictor.centre, term.contrasts[0].displacement)


def _subject_targets(axes: Axes, found: Association, x: Array, y: Array) -> list[ClickablePoint]:
    return [ClickablePoint(axes, a, b, name, name) for name, a, b in zip(found.subjects, x, y, strict=True)]


def _name_groups(axes: Axes, names: Sequence[str]) -> None:
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(names)), names, **(slant if sum(map(len, names)) > _LEVEL_LETTERS else {}))


def _dot_size(count: int) -> int:
    return 22 if count < 200 else 8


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
        _name_groups(axes, names)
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
