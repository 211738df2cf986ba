"""The Evaluate panel's charts: errors, model quality and outliers. The last two are computed when opened."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QTabWidget

from shapestudio.analysis.evaluation.model_quality import ModelQuality
from shapestudio.analysis.evaluation.outliers import Outliers, find_outliers
from shapestudio.analysis.evaluation.reconstruction import Evaluation
from shapestudio.core.progress import Progress
from shapestudio.figures.charts.errors import ErrorPoint
from shapestudio.figures.charts.quality import outlier_chart, quality_chart
from shapestudio.gui.panels.base import Panel
from shapestudio.gui.widgets.chart_view import ChartView
from shapestudio.gui.widgets.controls import Action, sentence
from shapestudio.study.export.statistics import write_model_quality, write_outliers
from shapestudio.study.results.evaluation import MODEL_QUALITY


class QualityPages(QTabWidget):
    """``result_clicked`` is given a point of a curve, and ``subject_clicked`` the name of a subject."""

    def __init__(
        self,
        panel: Panel,
        errors: ChartView,
        result_clicked: Callable[[ErrorPoint], object],
        subject_clicked: Callable[[str], object],
    ) -> None:
        super().__init__()
        self._panel = panel
        self._quality: ModelQuality | None = None
        self._outliers: Outliers | None = None
        self.quality = panel.chart_view("Model quality curves", result_clicked)
        self.outliers = panel.chart_view("Outlier chart", subject_clicked)
        for view, title in ((errors, "Errors"), (self.quality, "Model quality"), (self.outliers, "Outliers")):
            self.addTab(view, title)
        self.currentChanged.connect(lambda _: panel.refresh())

    def refresh(self, evaluations: Sequence[Evaluation]) -> None:
        """``evaluations`` are the current ones."""
        session = self._panel.session
        cohort, study = session.cohort, session.study
        evaluation = next((each for each in evaluations if each.structure == session.structure), None)
        self._quality = self._outliers = None
        if self.currentWidget() is self.quality and evaluation:
            self._quality = session.ensure(MODEL_QUALITY, session.structure)
        if self.currentWidget() is self.outliers and cohort:
            alignment, table, pair_by = study.settings.alignment, study.covariates, study.comparison.pair_by

            def work(progress: Progress) -> Outliers:
                people = table.join(cohort.identities).people(pair_by) if table and pair_by else None
                return find_outliers(cohort, alignment, progress, people)

            self._outliers = session.need("outliers", (cohort, alignment, pair_by, pair_by and table), "Outliers", work)
        if self._quality:
            self.quality.show_chart(self._quality, partial(quality_chart, self._quality))
        else:
            failure = session.result(MODEL_QUALITY, session.structure).failure
            self.quality.clear(sentence(failure) or ("Computing…" if evaluation else "Compare the methods first."))
        if self._outliers:
            self.outliers.show_chart(self._outliers, partial(outlier_chart, self._outliers))
        else:
            self.outliers.clear(
                sentence(session.failure("outliers")) or ("Computing…" if cohort else "This needs a cohort.")
            )

    def exports(self) -> dict[str, Action]:
        """The table of the open page."""
        export, quality, outliers = self._panel.exporter.table, self._quality, self._outliers
        if quality:
            return {
                "Model quality table…": partial(
                    export, "Export", "quality", lambda path, _: write_model_quality(path, quality)
                )
            }
        if outliers:
            return {
                "Outlier table…": partial(export, "Export", "outliers", lambda path, _: write_outliers(path, outliers))
            }
        return {}
