"""Plain lists of coordinates: ShapeWorks particles, Landmark Editor's ``.pts``, and Morphologika."""

import re
from collections.abc import Sequence
from pathlib import Path

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError
from shapestudio.core.words import counted
from shapestudio.formats.points.specimen import Specimen
from shapestudio.formats.tables.delimited import TextTable, is_number, parse_table, read_text

NOT_MORPHOLOGIKA = "is not a Morphologika file, as it has no [rawpoints]; a table of points must end in .csv or .tsv"
_HEAD_BYTES = 2**16
_COUNT = re.compile(r"[0-9]{1,9}")

# A line's number in its file, and its text.
Line = tuple[int, str]


def read_particles(path: Path, options: ReadOptions) -> list[Specimen]:
    """Read ShapeWorks particles: ``x y z`` on each line."""
    text = read_text(path)
    table = parse_table(text, path)
    if not table.rows:
        raise FileError(path, "is not a particles file: it has no rows of x, y and z")
    for row, cells in enumerate(table.rows):
        if len(cells) != 3:
            raise table.refusal(row, f"is cut short or damaged: {len(cells)} values where a particle has 3")
    if not text[-1].isspace():
        *others, last = (len(cell.lstrip("-")) for cells in table.rows for cell in cells)
        if last < min(others):
            raise table.refusal(-1, "seems cut short: the last number is brief, and no newline follows it")
    return [Specimen(table.numbers(0, 1, 2))]


def read_pts(path: Path, options: ReadOptions) -> list[Specimen]:
    """Read ``.pts``: a version line and a count, both optional, then ``x y z`` on each line, perhaps after a label."""
    lines = [line for line in filled_lines(path) if line[1] not in "{}" and not line[1].lower().startswith("version")]
    count = re.fullmatch(rf"(?:n_points:\s*)?({_COUNT.pattern})", lines[0][1]) if lines else None
    rows = lines[1:] if count else lines
    if count and int(count[1]) != len(rows):
        raise FileError(path, f"is cut short or miscounted, with {len(rows)} points where {count[1]} are announced")
    if not rows:
        raise FileError(path, "holds no points")
    first = _cells(rows[0][1])
    if len(first) > 3 or not is_number(first[0]):
        labels, numbers = zip(*((*text.split(maxsplit=1), "")[:2] for _, text in rows), strict=True)
        unlabelled = [(number, text) for (number, _), text in zip(rows, numbers, strict=True)]
        return [Specimen(point_rows(unlabelled, max(min(len(first) - 1, 3), 2), path), labels)]
    return [Specimen(point_rows(rows, max(len(first), 2), path))]


def is_morphologika(path: Path) -> bool:
    """Whether a text file opens as Morphologika's do."""
    with path.open("rb") as file:
        return b"[individuals]" in file.read(_HEAD_BYTES).lower()


def read_morphologika(path: Path, options: ReadOptions) -> list[Specimen]:
    """Read Morphologika's ``[rawpoints]``, named by ``[names]``. Its groups, labels and wireframe are not read."""
    if path.is_file() and not is_morphologika(path):
        raise FileError(path, NOT_MORPHOLOGIKA)
    sections: dict[str, list[Line]] = {}
    section: list[Line] = []
    for number, text in filled_lines(path):
        if heading := re.fullmatch(r"\[(\w+)\]\s*(.*)", text):
            section, text = sections.setdefault(heading[1].lower(), []), heading[2]
        if text and not text.startswith("'"):  # an apostrophe opens a comment
            section.append((number, text))

    def count(name: str) -> int:
        lines = sections.get(name, [])
        if len(lines) != 1 or not _COUNT.fullmatch(lines[0][1]) or not int(lines[0][1]):
            raise FileError(path, f"gives no count under [{name}]")
        return int(lines[0][1])

    specimens, landmarks, axes = count("individuals"), count("landmarks"), count("dimensions")
    if axes not in (2, 3):
        raise FileError(path, f"has {axes} dimensions, not 2 or 3")
    points = point_rows(sections.get("rawpoints", []), axes, path)
    if len(points) != specimens * landmarks:
        announced = f"{counted(specimens, 'individual')} of {counted(landmarks, 'landmark')}"
        raise FileError(path, f"is cut short or miscounted, with {counted(len(points), 'point')} for {announced}")
    names = [text for _, text in sections.get("names", [])] or [""] * specimens
    if len(names) != specimens:
        raise FileError(path, f"has {counted(len(names), 'name')} for {counted(specimens, 'individual')}")
    return [Specimen(own, name=name) for own, name in zip(points.reshape(specimens, -1, axes), names, strict=True)]


def filled_lines(path: Path) -> list[Line]:
    """A text file's lines, stripped, less the empty ones and the ``#`` comments."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return [(number, text) for number, text in lines if text and not re.match(r"#(?!\w)", text)]


def point_rows(lines: Sequence[Line], axes: int, path: Path) -> Array:
    """The points (M, axes) of lines that each hold one. Any other line is refused by its number."""
    table = TextTable(path, (), [_cells(text) for _, text in lines], [number for number, _ in lines], " ")
    for row, cells in enumerate(table.rows):
        if len(cells) != axes:
            raise table.refusal(row, f"{counted(len(cells), 'value')} where a point has {axes}")
    return table.numbers(*range(axes))


def _cells(text: str) -> list[str]:
    """A comma without a space after it is a decimal mark."""
    return re.split(r"[,;]?\s+|;", text)
