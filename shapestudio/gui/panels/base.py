"""What every panel is made of."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QScrollArea, QVBoxLayout, QWidget

from shapestudio.core.arrays import Array
from shapestudio.core.shapes import Cohort
from shapestudio.figures.scenes.scene import Cell, Layer, Scene
from shapestudio.gui.app.dialogs import Dialogs
from shapestudio.gui.app.exporter import Exporter
from shapestudio.gui.app.jobs import CANCELLED, Jobs
from shapestudio.gui.app.session import Session
from shapestudio.gui.viewport.view import Viewport
from shapestudio.gui.widgets.chart_view import ChartView
from shapestudio.gui.widgets.controls import Action, sentence
from shapestudio.gui.widgets.theme import Appearance
from shapestudio.study.results.models import MODEL


@dataclass(frozen=True)
class Context:
    """The parts of the window that a panel may use.

    ``notify`` shows notices, ``go_to`` opens a step by its title, and ``open_paths`` does what a drop does.
    """

    session: Session
    jobs: Jobs
    viewport: Viewport
    appearance: Appearance
    dialogs: Dialogs
    exporter: Exporter
    notify: Callable[[list[str]], None]
    go_to: Callable[[str], None]
    open_paths: Callable[[list[Path]], None]

    def browse_files(self, title: str = "Open shapes, a table, a model or a project") -> None:
        """Ask for files, and do with them what a drop would."""
        if paths := self.dialogs.files(title):
            self.open_paths(paths)

    def browse_folder(self, title: str = "Open a folder of shapes") -> None:
        """Ask for a folder, and do with it what a drop would."""
        if folder := self.dialogs.folder(title):
            self.open_paths([folder])


class Panel(QScrollArea):
    """The controls of one step. ``beside`` and ``below`` are what it shows to the left of the 3D view and under it.

    A panel builds its controls in ``__init__``, passes them to ``stack``, and implements ``refresh``. It disables a
    control with ``allow`` and does not hide it, so that the others stay where they are.
    """

    below_wanted = Signal(bool)
    # The share of the width that ``beside`` takes, and of the height that ``below`` takes.
    shares = (0.5, 0.36)
    # Whether the structure chooser above the panel means anything to it.
    has_structure = True
    # Whether the remarks of ``cohorts_shown``, such as who was left out, stand under the panel.
    shows_remarks = True

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.session, self.jobs = context.session, context.jobs
        self.view3d, self.exporter = context.viewport, context.exporter
        self.beside: QWidget | None = None
        self.below: QWidget | None = None
        self._charts: dict[str, ChartView] = {}
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_below(self, shown: bool) -> None:
        """For a panel whose ``below`` is empty until there is a result."""
        self.below_wanted.emit(shown)

    def refresh(self) -> None:
        """Bring the controls and the view up to date. Called on every change while the panel is shown."""
        raise NotImplementedError

    def cohorts_shown(self) -> Iterable[Cohort]:
        """Those that the panel's results come from; by default, that of the current structure."""
        return [cohort] if (cohort := self.session.cohort) else []

    def leave(self) -> None:
        """Another panel takes over the view."""

    def dispose(self) -> None:
        """Delete the panel and its charts."""
        for view in self._charts.values():
            view.clear()
        for widget in filter(None, (self.beside, self.below, self)):
            widget.deleteLater()

    def picked(self, key: Any, point: Array) -> None:
        """A click on a shape in the view."""

    def take(self, paths: list[Path]) -> bool:
        """Claim a drop that would otherwise join the study."""
        return False

    def exports(self) -> dict[str, Action]:
        """What can be exported now, by menu text."""
        return {
            f"{title}…": lambda chart=view.chart: self.exporter.chart(chart)  # type: ignore[misc]
            for title, view in self._charts.items()
            if view.chart
        }

    def chart_view(self, title: str, clicked: Callable[[Any], object] | None = None) -> ChartView:
        """A place for a chart, which the Export menu then offers under ``title``."""
        view = self._charts[title] = ChartView(self.jobs, self.context.appearance, clicked)
        return view

    def stack(self, *widgets: QWidget, stretched: QWidget | None = None) -> None:
        """Fill the panel from the top."""
        holder = QWidget()
        layout = QVBoxLayout(holder)
        layout.setContentsMargins(10, 2, 10, 6)
        layout.setSpacing(4)
        for widget in widgets:
            layout.addWidget(widget, int(widget is stretched))
        if stretched is None:
            layout.addStretch(1)
        self.setWidget(holder)

    def show_mean(self) -> None:
        """For a panel that has nothing of its own to show yet."""
        if model := self.session.model():
            cell = Cell((Layer(model.mean, self.session.colour()),))
            self.view3d.show_scene(
                Scene((cell,), caption=f"Mean {model.structure}", framing=model, anatomical=model.anatomical)
            )
        else:
            self.wait_for_model()

    def wait_for_model(self) -> None:
        """Say in the view why the current structure has no model yet."""
        self.wait_for(MODEL.key(self.session.structure), "Fitting the model…")

    def wait_for(self, slot: Hashable, doing: str) -> None:
        """Say in the view why a result is not there. While it is only under way, the last shape stays."""
        failure = self.session.failure(slot)
        if failure == CANCELLED:
            self.view3d.say("Cancelled. Press F5 to compute it again.")
        elif reason := failure or self.session.obstacle():
            self.view3d.say(sentence(reason))
        elif not self.view3d.scene_renderer.scene.cells:
            self.view3d.say(doing)
