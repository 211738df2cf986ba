"""The lines that join landmarks in pictures. They are part of no result."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from shapestudio.analysis.morphometrics.point_names import index_pairs, point_names
from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort


def with_links(cohort: Cohort, links: Iterable[Sequence[str | int]], known_only: bool = False) -> Cohort:
    """Join landmarks by lines, in every picture of the cohort and of its models.

    Parameters
    ----------
    cohort : Cohort
        Of landmarks, without faces.
    links : iterable of (str, str)
        The points' names, or their numbers from 1.
    known_only : bool
        Whether to pass over a link to a point that the cohort lacks, and not refuse it.

    Returns
    -------
    Cohort
    """
    links = list(links)
    if not links or (known_only and len(cohort.faces)):
        return cohort
    if len(cohort.faces):
        raise ShapeStudioError(f"links are for landmarks, and {cohort.structure} is a surface")
    names = point_names(cohort)
    if known_only:
        links = [pair for pair in links if all(names.count(str(name)) == 1 for name in pair)]
    return replace(cohort, links=frozen(np.reshape(index_pairs(links, cohort), (-1, 2)), np.int32))


def nearest_links(points: Array) -> Array:
    """(M − 1, 2) the shortest lines that connect all ``points`` (M, 3): their minimum spanning tree."""
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial.distance import pdist, squareform

    # Adding to every distance changes no tree, and keeps a distance of zero from meaning "no line".
    return np.column_stack(minimum_spanning_tree(squareform(pdist(points) + 1)).nonzero())
