"""The light and dark themes."""

from dataclasses import asdict
from importlib.resources import files
from string import Template

import qtawesome
from PySide6.QtCore import QObject, QSettings, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from shapestudio.figures.colours import DARK, LIGHT, Theme

RESOURCES = files("shapestudio_resources")
THEME_CHOICES = ("System", "Light", "Dark")
# Readable on both backgrounds, so that icons need not be remade when the theme changes.
_ICON_COLOUR = "#74849b"


def icon(name: str, colour: str = _ICON_COLOUR) -> QIcon:
    """A Material Design icon."""
    return qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=QColor(128, 128, 128, 90))


class Appearance(QObject):
    """Follows the system's theme unless the user has chosen one."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.theme = LIGHT
        self.choice = str(QSettings().value("theme", THEME_CHOICES[0]))
        QApplication.setStyle("Fusion")
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply)
        self._apply()

    def choose(self, choice: str) -> None:
        """Use one of ``THEME_CHOICES``, now and at later starts."""
        self.choice = choice
        QSettings().setValue("theme", choice)
        self._apply()

    def _apply(self) -> None:
        system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.theme = {"Light": LIGHT, "Dark": DARK}.get(self.choice, DARK if system_dark else LIGHT)
        palette = _palette(self.theme)
        QApplication.setPalette(palette)
        if self.theme is DARK:  # an empty box would not show against the panel
            palette.setColor(QPalette.ColorRole.Base, QColor(self.theme.rule).lighter(125))
        QApplication.setPalette(palette, "QCheckBox")  # type: ignore[arg-type]
        sheet = Template((RESOURCES / "style.qss").read_text("utf-8")).substitute(asdict(self.theme))
        self.parent().setStyleSheet(sheet)  # type: ignore[union-attr]
        self.changed.emit()


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.raised), QColor(theme.raised))
    texts = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)
    for colour, roles in (
        (theme.text, texts),
        (theme.background, (role.Base, role.HighlightedText, role.ToolTipBase)),
        (theme.raised, (role.AlternateBase,)),
        (theme.accent, (role.Highlight, role.Accent, role.Link)),
        (theme.muted, (role.PlaceholderText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    faded = QColor(theme.muted)
    faded.setAlpha(150)
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded)
    return palette
