"""A patient's modes and measurements against the normal range."""

import numpy as np
from matplotlib.figure import Figure

from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.colours import SERIES, Theme
from shapestudio.models.norms.score import Score

_MAX_MODES = 15
_USUAL = 2.0  # standard deviations


def mode_z_chart(found: Score) -> Chart:
    """A bar for each of the first modes, over the band in which 95% of normal subjects lie."""

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes = figure.subplots()
        names, z = list(found.mode_z)[:_MAX_MODES], np.array(list(found.mode_z.values())[:_MAX_MODES])
        axes.axhspan(-_USUAL, _USUAL, color=theme.rule, alpha=0.5, linewidth=0)
        axes.bar(range(len(z)), z, color=[SERIES[int(abs(each) > _USUAL)] for each in z], width=0.6)
        top = max(3.0, 1.1 * float(abs(z).max()))
        axes.set(xlabel="Mode", ylabel="z", ylim=(-top, top), xticks=range(len(z)), xticklabels=names)
        axes.xaxis.grid(False)
        return [
            ClickablePoint(axes, index, each, index, f"Mode {name}: z = {each:+.1f}")
            for index, (name, each) in enumerate(zip(names, z.tolist(), strict=True))
        ]

    return Chart("mode_z", draw, (7.0, 1.4))
