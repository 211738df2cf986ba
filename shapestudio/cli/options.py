"""Options that several commands share."""

import argparse
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from shapestudio.cli.read_options import add_read_options, read_options
from shapestudio.cli.terminal import say
from shapestudio.core.errors import FileError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.formats.meshes.files import MESH_FORMATS
from shapestudio.geometry.procrustes import ALIGNMENTS
from shapestudio.study.shapes import DOUBTFUL

_MAX_COUNT = 100_000


def add_cohort(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cohort", type=Path, metavar="COHORT", help="a folder of corresponded shapes, or a folder of such folders"
    )
    add_anatomy(parser)
    add_reading(parser)


def add_anatomy(parser: argparse.ArgumentParser) -> None:
    """The options that ``with_anatomy`` applies."""
    parser.add_argument(
        "--region", type=Path, metavar="FILE", help="use only the region of interest in this .ssr file, and its frame"
    )
    parser.add_argument(
        "--frame",
        metavar="FILE|lps",
        help="the anatomical frame in an .ssr file; lps: the files' own axes are anatomical",
    )


def with_anatomy(args: argparse.Namespace, cohorts: dict[str, Cohort]) -> tuple[dict[str, Cohort], list[Path]]:
    """The cohorts under the options of ``add_anatomy``, and the files that those name."""
    region, frame = getattr(args, "region", None), getattr(args, "frame", None)
    if not (region or frame):
        return cohorts, []
    from shapestudio.study.anatomy.region_file import RegionFile, load_region
    from shapestudio.study.anatomy.regions import frame_of_files

    files = [region] if region else []
    wanted = load_region(region).among(cohorts) if region else RegionFile()
    if frame and frame.lower() == "lps":
        wanted = replace(wanted, frames={name: frame_of_files(cohort) for name, cohort in cohorts.items()})
    elif frame:
        files.append(Path(frame))
        wanted = replace(wanted, frames=load_region(frame).among(cohorts).frames)
        if not wanted.frames:
            raise FileError(Path(frame), "holds no anatomical frame")
    return wanted.applied(cohorts), files


def add_reading(parser: argparse.ArgumentParser) -> None:
    """The options on how shapes are read, and which of them count."""
    parser.add_argument(
        "--include",
        action="extend",
        type=names,
        default=[],
        metavar="WHO",
        help="doubtful subjects to let in, or 'all'",
    )
    add_read_options(parser)


def cohorts_of(args: argparse.Namespace, progress: Progress) -> tuple[dict[str, Cohort], list[Path]]:
    """The cohorts that the options of ``add_cohort`` name, and their files. Says what was corrected or left out."""
    from shapestudio.study.loading.cohorts import read_cohorts

    cohorts, inputs = read_cohorts([args.cohort], progress, read_options(args), args.include)
    cohorts, more = with_anatomy(args, cohorts)
    say_remarks(cohorts.values())
    return cohorts, [*inputs, *more]


def say_remarks(cohorts: Collection[Cohort]) -> None:
    for remark in dict.fromkeys(remark for cohort in cohorts for remark in cohort.remarks):
        say(remark)
    if any(each.reason.startswith(DOUBTFUL) for cohort in cohorts for each in cohort.left_out):
        say("--include WHO lets a doubtful subject in.")


def add_output(parser: argparse.ArgumentParser, metavar: str, help_text: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar, help=help_text)


def add_model_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--align", choices=ALIGNMENTS, default="rigid", help="Procrustes alignment (default: rigid)")
    parser.add_argument(
        "--uncentred", action="store_true", help="PARAFAC and Tucker subtract no mean, as printed in the paper"
    )


def add_mesh_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", type=str.lower, choices=MESH_FORMATS, default="ply", help="(default: ply)")


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="compute on the Dask cluster at tcp://HOST:PORT (default: local cores)"
    )


def positive(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]+\s*", text) or not 1 <= int(text) <= _MAX_COUNT:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to {_MAX_COUNT}")
    return int(text)


def counts(text: str) -> list[int]:
    """45, 1-15 or 1,5,10."""
    found: set[int] = set()
    for part in text.split(","):
        first, dash, last = part.partition("-")
        if dash and not (first and last and positive(first) <= positive(last)):
            raise argparse.ArgumentTypeError(f"'{part}' is not a rising range such as 1-15")
        found.update(range(positive(first), positive(last or first) + 1))
    return sorted(found)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
