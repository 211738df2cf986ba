"""What the window shows before there is a study."""

from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QScrollArea, QVBoxLayout, QWidget

from shapestudio.gui.widgets.controls import Action, Text, button, column, row, styled_label
from shapestudio.gui.widgets.theme import icon

_INVITATION = "Drop a folder of meshes or segmentations here"
_CENTRE = Qt.AlignmentFlag.AlignCenter
# A card's text -> its icon's name, and what it does.
Cards = Mapping[str, tuple[str, Action]]


class CardList(QWidget):
    """A titled column of wide buttons, which is hidden while it has none."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.cards: dict[str, QPushButton] = {}
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addWidget(Text(title))
        self._layout.addStretch(1)

    def offer(self, cards: Cards) -> None:
        """Replace the cards."""
        for card in self.cards.values():
            card.hide()
            card.deleteLater()
        self.cards = {text: button(text.replace("&", "&&"), action) for text, (_, action) in cards.items()}
        for text, card in self.cards.items():
            card.setObjectName("card")
            card.setIcon(icon(cards[text][0]))
            card.setIconSize(QSize(24, 24))
            card.setCursor(Qt.CursorShape.PointingHandCursor)
            self._layout.insertWidget(self._layout.count() - 1, card)
        self.setHidden(not cards)


class StartScreen(QScrollArea):
    """A place to drop files, above the samples and the recent projects."""

    def __init__(self, logo: QIcon, open_folder: Action, open_files: Action, open_phases: Action) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.samples, self.recent = CardList("Or try a synthetic sample"), CardList("Recent")
        mark = QLabel(pixmap=logo.pixmap(60, 60))
        mark.setFixedWidth(72)
        heading = row(mark, column(styled_label("ShapeStudio", "title"), Text("Statistical shape models of organs")))

        zone = QFrame()
        zone.setObjectName("dropzone")
        inside = QVBoxLayout(zone)
        inside.setContentsMargins(30, 26, 30, 26)
        inside.addWidget(QLabel(pixmap=icon("tray-arrow-down").pixmap(44, 44)), alignment=_CENTRE)
        self._invitation = styled_label(_INVITATION, "invitation")
        inside.addWidget(self._invitation, alignment=_CENTRE)
        inside.addWidget(
            styled_label("PLY, STL, OBJ, VTK, VTP, VTU, NIfTI, NRRD, MetaImage, point sets", "note"), alignment=_CENTRE
        )
        inside.addSpacing(8)
        buttons = row(
            button("Open a folder…", open_folder, primary=True),
            button("Open files…", open_files),
            button("Shapes over time…", open_phases),
        )
        inside.addWidget(buttons, alignment=_CENTRE)

        page = QWidget()
        page.setFixedWidth(720)
        rows = QVBoxLayout(page)
        rows.setSpacing(16)
        lists = row(self.samples, self.recent)
        for widget in (heading, zone, lists):
            rows.addWidget(widget)
        backdrop = QWidget()
        backdrop.setObjectName("start")
        QHBoxLayout(backdrop).addWidget(page, alignment=_CENTRE)
        self.setWidget(backdrop)

    def show_busy(self, busy: bool) -> None:
        """Say whether something is being opened."""
        self._invitation.setText("Opening…" if busy else _INVITATION)
