"""The rows of the Landmarks step's two tables."""

import numpy as np

from shapestudio.gui.widgets.table import Row
from shapestudio.study.anatomy.sources import LandmarkSources
from shapestudio.study.anatomy.transferred import TransferredLandmarks, mean_of

LANDMARK_HEADER = ("Name", "Disagreement", "Error (mm)")
SUBJECT_HEADER = ("Subject", "Disagreement (mm)", "Largest at", "Leave-one-out error (mm)", "Notes")


def landmark_rows(sources: LandmarkSources, found: TransferredLandmarks | None, structure: str) -> list[Row]:
    """The landmarks of one structure, and those that have not been given one yet."""
    known = {row[0]: row for row in found.summary()} if found else {}
    return [
        Row([name, *(map(_figure, known[name][3:5]) if name in known else ("", ""))], name)
        for name in sources.names
        if name not in known or known[name][1] == structure
    ]


def subject_rows(found: TransferredLandmarks, structure: str) -> list[Row]:
    """Those that most need a look come first: the doubtful, and then by their largest disagreement."""
    columns = [column for column, own in enumerate(found.structures) if own == structure]
    if not columns:
        return []
    spreads = np.nan_to_num(found.disagreement[:, columns])
    order = np.lexsort([-spreads.max(axis=1), [subject not in found.doubts for subject in found.subjects]])
    rows = []
    for row in order:
        subject = found.subjects[row]
        worst = f"{found.names[columns[spreads[row].argmax()]]} ({_figure(spreads[row].max())})"
        moved = ", ".join(found.moved.get(subject, ()))
        notes = ["source" * bool(found.given[row].any()), moved and f"moved: {moved}", found.doubts.get(subject)]
        figures = (_figure(mean_of(each[row, columns])) for each in (found.disagreement, found.errors))
        cells = [subject, next(figures), worst if spreads[row].any() else "–", next(figures)]
        rows.append(Row([*cells, "; ".join(filter(None, notes))], subject, bold=subject in found.doubts))
    return rows


def _figure(value: float) -> str:
    return f"{value:.3g}" if np.isfinite(value) else "–"
