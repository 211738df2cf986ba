"""The manual, shown from the Markdown pages that are installed with the program."""

import re
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QKeySequence, QShortcut, QTextBlock, QTextCursor, QTextDocument
from PySide6.QtWidgets import QLineEdit, QSplitter, QTextBrowser, QWidget

import shapestudio
from shapestudio.gui.widgets.controls import column, icon_button, row
from shapestudio.gui.widgets.table import Row, TableView

# The pages that a newcomer reads first. The others follow by name, and then those on methods.
_FIRST_PAGES = ("tutorial", "window")
# In pixels. The window fits a screen of 1366 x 768, and a picture fits the page.
_SIZE, _CONTENTS_WIDTH, _PICTURE_WIDTH, _PAGE_MARGIN = (1080, 660), 240, 760, 18


def manual_folder() -> Path:
    """``docs`` in a clone; a wheel and the standalone application carry it as ``shapestudio_manual``."""
    beside = Path(shapestudio.__file__).parents[1]
    return installed if (installed := beside / "shapestudio_manual").is_dir() else beside / "docs"


class Manual(QSplitter):
    """A window with the list of pages, a search within the page, and the page."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, childrenCollapsible=False, handleWidth=1)
        self.setWindowFlag(Qt.WindowType.Window)
        self.setWindowTitle("ShapeStudio manual")
        self.page = _PageView()
        self.page.anchorClicked.connect(self.follow)
        self.contents = TableView(lambda path: self.follow(QUrl.fromLocalFile(path)))
        self.contents.fill(["Contents"], [Row([_title(path)], path) for path in _pages()])
        self.page.sourceChanged.connect(lambda url: self.contents.select(Path(url.toLocalFile())))
        self.search = QLineEdit(placeholderText="Find in this page")
        self.search.returnPressed.connect(self._find)
        QShortcut(QKeySequence.StandardKey.Find, self, self.search.setFocus)
        tools = row(icon_button("arrow-left", "Back", self.page.backward), self.search)
        self.addWidget(column(tools, self.contents))
        self.addWidget(self.page)
        self.setStretchFactor(1, 1)
        self.resize(*_SIZE)
        self.setSizes([_CONTENTS_WIDTH, _SIZE[0] - _CONTENTS_WIDTH])

    def open(self, name: str) -> None:
        """Show the window at the page with this file name."""
        self.follow(QUrl.fromLocalFile(manual_folder() / name))
        self.show()
        self.raise_()

    def follow(self, link: QUrl) -> None:
        """Go to a page, or a heading in one. A link to the web is left to the browser."""
        url = self.page.source().resolved(link)
        path = Path(url.toLocalFile())
        if url.scheme() in ("http", "https"):
            QDesktopServices.openUrl(url)
        elif path.suffix == ".md" and path.is_file():
            self.page.setSource(QUrl.fromLocalFile(path), QTextDocument.ResourceType.MarkdownResource)
            self.page.scroll_to_heading(url.fragment())

    def _find(self) -> None:
        if not self.page.find(self.search.text()):
            self.page.moveCursor(QTextCursor.MoveOperation.Start)
            self.page.find(self.search.text())


class _PageView(QTextBrowser):
    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.document().setDocumentMargin(_PAGE_MARGIN)

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        """Pictures are narrowed to fit the page."""
        if kind != QTextDocument.ResourceType.ImageResource.value:
            return super().loadResource(kind, name)
        image = QImage(self.source().resolved(QUrl(name)).toLocalFile())
        return image.scaledToWidth(min(image.width(), _PICTURE_WIDTH), Qt.TransformationMode.SmoothTransformation)

    def scroll_to_heading(self, anchor: str) -> None:
        """Qt gives headings no anchors, so they are matched as GitHub spells them."""
        for block in self._blocks():
            spelt = re.sub(r"[^\w\- ]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and spelt == anchor:
                top = self.document().documentLayout().blockBoundingRect(block).top()
                self.verticalScrollBar().setValue(round(top))
                return

    def _blocks(self) -> Iterator[QTextBlock]:
        return map(self.document().findBlockByNumber, range(self.document().blockCount()))


def _pages() -> list[Path]:
    folder = manual_folder()
    first = [folder / f"{name}.md" for name in _FIRST_PAGES]
    pages = sorted(folder.rglob("*.md"), key=lambda path: (len(path.parts), path))
    return [path for path in first if path in pages] + [path for path in pages if path not in first]


def _title(page: Path) -> str:
    return page.read_text("utf-8").partition("\n")[0].removeprefix("# ")
