"""The options that settle how files are read, where the files themselves allow two readings."""

import argparse
from dataclasses import fields

from shapestudio.core.ambiguity import LAYOUTS, MISSING_POINTS, POINT_FRAMES, ReadOptions


def add_read_options(parser: argparse.ArgumentParser) -> None:
    """Give a command an option for each field of ``ReadOptions``.

    Parameters
    ----------
    parser : argparse.ArgumentParser
        The parser of a command that reads shapes, landmarks or a table.
    """
    add = parser.add_argument_group("reading files", "seldom needed, unless a refusal asks for one").add_argument
    add("--layout", choices=LAYOUTS, help="what the folders' names and the files' names stand for")
    add("--subject-column", metavar="COLUMN", help="the column of a table that names the subjects")
    add(
        "--missing",
        action="append",
        metavar="VALUE",
        help="a value that means missing, such as -999, or age=99 for one column; none: all are real",
    )
    add("--date-order", choices=("dmy", "mdy"), help="whether 01/02/2024 gives the day or the month first")
    add("--missing-points", choices=MISSING_POINTS, help="what to do where a specimen lacks a landmark")
    add("--point-frame", type=str.upper, choices=POINT_FRAMES, help="the frame of points whose file states none")
    add("--series", metavar="NUMBER", help="the DICOM series to read from a folder with several")
    add("--voxel-size", metavar="X,Y,Z", help="in mm, for an image that states none; pixdim or sform if it states two")
    add("--image-axes", type=str.upper, metavar="CODE", help="where an Analyze image's axes point, such as LAS")
    add("--mesh-unit", metavar="UNIT", help="the unit of a glTF mesh that cannot be in metres, such as mm")
    add("--slipped-slices", choices=("keep",), help="do not shift back a label map's slices that have slipped")


def read_options(args: argparse.Namespace) -> ReadOptions:
    """What the user has said about reading files.

    Parameters
    ----------
    args : argparse.Namespace
        Parsed by a parser that was given to ``add_read_options``.

    Returns
    -------
    ReadOptions
        An option that was not given leaves its field empty.
    """
    given = {field.name: getattr(args, field.name, None) for field in fields(ReadOptions)}
    return ReadOptions().answered((name, value) for name, values in given.items() if values for value in _each(values))


def _each(values: str | list[str]) -> list[str]:
    return [values] if isinstance(values, str) else values
