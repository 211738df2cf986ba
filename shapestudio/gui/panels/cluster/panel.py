"""Whether the subjects fall into kinds of shape."""

from functools import partial

from shapestudio.analysis.morphometrics.cluster_search import MAX_CLUSTERS
from shapestudio.analysis.morphometrics.clusters import Clusters
from shapestudio.figures.charts.morphometrics import cluster_chart, dendrogram_chart
from shapestudio.figures.scenes.morphometrics import cluster_scene, member_scene
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.selection_form import SelectionForm
from shapestudio.gui.panels.settings_form import SettingsForm
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Dropdown, Text, allow, button, row, sentence
from shapestudio.study.export.morphometrics import write_clusters
from shapestudio.study.results.clusters import CLUSTERS, ClusterOptions

_COUNTS = {None: "From the data"} | {count: str(count) for count in range(2, MAX_CLUSTERS + 1)}


class ClusterPanel(Panel):
    """The clusters' mean shapes, above the score plot and the dendrogram. A click on either shows that subject."""

    shares = (0.5, 0.42)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._found: Clusters | None = None
        self._subject = ""
        self.form, self.count = SettingsForm(self.session), Dropdown(self.refresh, _COUNTS)
        self.run = button("Look for clusters", self._run, primary=True)
        self.status, self.finding = Text(kind="warning"), Text(kind="finding")
        self.means = button("Show the mean shapes", partial(self._show, ""))
        self.scores = self.chart_view("Score plot", self._show)
        self.dendrogram = self.chart_view("Dendrogram", self._show)
        self.selections = SelectionForm(context, self.scores)
        self.below = row(self.scores, self.dendrogram)
        self.stack(
            CollapsibleSection("Clusters").add(
                ("Number", self.count), ("Alignment", self.form.alignment), self.run, self.means
            ),
            self.selections,
            self.status,
            self.finding,
        )

    def refresh(self) -> None:
        session = self.session
        result = session.result(CLUSTERS, session.structure)
        if result.value is not self._found:
            self._found, self._subject = result.value, ""
            self.count.select(result.options.count if result.options else None)
        self.form.refresh()
        self.selections.refresh()
        no_cohort = "" if session.cohort else sentence(session.obstacle()) or "Clusters need a cohort."
        allow(self.run, no_cohort or ("Wait for the search, or cancel it." if result.running else ""))
        allow(self.means, "" if self._subject else "Click a subject in a chart to see it beside its cluster's mean.")
        self.status.say(result.warning)
        self._draw(is_current=result.current is not None)

    def exports(self) -> dict[str, Action]:
        found, inputs = self.session.result(CLUSTERS, self.session.structure).current, self.session.study.sources
        if not found:
            return {}
        write = partial(
            self.exporter.mesh_folder,
            "Export the clusters",
            lambda folder, kind, _: write_clusters(folder, [found], kind, inputs),
        )
        return {"Clusters and their mean shapes…": write, **super().exports()}

    def _draw(self, is_current: bool) -> None:
        found, cohort = self._found, self.session.cohort
        if not found:
            self.finding.say("")
            self.scores.clear("The subjects' scores will be drawn here.")
            self.dendrogram.clear("The dendrogram will be drawn here.")
            self.show_mean()
            return
        covariate = [f"“cluster of {found.structure}” is now a covariate."] if is_current and found.count > 1 else []
        own_remarks = [remark for remark in found.remarks if not cohort or remark not in cohort.remarks]
        self.finding.say("\n\n".join([*found.sentences, *covariate, *own_remarks]))
        ringed = (self._subject,) if self._subject else self.selections.chosen
        self.scores.show_chart((found, ringed), partial(cluster_chart, found, ringed))
        self.dendrogram.show_chart(found, partial(dendrogram_chart, found))
        if is_current and cohort and self._subject:
            self.view3d.show_scene(member_scene(found, cohort, self._subject))
        else:
            self.view3d.show_scene(cluster_scene(found))

    def _show(self, subject: str) -> None:
        self._subject = subject
        self.refresh()

    def _run(self) -> None:
        self.session.compute(CLUSTERS, self.session.structure, ClusterOptions(self.count.value))
        self.refresh()
