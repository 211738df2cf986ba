"""Pairs of a cohort's landmarks, from a table."""

from pathlib import Path

from shapestudio.analysis.morphometrics.point_names import index_pairs, point_names, rows_by_name
from shapestudio.core.errors import FileError
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import folded
from shapestudio.formats.points.pairs import read_point_pairs


def read_pairs(path: str | Path, cohort: Cohort) -> tuple[tuple[str, str], ...]:
    """Read the landmarks that mirror each other, or that are joined by links.

    Parameters
    ----------
    path : str or Path
        A text table with two points a row, by name or by number from 1. A heading is optional.
    cohort : Cohort
        Whose landmarks they are.

    Returns
    -------
    tuple of (str, str)
        The names as the cohort spells them, for ``measure_asymmetry`` or ``with_links``.
    """
    if len(cohort.faces):
        raise FileError(path, f"would pair landmarks, but {cohort.structure} is a surface")
    names = point_names(cohort)
    known = rows_by_name(names)
    pairs = index_pairs(read_point_pairs(Path(path), lambda cell: folded(cell) in known), cohort)
    return tuple((names[first], names[second]) for first, second in pairs)
