"""The icon in the forms that Windows and macOS take."""

from importlib.resources import files
from pathlib import Path

from PIL import ImageQt
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

_PIXELS = 1024


def write_icon(path: Path) -> Path:
    """The suffix, ``.ico`` or ``.icns``, chooses the form. Each holds all of its usual sizes."""
    image = QImage(_PIXELS, _PIXELS, QImage.Format.Format_ARGB32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(str(files("shapestudio_resources") / "icon.svg")).render(painter)
    ImageQt.fromqimage(image).save(path)
    return path
