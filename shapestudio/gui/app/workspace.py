"""The open study's part of the window: a panel on the left, and the 3D view among that panel's charts."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QSizePolicy, QSplitter, QStackedWidget, QWidget

from shapestudio.figures.scenes.scene import VIEWS, view_name
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.registry import panel_class
from shapestudio.gui.widgets.controls import Dropdown, ScrollingText, column, icon_button, row, text_button

_PANEL_WIDTH, _MIN_PANEL_WIDTH = 340, 310
# A splitter divides its room in the ratio of the sizes that it is given, if they add up to more than it has.
_WHOLE = 10_000
_SETTLING_MILLISECONDS = 15


class Workspace(QSplitter):
    """Holds each step's panel once it has been opened. ``title`` is that of the open step, if there is one."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.panels: dict[str, Panel] = {}
        self.title = ""
        self._context = context
        self._sizes: dict[str, tuple[list[int], list[int]]] = {}
        self._controls, self._beside, self._below = QStackedWidget(), QStackedWidget(), QStackedWidget()
        self.structure = Dropdown(lambda: context.session.choose(self.structure.value))
        self._chooser = row(QLabel("Structure"), self.structure)
        self._chooser.setContentsMargins(12, 8, 12, 2)
        self._chooser.layout().setStretch(1, 1)  # type: ignore[union-attr]
        self._across = _splitter(
            Qt.Orientation.Horizontal, self._beside, column(self._view_buttons(), _ViewFrame(context.viewport))
        )
        self._down = _splitter(Qt.Orientation.Vertical, self._across, self._below)
        self.remarks = ScrollingText()
        self.remarks.setObjectName("remarks")
        self.remarks.hide()
        left = column(self._chooser, self._controls, self.remarks)
        left.setMinimumWidth(_MIN_PANEL_WIDTH)
        for widget in (left, self._down):
            self.addWidget(widget)
        self.setHandleWidth(1)
        self.setChildrenCollapsible(False)
        self.setStretchFactor(1, 1)
        self.setSizes([_PANEL_WIDTH, 1000])
        context.viewport.clicked.connect(lambda key, point: self.panel.picked(key, point) if self.panel else None)

    @property
    def panel(self) -> Panel | None:
        """That of the open step."""
        return self.panels.get(self.title)

    def open(self, title: str) -> None:
        """Show the step with this title."""
        if title == self.title:
            return
        self.leave()
        if title not in self.panels:
            self.panels[title] = panel_class(title)(self._context)
            self.panels[title].below_wanted.connect(self._show_below)
        self.title, panel = title, self.panels[title]
        for stack, widget in ((self._controls, panel), (self._beside, panel.beside), (self._below, panel.below)):
            if widget and stack.indexOf(widget) < 0:
                stack.addWidget(widget)
            if widget:
                stack.setCurrentWidget(widget)
            stack.setVisible(widget is not None)
        self._context.viewport.say("")
        self._divide(panel)
        self.refresh()

    def _show_below(self, shown: bool) -> None:
        if self.panel and shown == self._below.isHidden():
            self._below.setVisible(shown)
            self._divide(self.panel)

    def _divide(self, panel: Panel) -> None:
        beside, below = (round(_WHOLE * share) for share in panel.shares)
        across, down = self._sizes.get(self.title, ([beside, _WHOLE - beside], [_WHOLE - below, below]))
        self._across.setSizes(across)
        self._down.setSizes(down)

    def leave(self) -> None:
        """Close the open step, and clear what it put outside its panel."""
        if self.panel:
            self.panel.leave()
            self._context.session.look_away()
            self._context.jobs.drop("film")
            self._context.viewport.grip = None
            self._context.viewport.probed.emit("")
            if all(self._down.sizes()):
                self._sizes[self.title] = self._across.sizes(), self._down.sizes()
        self.title = ""

    def forget_panels(self) -> None:
        """A new study starts with fresh controls."""
        self.leave()
        for panel in self.panels.values():
            panel.dispose()
        self.panels.clear()

    def refresh(self) -> None:
        """Bring the open panel up to date with the study."""
        session = self._context.session
        self.structure.offer(session.structures)
        self.structure.select(session.structure)
        if self.panel:
            self._chooser.setVisible(self.panel.has_structure and len(session.structures) > 1)
            self._context.viewport.linked = session.cohort
            self.panel.refresh()
            if session.cohort_status:
                self._show_remarks(self.panel)

    def _show_remarks(self, panel: Panel) -> None:
        """Who was left out comes first, since the notes may fill the few lines that show."""
        cohorts = list(panel.cohorts_shown()) if panel.shows_remarks else []
        notes = {note for cohort in cohorts for note in cohort.notes}
        remarks = dict.fromkeys(remark for cohort in cohorts for remark in cohort.remarks)
        self.remarks.say(sorted(remarks, key=lambda remark: remark in notes))
        self.remarks.setVisible(bool(remarks))

    def _view_buttons(self) -> QWidget:
        viewport = self._context.viewport
        buttons = [icon_button("fit-to-screen-outline", "Fit to the view (R)", viewport.reset_view)]
        sides = {side: text_button("") for side in VIEWS}
        for side, each in sides.items():
            each.clicked.connect(lambda _=False, side=side: viewport.look_from(side))

        def name_sides(anatomical: bool) -> None:
            for side, each in sides.items():
                name = view_name(side, anatomical)
                each.setText(side[0] if anatomical else name.split()[-1])
                unnamed = f"{name}. Which way is anterior is not known; the Region step sets it"
                each.setToolTip(f"View from the {side.lower()} side" if anatomical else unnamed)

        name_sides(False)
        viewport.axes_named.connect(name_sides)
        self.view_buttons = sides
        buttons += sides.values()
        bar = row(*buttons)
        bar.layout().addStretch(1)  # type: ignore[union-attr]
        bar.setFixedHeight(buttons[0].sizeHint().height())
        return bar


class _ViewFrame(QWidget):
    """Resizes the 3D view once the layout has settled, since each resize costs it several frames' time."""

    def __init__(self, view: QWidget) -> None:
        super().__init__()
        view.setParent(self)
        self.setMinimumSize(view.minimumSize())
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._timer = QTimer(self, singleShot=True, interval=_SETTLING_MILLISECONDS)
        self._timer.timeout.connect(lambda: view.resize(self.size()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._timer.start()


def _splitter(orientation: Qt.Orientation, *widgets: QWidget) -> QSplitter:
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=1)
    for widget in widgets:
        splitter.addWidget(widget)
    return splitter
