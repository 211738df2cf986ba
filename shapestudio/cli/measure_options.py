"""The options that define measurements, which ``measure`` and ``fit`` share."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from shapestudio.cli import options
from shapestudio.cli.read_options import read_options
from shapestudio.core.errors import FileError
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.measurement.definitions import MYOCARDIAL_DENSITY, Measurement
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.study.anatomy.anchored import AnchoredLandmarks, read_anchored
from shapestudio.study.steps.measurement import define_measurements

_PATCH = "patch"
# For each kind, what follows NAME=, and its help.
_KINDS = {
    "distance": ("A,B", "from a point to a point, a line or a plane"),
    "angle": ("A,B,C", "at B, in degrees; or between two lines or planes, seen along a third if given"),
    "thickness": ("INNER,OUTER", "the mean over the inner surface; with one structure, across it"),
    "diameter": ("REGION", "of the sphere that fits it best"),
    "length": ("STRUCTURE[,LINE]", "the greatest, or along a line"),
    "section-area": ("STRUCTURE,PLANE", "the area of a cross-section"),
    "girth": ("STRUCTURE,PLANE", "the perimeter of a cross-section"),
    "area": ("REGION", "of a part of the surface"),
    "volume": ("STRUCTURE", "under a name of your own"),
    "wall-volume": ("INNER,OUTER", "between nested structures"),
    "mass": ("INNER,OUTER", "of that wall, in g"),
    "gap": ("A,B", "the smallest distance between two structures"),
    _PATCH: ("LANDMARK,MM|FILE", "a region: within MM of a landmark on the mean, or from an .ssr file"),
    "midpoint": ("A,B", "a point"),
    "sphere": ("REGION", "a fitted sphere, which serves as its centre"),
    "line": ("A,B", "from A to B"),
    "axis": ("REGION[,A]", "the line along a tube, pointing away from A"),
    "long-axis": ("REGION[,A]", "the longest principal axis, pointing away from A"),
    "plane": ("A,B,C", "through three points; or A,LINE across a line; or fitted to a REGION"),
}


def add_definitions(parser: argparse.ArgumentParser) -> None:
    """Give a command ``--landmarks``, ``--measurements`` and an option for each kind of measurement."""
    add = parser.add_argument_group("measurements", "each can be repeated, and can name those before it").add_argument
    add("--landmarks", type=Path, metavar="PATH", help="the landmarks of one or more subjects, or of the mean")
    add("--measurements", type=Path, metavar="FILE", help="take the definitions of an .ssd file, a model or a project")
    for kind, (form, words) in _KINDS.items():
        parse = partial(_definition, kind, form)
        add(f"--{kind}", dest="definitions", action="append", type=parse, metavar=f"NAME={form}", help=words)
    add("--density", type=float, default=MYOCARDIAL_DENSITY, metavar="G/ML", help="for --mass (default: %(default)s)")


def defines_anything(args: argparse.Namespace) -> bool:
    """Whether the options of ``add_definitions`` ask for any measurement."""
    return bool(args.definitions or args.measurements)


def protocol_of(
    args: argparse.Namespace, cohorts: Mapping[str, Cohort]
) -> tuple[MeasurementProtocol, AnchoredLandmarks, list[Path]]:
    """What the options of ``add_definitions`` define, the landmarks that they name, and the files that were read."""
    marks = read_anchored(args.landmarks, cohorts, read_options(args)) if args.landmarks else AnchoredLandmarks()
    files, saved = list(marks.paths), None
    if args.measurements:
        from shapestudio.study.storage.protocols import load_measurements

        saved = load_measurements(args.measurements)
        files.append(args.measurements)
    protocol = define_measurements(cohorts, (), marks, saved)
    for kind, name, of in args.definitions or ():
        if kind != _PATCH:
            protocol = protocol.adding(Measurement(name, kind, of, args.density))
        elif radius := _radius(of):
            protocol = protocol.painted(name, of[0], radius)
        else:
            files.append(Path(",".join(of)))
            protocol = _with_region_file(protocol, name, files[-1], cohorts)
    return protocol, marks, files


def _definition(kind: str, form: str, text: str) -> tuple[str, str, tuple[str, ...]]:
    name, _, value = text.partition("=")
    if not (name.strip() and options.names(value)):
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME={form}")
    return kind, name.strip(), tuple(options.names(value))


def _radius(of: tuple[str, ...]) -> float | None:
    try:
        return (float(of[1]) or -1.0) if len(of) == 2 else None
    except ValueError:
        return None


def _with_region_file(
    protocol: MeasurementProtocol, name: str, path: Path, cohorts: Mapping[str, Cohort]
) -> MeasurementProtocol:
    from shapestudio.study.anatomy.region_file import load_region

    outlines = load_region(path).among(cohorts).regions
    if len(outlines) != 1:
        raise FileError(path, f"must hold the region of one structure, not of {len(outlines)}")
    ((structure, outline),) = outlines.items()
    drawn = MeasurementProtocol({structure: outline.mean}, regions={structure: {name: outline.region()}})
    carried = define_measurements({structure: cohorts[structure]}, saved=drawn).regions.get(structure, {})
    if name not in carried:
        raise FileError(path, "holds a region that lies outside the region of interest")
    return protocol.with_region(name, replace(carried[name], whole=protocol.means[structure]), structure)
