"""Results as a notebook shows them."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from io import BytesIO
from itertools import islice

from shapestudio.analysis.evaluation.reconstruction import Evaluation
from shapestudio.analysis.evaluation.verdict import verdict
from shapestudio.analysis.statistics.results import Association
from shapestudio.analysis.statistics.sentences import findings, sample_notes
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import counted
from shapestudio.figures.canvas import Chart, FigureStyle, write_chart
from shapestudio.figures.charts.errors import error_chart
from shapestudio.figures.charts.model import scree_chart
from shapestudio.models.norms.score import Score
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.export.data_frames import table_of
from shapestudio.study.steps.scoring import findings_of, verdict_of
from shapestudio.study.steps.statistics import Answer

_MAX_ROWS = 20
_ON_SCREEN = FigureStyle(dpi=100)


def html_of(value: object) -> str:
    """A result's sentences, and then its chart or the first rows of its table."""
    if isinstance(value, Answer):
        value = value.association
    return "".join(f"<p>{escape(each)}</p>" for each in _sentences(value)) + _body(value)


def _sentences(value: object) -> tuple[str, ...]:
    match value:
        case Cohort():
            size = f"{counted(len(value), 'subject')} of {counted(value.points.shape[1], 'point')}"
            return f"{value.structure}: {size}.", *value.remarks
        case ShapeModel():
            size = f"{counted(len(value.mode_names), 'mode')} on {counted(len(value.mean.points), 'point')}"
            return (f"A shape model of {value.structure}: {size}.",)
        case Evaluation():
            return verdict(value), *value.notes
        case Association():
            return *findings(value), *sample_notes(value)
        case Score():
            return verdict_of(value), *findings_of(value)
    return *getattr(value, "sentences", ()), *getattr(value, "remarks", ()), *getattr(value, "notes", ())


def _body(value: object) -> str:
    match value:
        case Chart():
            file = BytesIO()
            write_chart(file, value, "png", _ON_SCREEN)
            return f'<img alt="{escape(value.name)}" src="data:image/png;base64,{b64encode(file.getvalue()).decode()}">'
        case ShapeModel():
            return _body(scree_chart(value))
        case Evaluation():
            return _body(error_chart([value]))
        case Cohort() | Score():
            return ""
    table = table_of(value)
    rows = [_row("th", table), *(_row("td", row) for row in islice(zip(*table.values(), strict=True), _MAX_ROWS))]
    more = max(map(len, table.values())) - _MAX_ROWS
    return f"<table>{''.join(rows)}</table>" + (f"<p>And {counted(more, 'more row')}.</p>" if more > 0 else "")


def _row(tag: str, cells: Iterable[object]) -> str:
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in texts)}</tr>"
