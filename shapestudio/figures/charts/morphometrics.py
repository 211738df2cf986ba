"""Charts of asymmetry and of clusters. The value of a clickable point is its subject."""

from collections.abc import Collection

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from shapestudio.analysis.morphometrics.asymmetry import Asymmetry
from shapestudio.analysis.morphometrics.clusters import Clusters
from shapestudio.figures.canvas import Chart, ClickablePoint
from shapestudio.figures.charts.statistics import _group_style, _short
from shapestudio.figures.colours import SERIES, Theme

# More names than this would overlap along an axis.
_MAX_NAMED = 30
_MANY_DOTS = 200
# SciPy puts the leaves of a dendrogram at 5, 15, 25 and so on.
_LEAF_SPACING = 10


def asymmetry_chart(found: Asymmetry, marked: str = "") -> Chart:
    """Each individual's asymmetry, from the least to the most.

    Parameters
    ----------
    found : Asymmetry
    marked : str, optional
        An individual to point out.

    Returns
    -------
    Chart
    """
    order = np.argsort(found.total, kind="stable")
    names, places = [found.subjects[row] for row in order], np.arange(1, len(order) + 1)
    total, own = found.total[order], found.fluctuating[order]

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes, size = figure.subplots(), _dot_size(len(names))
        axes.scatter(places, total, size, label="In all", zorder=3, **_group_style(0))
        axes.scatter(places, own, size / 2, label="Fluctuating", zorder=3, **_group_style(1))
        if marked in names:
            axes.axvline(names.index(marked) + 1, color=theme.muted, linewidth=0.8)
        if len(names) <= _MAX_NAMED:
            axes.set_xticks(places, map(_short, names), rotation=45, ha="right", rotation_mode="anchor", size="small")
        else:
            axes.set_xlabel("Individuals, by rank")
        axes.set(title="Each individual's asymmetry", ylabel="mm", ylim=(0, 1.1 * max(total.max(), own.max())))
        axes.xaxis.grid(False)
        axes.legend(loc="lower right", ncols=2)
        return [
            ClickablePoint(axes, float(x), y, name, f"{name}: {y:.3g} mm")
            for name, x, y in zip(names, places, total, strict=True)
        ]

    return Chart("asymmetry", draw)


def cluster_chart(found: Clusters, ringed: Collection[str] = ()) -> Chart:
    """The subjects in the plane that shows their clusters best; with none, that of the first two principal components.

    Parameters
    ----------
    found : Clusters
    ringed : collection of str, optional
        Subjects to point out.

    Returns
    -------
    Chart
    """
    x, y = found.scores.T
    between = min(found.count - 1, 2)
    titles = ["Between the clusters"] * between + ["Within the clusters" if between else "Principal component"] * 2

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        axes, size = figure.subplots(), _dot_size(len(x))
        for index in range(found.count):
            own, look = found.labels == index + 1, _group_style(index)
            axes.scatter(x[own], y[own], size, label=str(index + 1), edgecolors=theme.background, lw=0.5, **look)
        chosen = np.isin(found.subjects, list(ringed))
        axes.scatter(x[chosen], y[chosen], 3.5 * size, facecolors="none", edgecolors=theme.text, linewidths=0.8)
        across, up = titles[:2] if between == 1 else (f"{title} {number}" for number, title in enumerate(titles[:2], 1))
        axes.set(title="Subjects' scores", xlabel=f"{across} (mm)", ylabel=f"{up} (mm)")
        axes.margins(0.1)
        if found.count > 1:
            figure.legend(title="Cluster", loc="outside right center", handletextpad=0.1, borderpad=0)
        return [
            ClickablePoint(axes, a, b, subject, f"{subject}: cluster {label}" if found.count > 1 else subject)
            for subject, label, a, b in zip(found.subjects, found.labels, x, y, strict=True)
        ]

    return Chart("cluster_scores", draw)


def dendrogram_chart(found: Clusters) -> Chart:
    """Ward's tree of the subjects, with each leaf marked by its cluster. A tree has branches even without clusters.

    Parameters
    ----------
    found : Clusters

    Returns
    -------
    Chart
    """

    def draw(figure: Figure, theme: Theme) -> list[ClickablePoint]:
        from scipy.cluster.hierarchy import dendrogram

        axes, tree = figure.subplots(), dendrogram(found.linkage, no_plot=True)
        rows = found.leaves[tree["leaves"]]
        names, labels, places = [found.subjects[row] for row in rows], found.labels[rows], np.arange(len(rows))
        branches = np.stack([np.divide(tree["icoord"], _LEAF_SPACING) - 0.5, tree["dcoord"]], axis=-1)
        # A branch has a cluster's colour while all below it are of that cluster; 0 stands for a mixture.
        below = found.labels[found.leaves].tolist()
        for first, second in found.linkage[:, :2].astype(int):
            below.append(below[first] if below[first] == below[second] else 0)
        by_height = np.argsort(branches[:, 1, 1], kind="stable")
        colours = [SERIES[(label - 1) % len(SERIES)] if label else theme.muted for label in below[len(rows) :]]
        axes.add_collection(LineCollection(list(branches[by_height]), colors=colours, linewidths=0.9))
        for index in range(found.count):
            own = places[labels == index + 1]
            axes.scatter(own, 0 * own, _dot_size(len(rows)) / 2, zorder=3, clip_on=False, **_group_style(index))
        shown = len(rows) if len(rows) <= _MAX_NAMED else 0
        axes.set_xticks(places[:shown], map(_short, names[:shown]), rotation=90, size="x-small")
        axes.set(title="Dendrogram", ylabel="Ward's distance (mm)", xlim=(-1, len(rows)))
        axes.set_ylim(0, 1.05 * found.linkage[-1, 2])
        axes.grid(False)
        return [ClickablePoint(axes, float(place), 0, name, name) for place, name in zip(places, names, strict=True)]

    return Chart("dendrogram", draw)


def _dot_size(count: int) -> float:
    return 28 if count < _MANY_DOTS else 8
