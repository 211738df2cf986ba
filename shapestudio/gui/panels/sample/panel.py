"""A virtual cohort drawn from the model."""

from functools import partial
from pathlib import Path

from shapestudio.core.limits import MAX_SUBJECTS
from shapestudio.core.progress import Progress
from shapestudio.figures.scenes.scores import sample_gallery
from shapestudio.geometry.solids.tetrahedra import mesher_obstacle
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.norms_form import GivenForm, NormsForm
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Number,
    Slider,
    Text,
    Tick,
    allow,
    button,
    sentence,
)
from shapestudio.gui.widgets.pager import Pager
from shapestudio.models.virtual.cohort import DEFAULT_LIMIT, VirtualCohort
from shapestudio.models.virtual.meshes import MAX_POINTS
from shapestudio.study.export.scores import write_virtual_cohort
from shapestudio.study.results.scores import FULL_MODEL, SAMPLE, SampleOptions

_MAX_SEED = 999_999
_LIMITS = 0.5, 5.0, 0.5  # standard deviations: the lowest, the highest and the step


class SamplePanel(Panel):
    """The wishes for a virtual cohort, beside a gallery of its shapes."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._drawn: VirtualCohort | None = None
        self.count = Number(self.refresh, 1, MAX_SUBJECTS, SampleOptions.count)
        self.seed, self.points = Number(self.refresh, 0, _MAX_SEED, 0), Number(self.refresh, 0, MAX_POINTS, 0)
        self.points.setSpecialValueText("The model's own")
        self.limit = Slider(self.refresh, *_LIMITS)
        self.limit.set(DEFAULT_LIMIT)
        self.tetrahedra = Tick("Fill with tetrahedra", self.refresh)
        self.intersections = Tick("Allow self-intersections", self.refresh)
        allow(self.tetrahedra, sentence(mesher_obstacle()))
        self.norms, self.given, self._pager = NormsForm(context), GivenForm(self.refresh), Pager(self.refresh)
        self.run = button("Draw the shapes", self._run, primary=True)
        self.status, self.finding = Text(kind="warning"), Text(kind="finding")
        self.stack(
            CollapsibleSection("Virtual cohort").add(
                ("Shapes", self.count),
                ("Limit, in SD", self.limit),
                ("Seed", self.seed),
                ("Points", self.points),
                self.tetrahedra,
                self.intersections,
                self.run,
                self._pager,
                self.status,
                self.finding,
            ),
            CollapsibleSection("Given").add(Text("All the shapes will have the values that you enter."), self.given),
            self.norms,
        )

    def refresh(self) -> None:
        session, model = self.session, self.norms.model()
        result = session.result(SAMPLE, session.structure)
        if model:
            self.given.offer(model, with_measurements=True)
        if model and result.value is not self._drawn:
            self._drawn = result.value
            self._show_options(result.options or SampleOptions())
        allow(self.run, "Wait for it, or cancel it" if result.running else "" if model else "There is no model yet")
        self.status.say(sentence(session.failure(FULL_MODEL.key(session.structure))) or result.warning)
        drawn, colour = result.value, session.colour()
        self.finding.say(" ".join([drawn.summary, *drawn.notes]) if drawn else "")
        page = self._pager.page_of(range(len(drawn) if drawn else 0))
        if not drawn:
            self.show_mean()
            return
        shown = drawn, page, colour, bool(model and model.anatomical)
        if scene := session.need("samples", shown, "", partial(sample_gallery, *shown)):
            self.view3d.show_scene(scene)

    def exports(self) -> dict[str, Action]:
        drawn, inputs = self.session.result(SAMPLE, self.session.structure).current, self.session.study.sources
        if not drawn:
            return {}

        def write(folder: Path, kind: str, progress: Progress) -> None:
            write_virtual_cohort(folder, drawn, kind, inputs, progress)

        title = "Export the virtual cohort"
        if len(drawn.mesh.tetrahedra):
            export = partial(
                self.exporter.folder, title, "*.vtu", lambda folder, progress: write(folder, "vtu", progress)
            )
        else:
            export = partial(self.exporter.mesh_folder, title, write)
        return {"Virtual cohort…": export}

    def _show_options(self, options: SampleOptions) -> None:
        self.count.set(options.count)
        self.seed.set(options.seed)
        self.limit.set(options.limit)
        self.points.set(options.points or 0)
        self.tetrahedra.set(options.tetrahedra)
        self.intersections.set(options.allow_intersections)
        self.given.fill(dict(options.given))

    def _run(self) -> None:
        options = SampleOptions(
            self.count.value(),
            self.seed.value(),
            self.limit.value,
            self.given.given,
            self.points.value() or None,
            self.tetrahedra.isChecked(),
            self.intersections.isChecked(),
        )
        self.session.compute(SAMPLE, self.session.structure, options)
        self.refresh()
