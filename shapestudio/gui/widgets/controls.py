"""Small controls that the panels share."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QRect, QSignalBlocker, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QSlider,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from shapestudio.gui.widgets.theme import icon

Action = Callable[[], object]
# Words that open a refusal and are never a name, so that they can be given a capital.
_PLAIN_OPENINGS = ("a", "all", "choose", "compare", "each", "every", "no", "the", "there", "this")
_MAX_SCROLLING_LINES = 4
# Page Up and Page Down move a slider by one of this many parts.
_SLIDER_PAGES = 12


def tip(text: str) -> str:
    """A tooltip that Qt will not take for markup, whatever names it holds."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def allow(widget: QWidget, why_not: str) -> None:
    """Enable a control, or disable it with the reason as its tooltip."""
    if widget.isEnabled():
        widget.setProperty("usual_tip", widget.toolTip())
    widget.setEnabled(not why_not)
    widget.setToolTip(tip(why_not) or widget.property("usual_tip"))


def sentence(message: str) -> str:
    """A refusal as a sentence. One that opens with a name or a path keeps its letter case."""
    if message.partition(" ")[0] in _PLAIN_OPENINGS:
        message = message[0].upper() + message[1:]
    return message if not message or message.endswith((".", "?", "…")) else f"{message}."


class Text(QLabel):
    """Wrapped plain text.

    Parameters
    ----------
    text : str
    kind : {"note", "warning", "finding"}
        Its style.
    lines : int
        The room that it keeps however little it says. Give text that has controls under it enough, so that they do
        not move when it changes. With 0 it takes no room while empty.
    """

    def __init__(self, text: str = "", kind: str = "note", lines: int = 0) -> None:
        super().__init__()
        self._keeps_room = lines > 0
        self.setObjectName(kind)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setMinimumWidth(1)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setText(text)
        if self._keeps_room:
            self.setMinimumHeight(self.fontMetrics().size(0, "\n".join(["X"] * lines)).height())
            self.setAlignment(Qt.AlignmentFlag.AlignTop)
        elif not text:
            self.hide()

    def say(self, text: str) -> None:
        """Replace the text."""
        self.setText(text)
        self.setVisible(bool(text) or self._keeps_room)


class ScrollingText(QPlainTextEdit):
    """Read-only paragraphs that take the height they need, up to a few lines, and then scroll."""

    def __init__(self) -> None:
        super().__init__(readOnly=True)
        self.setAcceptDrops(False)
        self._paragraphs: Sequence[str] = ()

    def say(self, paragraphs: Sequence[str]) -> None:
        """Replace the text."""
        if paragraphs != self._paragraphs:
            self._paragraphs = paragraphs
            self.setPlainText("\n".join(paragraphs))
            self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        metrics, margins = self.fontMetrics(), 2 * round(self.document().documentMargin())
        room = QRect(0, 0, self.viewport().width() - margins, 0)
        start = "\n".join(self._paragraphs[:_MAX_SCROLLING_LINES])
        lines = round(metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, start).height() / metrics.lineSpacing())
        self.setFixedHeight((min(lines, _MAX_SCROLLING_LINES) + 1) * metrics.lineSpacing())


class Dropdown(QComboBox):
    """A drop-down of values. ``chosen`` is called only when the user chooses."""

    def __init__(self, chosen: Action, options: Mapping[Any, str] | None = None) -> None:
        super().__init__()
        self._options: dict[Any, str] = {}
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.offer(options or {})
        self.currentIndexChanged.connect(lambda _: chosen())

    def offer(self, options: Mapping[Any, str] | Iterable[str]) -> None:
        """Replace the options, keeping the choice if it is still among them."""
        labels = dict(options) if isinstance(options, Mapping) else {name: name for name in options}
        if list(labels.items()) != list(self._options.items()):
            before, self._options = self.value, labels
            with QSignalBlocker(self):
                self.clear()
                self.addItems(list(labels.values()))
            self.select(before)

    @property
    def value(self) -> Any:
        """The chosen option; None if there are none."""
        return list(self._options)[self.currentIndex()] if self._options and self.currentIndex() >= 0 else None

    def select(self, value: Any) -> None:
        """Choose this value, if it is on offer, without calling ``chosen``."""
        if value in self._options:
            with QSignalBlocker(self):
                self.setCurrentIndex(list(self._options).index(value))


class Number(QSpinBox):
    """``changed`` is called only for the user's changes, once typing ends."""

    def __init__(self, changed: Action, low: int, high: int, value: int) -> None:
        super().__init__()
        self.setKeyboardTracking(False)
        self.lineEdit().setAcceptDrops(False)
        self.set(value, high, low)
        self.valueChanged.connect(lambda _: changed())

    def set(self, value: int, high: int | None = None, low: int | None = None) -> None:
        """Set the value, and either limit, without calling ``changed``."""
        with QSignalBlocker(self):
            self.setRange(self.minimum() if low is None else low, self.maximum() if high is None else high)
            if value != self.value():
                self.setValue(value)


class Entry(QLineEdit):
    """``entered`` is called when editing ends with a change. Dropped files pass through to the window."""

    def __init__(self, hint: str, entered: Action) -> None:
        super().__init__(placeholderText=hint)
        self.setAcceptDrops(False)
        self.editingFinished.connect(lambda: entered())


class Tick(QCheckBox):
    """A check box. ``toggled`` is called only for the user's changes."""

    def __init__(self, text: str, toggled: Action, on: bool = False) -> None:
        super().__init__(text.replace("&", "&&"))
        self.setChecked(on)
        self.toggled.connect(lambda _: toggled())

    def set(self, on: bool) -> None:
        """Tick or untick it without calling ``toggled``."""
        with QSignalBlocker(self):
            self.setChecked(on)


class Slider(QWidget):
    """A slider over real values in steps of ``step``, with its value written beside it."""

    def __init__(self, moved: Action, low: float, high: float, step: float, form: str = "{:g}") -> None:
        super().__init__()
        self._step, self._form = step, form
        self.bar = QSlider(Qt.Orientation.Horizontal)
        self._reading = QLabel()
        self._reading.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._reading.setMinimumWidth(self.fontMetrics().horizontalAdvance(form.format(-abs(high)) + " "))
        row(self.bar, self._reading, parent=self)
        self.set_range(low, high)
        self.set(0.0)
        self.bar.valueChanged.connect(lambda _: self._reading.setText(form.format(self.value)))
        self.bar.valueChanged.connect(lambda _: moved())

    @property
    def value(self) -> float:
        """The position, in the units of ``low`` and ``high``."""
        return self.bar.value() * self._step

    def set(self, value: float) -> None:
        """Move it without calling ``moved``. A value between two steps is written as it is."""
        with QSignalBlocker(self.bar):
            self.bar.setValue(round(value / self._step))
        self._reading.setText(self._form.format(value if abs(value - self.value) < self._step else self.value))

    def set_range(self, low: float, high: float) -> None:
        """Set the ends without calling ``moved``."""
        with QSignalBlocker(self.bar):
            self.bar.setRange(round(low / self._step), round(high / self._step))
            self.bar.setPageStep(max(1, (self.bar.maximum() - self.bar.minimum()) // _SLIDER_PAGES))
        self._reading.setText(self._form.format(self.value))


class CollapsibleSection(QWidget):
    """A titled form that folds away."""

    def __init__(self, title: str, folded: bool = False) -> None:
        super().__init__()
        self._header = text_button(title)
        self._header.setCheckable(True)
        self._header.setObjectName("section")
        self._header.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._body = QWidget(self)
        self.form = QFormLayout(self._body)
        self.form.setContentsMargins(2, 7, 2, 4)
        self.form.setVerticalSpacing(5)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        column(self._header, self._body, parent=self)
        self._header.toggled.connect(self.unfold)
        self.unfold(not folded)

    def add(self, *rows: QWidget | tuple[str, QWidget]) -> "CollapsibleSection":
        """Append widgets, each alone or after a label, and return the section."""
        for each in rows:
            if isinstance(each, tuple):
                self.form.addRow(*each)
            else:
                self.form.addRow(each)
        return self

    def unfold(self, shown: bool = True) -> None:
        """Show the form, or fold it away."""
        self._header.setChecked(shown)
        self._body.setVisible(shown)
        self._header.setIcon(icon("chevron-down" if shown else "chevron-right"))


def button(text: str, pressed: Action, primary: bool = False) -> QPushButton:
    """The ``primary`` one, which stands out, is the next thing to do on its step."""
    made = QPushButton(text)
    made.setObjectName("primary" if primary else "")
    made.clicked.connect(lambda: pressed())
    return made


def styled_label(text: str, style: str) -> QLabel:
    """One line of the program's own text, in a style of the style sheet."""
    label = QLabel(text)
    label.setObjectName(style)
    return label


def text_button(text: str) -> QToolButton:
    """Flat, with its text beside any icon."""
    made = QToolButton(autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    made.setText(text)
    return made


def icon_button(name: str, meaning: str, pressed: Action, checkable: bool = False) -> QToolButton:
    """``name`` is a Material Design icon, and ``meaning`` the tooltip and the name for screen readers."""
    made = QToolButton(autoRaise=True)
    made.setIcon(icon(name))
    made.setCheckable(checkable)
    made.setToolTip(meaning)
    made.setAccessibleName(meaning)
    made.clicked.connect(lambda: pressed())
    return made


def fill_menu(menu: QMenu, actions: Mapping[str, Action]) -> None:
    """Append an item for each text."""
    for text, action in actions.items():
        menu.addAction(text).triggered.connect(lambda _=False, action=action: action())


def row(*widgets: QWidget, parent: QWidget | None = None) -> QWidget:
    """The widgets side by side, in ``parent`` or a new widget."""
    return _boxed(QHBoxLayout, widgets, parent, 5)


def halves(left: QWidget, right: QWidget) -> QWidget:
    """Side by side and equally wide. In a plain row, a table would squeeze a chart."""
    for widget in (left, right):
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, widget.sizePolicy().verticalPolicy())
    return row(left, right)


def column(*widgets: QWidget, parent: QWidget | None = None) -> QWidget:
    """The widgets one under another, in ``parent`` or a new widget."""
    return _boxed(QVBoxLayout, widgets, parent, 0)


def _boxed(
    kind: type[QHBoxLayout | QVBoxLayout], widgets: Iterable[QWidget], parent: QWidget | None, gap: int
) -> QWidget:
    holder = parent or QWidget()
    layout = kind(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(gap)
    for widget in widgets:
        layout.addWidget(widget)
    return holder
