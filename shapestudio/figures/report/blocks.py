"""The pieces that a report's page is made of. Only a picture is markup; the template escapes all the rest."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from markupsafe import Markup

from shapestudio.figures.canvas import PAGE_STYLE, Chart, write_chart

# What a drawing inside a page must not repeat or refer to. Text in it has its < escaped, so it cannot match.
_GROUP_ID = re.compile(r'(?<=<g) id="[^"]*"')
_UNWANTED = re.compile(r"<metadata>.*?</metadata>|[\x00-\x08\x0b\x0c\x0e-\x1f]", re.DOTALL)
# A code point that Unicode keeps for a program's own use, and that no text holds.
_CITATION_MARK = "\ufdd0"
_CITATION = re.compile(f"{_CITATION_MARK}(.*?){_CITATION_MARK}")


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = ""


@dataclass(frozen=True)
class Table:
    """The columns from ``first_number`` on are set to the right. A ``folded`` table opens on a click."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    first_number: int = 1
    folded: bool = False


@dataclass(frozen=True)
class Picture:
    caption: str
    drawings: Sequence[Markup]


Block = Paragraph | Table | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]


def picture(caption: str, *charts: Chart) -> Picture:
    """Several charts stand side by side."""
    return Picture(caption, [_svg(chart, len(charts)) for chart in charts])


def cite(work: str) -> str:
    """Stands for a reference within a paragraph. The page numbers it, and lists it under References."""
    return f"{_CITATION_MARK}{work}{_CITATION_MARK}"


def with_references(chapters: Sequence[Chapter]) -> list[Chapter]:
    """The chapters with each ``cite`` as a number, and the works listed at the end of the last chapter."""
    works: dict[str, int] = {}

    def numbered(block: Block) -> Block:
        if not isinstance(block, Paragraph):
            return block
        return replace(
            block, text=_CITATION.sub(lambda work: f"[{works.setdefault(work[1], len(works) + 1)}]", block.text)
        )

    done = [
        Chapter(chapter.title, [Section(each.title, [*map(numbered, each.blocks)]) for each in chapter.sections])
        for chapter in chapters
    ]
    references = [Paragraph(f"[{number}] {work}", "reference") for work, number in works.items()]
    if references:
        done[-1] = Chapter(done[-1].title, [*done[-1].sections, Section("References", references)])
    return done


def _svg(chart: Chart, abreast: int) -> Markup:
    file = io.BytesIO()
    write_chart(file, replace(chart, inches=(3.5, 3.0)) if abreast > 1 else chart, "svg", PAGE_STYLE)
    text = file.getvalue().decode()
    return Markup(_GROUP_ID.sub("", _UNWANTED.sub("", text[text.index("<svg") :])))
