"""Whether the subjects fall into kinds of shape, and which."""

from dataclasses import dataclass

import numpy as np

from shapestudio.analysis.morphometrics.cluster_search import (
    DIMENSIONS,
    MAX_CLUSTERS,
    MIN_MEMBERS,
    Grouping,
    Search,
    min_members,
    search_clusters,
    stability,
)
from shapestudio.analysis.morphometrics.point_names import point_names
from shapestudio.analysis.statistics.design import sum_by
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.covariates.computed import ComputedColumn
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import Displayed, listed
from shapestudio.geometry.procrustes import Alignment, align_shapes
from shapestudio.geometry.vectors import radius_of
from shapestudio.models.training import principal_axes

# Clusters are sought among this many people, drawn at random; the others join the likeliest one.
MAX_SEARCHED = 600
# A component with less of the variance than this is not searched: it is mostly noise, or a curve in the others.
MIN_VARIANCE_SHARE = 0.01
# An outlier's second-nearest neighbour is this many times as far as is usual.
_OUTLYING = 4.0
# In radii: below this, shapes differ only by the rounding of a mesh file.
_ROUNDING = 2e-6


@dataclass(frozen=True, eq=False)
class Clusters(Displayed):
    """K kinds of shape among N subjects. K is 1 if there are none.

    Attributes
    ----------
    structure : str
    subjects : tuple of str
    labels : array (N,)
        Each subject's cluster, from 1, the largest first.
    probabilities : array (N,)
        Of belonging to that cluster.
    means : array (K, M, 3)
        Each cluster's mean of the aligned shapes, in mm.
    faces : array (F, 3)
    point_labels : tuple of str
        The M points' names, where they are landmarks.
    stability : array (K,)
        Each cluster's mean Jaccard overlap under resampling; NaN if K is 1.
    p_value : float
        Of the hypothesis that the shapes are one Gaussian cloud.
    supported : int
        The number of clusters that the data give. It differs from K only if another was asked for.
    evidence : dict of int to float
        For each number of clusters, the gain in log-likelihood less what chance gives.
    separate : tuple of int
        The numbers of clusters that have gaps between them all.
    dimensions : int
        The number of leading principal components in which the clusters were found.
    scores : array (N, 2)
        For a plot, in mm: along the directions between the clusters' means, and then those of most variance.
    linkage : array (L − 1, 4)
        Ward's tree of the ``leaves``, as SciPy gives it; heights are in mm.
    leaves : array (L,)
        The index of a subject of each person in the tree.
    alignment : {"rigid", "similarity", "none"}
    seed : int
    remarks : tuple of str
    """

    structure: str
    subjects: tuple[str, ...]
    labels: Array
    probabilities: Array
    means: Array
    faces: Array
    point_labels: tuple[str, ...]
    stability: Array
    p_value: float
    supported: int
    evidence: dict[int, float]
    separate: tuple[int, ...]
    dimensions: int
    scores: Array
    linkage: Array
    leaves: Array
    alignment: Alignment
    seed: int
    remarks: tuple[str, ...]

    @property
    def count(self) -> int:
        """K."""
        return len(self.means)

    @property
    def sizes(self) -> Array:
        """(K,) the subjects in each cluster."""
        return np.bincount(self.labels)[1:]

    @property
    def names(self) -> tuple[str, ...]:
        """Of the K clusters, such as "cluster 1"."""
        return tuple(f"cluster {number}" for number in range(1, self.count + 1))

    @property
    def mean(self) -> Surface:
        """Of all the subjects."""
        return Surface(np.average(self.means, axis=0, weights=self.sizes), self.faces)

    @property
    def sentences(self) -> tuple[str, ...]:
        """What was found, in plain words."""
        from shapestudio.analysis.morphometrics.sentences import cluster_findings

        return tuple(cluster_findings(self))

    def column(self, name: str = "cluster") -> ComputedColumn:
        """The clusters as a covariate, for ``with_columns``. Testing shape against it is refused as circular."""
        return ComputedColumn.by_subject(
            name, self.subjects, np.take(self.names, self.labels - 1).tolist(), circular=True
        )


@serial_blas
def find_clusters(
    cohort: Cohort, clusters: int | None = None, align: Alignment = "rigid", seed: int = 0, progress: Progress = SILENT
) -> Clusters:
    """Look for kinds of shape. There are none unless one Gaussian cloud is rejected, and gaps divide the subjects.

    Parameters
    ----------
    cohort : Cohort
        The shapes of one person are averaged, and share a cluster.
    clusters : int, optional
        Divide the subjects into this many, whether or not the data support it.
    align : {"rigid", "similarity", "none"}
        With rigid alignment, size is part of what may tell the kinds apart.
    seed : int
    progress : Progress

    Returns
    -------
    Clusters
    """
    from scipy.cluster.hierarchy import linkage

    _, first_rows, persons = np.unique(cohort.people, return_index=True, return_inverse=True)
    _check(cohort.structure, len(first_rows), clusters, seed)
    progress.update(0.0, "Aligning")
    aligned = align_shapes(cohort.points, align)
    shapes = aligned.reshape(len(aligned), -1) / np.sqrt(aligned.shape[1])
    people = sum_by(persons, shapes) / np.bincount(persons)[:, None]
    # By distance from the mean, so that neither the names nor the order of the subjects change the result.
    order = np.argsort(lengths(people - people.mean(axis=0)).astype(np.float32), kind="stable")
    drawn = order[np.sort(np.random.default_rng(seed).permutation(len(people))[:MAX_SEARCHED])]
    everything = principal_axes(people[drawn] - people[drawn].mean(axis=0), len(drawn))[0]
    if lengths(everything).max() <= _ROUNDING * radius_of(aligned[0]):
        raise ShapeStudioError(f"the {cohort.structure} shapes are all alike once aligned")
    outlying = _outlying(everything)
    scores = _standard_scores(people, drawn[~outlying])
    search = search_clusters(scores[drawn[~outlying]], seed, progress.part(0.1, 0.8))
    grouping = _chosen(search, clusters, len(drawn), cohort.structure)

    memberships, steadiness = np.ones((1, len(people))), np.full(1, np.nan)
    if grouping:
        memberships = grouping.mixture.memberships(scores[:, : grouping.dimensions])
        steadiness = stability(scores[drawn[~outlying]], grouping, seed, progress.part(0.8, 1.0))
    likeliest = memberships.argmax(axis=0)[persons]
    by_size = np.argsort(-np.bincount(likeliest), kind="stable")
    labels = np.argsort(by_size)[likeliest]
    means = sum_by(labels, aligned) / np.bincount(labels)[:, None, None]
    outliers = [cohort.subjects[row] for row in np.flatnonzero(np.isin(persons, drawn[outlying]))]
    return Clusters(
        structure=cohort.structure,
        subjects=cohort.subjects,
        labels=labels + 1,
        probabilities=memberships.max(axis=0)[persons],
        means=means,
        faces=cohort.faces,
        point_labels=() if len(cohort.faces) else point_names(cohort),
        stability=steadiness[by_size],
        p_value=search.p_value,
        supported=search.best.clusters if search.best else 1,
        evidence={count: each.merit for count, each in search.groupings.items()},
        separate=tuple(count for count, each in search.groupings.items() if each.separate),
        dimensions=grouping.dimensions if grouping else scores.shape[1],
        scores=_plot_scores(shapes, means.reshape(len(means), -1), first_rows[drawn]),
        linkage=linkage(everything, "ward"),
        leaves=first_rows[drawn],
        alignment=align,
        seed=seed,
        remarks=(*cohort.remarks, *_notes(len(cohort), len(people), outliers)),
    )


def _check(structure: str, people: int, clusters: int | None, seed: int) -> None:
    if people < 2 * MIN_MEMBERS:
        raise ShapeStudioError(f"clustering {structure} needs at least {2 * MIN_MEMBERS} people, not {people}")
    if clusters is not None and not 1 <= clusters <= MAX_CLUSTERS:
        raise ShapeStudioError(f"choose 1 to {MAX_CLUSTERS} clusters, not {clusters}")
    if seed < 0:
        raise ShapeStudioError(f"the seed must be 0 or more, not {seed}")


def _outlying(scores: Array) -> Array:
    """(N,) those too far from the rest to join a cluster, and too few to be one. They would take up a component."""
    from scipy.spatial.distance import pdist, squareform

    distances = np.sort(squareform(pdist(scores)), axis=1)
    gaps = distances[:, MIN_MEMBERS - 1]
    # The tail of a dense cloud is sparse too, so the gap must also be large beside the cloud itself.
    outlying = gaps > max(_OUTLYING * np.median(gaps), np.median(distances[:, len(scores) // 2]))
    return outlying if np.sum(~outlying) >= 2 * MIN_MEMBERS else np.zeros(len(scores), bool)


def _standard_scores(people: Array, rows: Array) -> Array:
    """(N, D) everybody's scores on the leading components of the ``rows``, in standard deviations."""
    centre = people[rows].mean(axis=0)
    centred = people[rows] - centre
    scores, axes = principal_axes(centred, DIMENSIONS[-1])
    variances = (scores**2).sum(axis=0)
    count = max(1, np.sum(variances >= MIN_VARIANCE_SHARE * np.vdot(centred, centred)))
    signs = np.where((scores[:, :count] ** 3).sum(axis=0) < 0, -1, 1)
    return (people - centre) @ axes[:count].T * signs / np.sqrt(np.maximum(variances[:count], 1e-300) / len(rows))


def _chosen(search: Search, clusters: int | None, size: int, structure: str) -> Grouping | None:
    if clusters is None:
        return search.best
    if clusters > 1 and clusters not in search.groupings:
        raise ShapeStudioError(
            f"the {structure} shapes do not divide into {clusters} clusters of at least {min_members(size)}; "
            "ask for fewer"
        )
    return search.groupings.get(clusters)


def _plot_scores(shapes: Array, means: Array, sample: Array) -> Array:
    """(N, 2) along the directions in which the ``means`` differ most, then those in which the ``sample`` does."""
    centred = shapes - shapes.mean(axis=0)
    between = principal_axes(means - means.mean(axis=0), min(2, len(means) - 1))[1]
    rest = centred[sample] - centred[sample] @ between.T @ between
    return centred @ np.vstack([between, principal_axes(rest, 2)[1]])[:2].T


def _notes(shapes: int, people: int, outliers: list[str]) -> list[str]:
    notes = []
    if people < shapes:
        notes.append(
            f"The {shapes:,} shapes are of {people:,} people. Each person's are averaged, and share a cluster."
        )
    if people > MAX_SEARCHED:
        notes.append(
            f"Clusters were sought among {MAX_SEARCHED} people drawn at random; the others join the likeliest."
        )
    if outliers:
        notes.append(
            f"Far from all others, so not used to find clusters, and put with the likeliest: "
            f"{listed(outliers, most=20)}."
        )
    return notes
