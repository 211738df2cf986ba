"""Charts of measurements: among the subjects, along the modes, and through the phases."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shapestudio.analysis.measurement.table import MeasurementTable, value_text
from shapestudio.core.arrays import Array
from shapestudio.core.covariates import Column
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.colours import MARKERS, SERIES, Theme

# The subjects under each label.
Groups = Mapping[str, Sequence[str]]
_JITTER = 0.2
_SLANTED_BEYOND = 30  # letters in all the groups' names

_LABEL_LETTERS = 26  # a longer line is clipped in the window's low charts


def groups_by(column: Column | None, subjects: Sequence[str]) -> dict[str, list[str]]:
    """The ``subjects`` at each level of a column with a row for each. Without one, they are a single group."""
    if column is None:
        return {"": list(subjects)}
    pairs = list(zip(subjects, column.texts, strict=True))
    return {level: [subject for subject, text in pairs if text == level] for level in column.levels}


def distribution_chart(heading: str, values: Mapping[str, float], groups: Groups | None = None) -> Chart:
    """Each subject's value as a dot, in a column for each group, with the group's mean and standard deviation.

    Parameters
    ----------
    heading : str
        With the unit.
    values : mapping of str to float
        By subject.
    groups : mapping of str to sequence of str, optional
        The subjects under each label.

    Returns
    -------
    Chart
    """
    known = {subject: value for subject, value in values.items() if np.isfinite(value)}
    members = {label: [each for each in own if each in known] for label, own in (groups or {"": list(known)}).items()}

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes, targets, rng = figure.subplots(), [], np.random.default_rng(0)
        for place, own in enumerate(members.values()):
            x, y = place + rng.uniform(-_JITTER, _JITTER, len(own)), np.array([known[each] for each in own])
            axes.scatter(
                x, y, 22 if len(known) < 200 else 8, _colour(place), marker=_marker(place), linewidths=0, zorder=3
            )
            if len(own) > 1:
                axes.errorbar(place + 1.6 * _JITTER, y.mean(), y.std(ddof=1), fmt="_", color=theme.text, capsize=3)
            targets += [_target(axes, *each) for each in zip(x, y, own, strict=True)]
        labels = [f"{label or 'All'} (n = {len(own)})" for label, own in members.items()]
        slanted = sum(map(len, members)) > _SLANTED_BEYOND
        axes.set_xticks(range(len(labels)), labels, rotation=25 * slanted, ha="right" if slanted else "center")
        axes.set(
            title="Subjects, with mean ± SD",
            ylabel=textwrap.fill(heading, _LABEL_LETTERS),
            xlim=(-0.7, len(labels) - 0.3),
        )
        axes.grid(False, axis="x")
        return targets

    return Chart("measurement", draw)


def mode_chart(heading: str, deviations: Sequence[float], curves: Mapping[str, Array]) -> Chart:
    """A measurement along each of some modes. A target's value is the mode's index among them, and the position.

    Parameters
    ----------
    heading : str
        With the unit.
    deviations : sequence of float
        In standard deviations.
    curves : mapping of str to array
        By the mode's name, the measurement at each of ``deviations``, as ``along_mode`` gives it.

    Returns
    -------
    Chart
    """

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes, targets = figure.subplots(), []
        for index, (name, values) in enumerate(curves.items()):
            axes.plot(deviations, values, marker=_marker(index), markersize=3.5, color=_colour(index), label=name)
            targets += [
                ClickablePoint(axes, x, y, (index, x), f"{name} at {x:+g} SD: {value_text(y)}")
                for x, y in zip(deviations, values, strict=True)
                if np.isfinite(y)
            ]
        axes.set(title="Along the modes", xlabel="Standard deviations", ylabel=heading)
        figure.legend(loc="outside right upper")
        return targets

    return Chart("along_modes", draw)


def curve_chart(table: MeasurementTable, name: str, groups: Groups | None = None) -> Chart:
    """A measurement through the phases: a thin line for each person, and a thick one for each group's mean.

    Parameters
    ----------
    table : MeasurementTable
    name : str
    groups : mapping of str to sequence of str, optional
        The subjects under each label. A person counts in the group of their first phase.

    Returns
    -------
    Chart
    """
    rows, curves = table.rows_by_phase()[1], table.curves(name)[1]
    subjects = np.array(table.subjects)[rows]
    firsts = subjects[np.arange(len(rows)), (rows >= 0).argmax(axis=1)]

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes, steps, lines = figure.subplots(), np.arange(len(table.phases)), {}
        for index, (label, own) in enumerate((groups or {"": table.subjects}).items()):
            chosen = curves[np.isin(firsts, own)]
            axes.plot(steps, chosen.T, color=_colour(index), linewidth=0.6, alpha=0.35)
            if len(whole := chosen[np.isfinite(chosen).all(axis=1)]):
                (lines[label],) = axes.plot(steps, whole.mean(axis=0), marker=_marker(index), color=_colour(index))
                lines[label].set(linewidth=2.2, zorder=3)
        axes.set_xticks(steps, table.phases, rotation=45 * (sum(map(len, table.phases)) > _SLANTED_BEYOND))
        axes.set(title="Through the phases", ylabel=table.column(name).heading)
        if any(lines):
            figure.legend(lines.values(), list(lines), loc="outside right upper")
        shown = zip(*np.nonzero(np.isfinite(curves)), strict=True)
        return [_target(axes, step, curves[row, step], str(subjects[row, step])) for row, step in shown]

    return Chart("phases", draw)


def _target(axes: Axes, x: float, y: float, subject: str) -> ClickablePoint:
    return ClickablePoint(axes, x, y, subject, f"{subject}: {value_text(y)}")


def _colour(index: int) -> str:
    return SERIES[index % len(SERIES)]


def _marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]
