"""Measure every subject: volumes, areas, and the distances, angles and thicknesses that you define."""

import argparse
from pathlib import Path

from shapestudio.analysis.measurement.table import MeasurementTable
from shapestudio.cli import measure_options, options
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import counted
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.study.export.measurements import write_measurements
from shapestudio.study.steps.measurement import measure, measure_phases_apart


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of ``shapestudio measure``."""
    options.add_cohort(parser)
    options.add_output(parser, "TABLE.csv", "the table to write, with a row for each subject")
    measure_options.add_definitions(parser)
    add = parser.add_argument
    add("--save", type=Path, metavar="FILE.ssd", help="also save the definitions, for --measurements")
    add("--phases", type=options.names, metavar="A,B", help="these folders of COHORT are phases, not structures")
    add(
        "--cycle",
        action=argparse.BooleanOptionalAction,
        help="give stroke volumes and ejection fractions (default: if the phases have names like ED and ES)",
    )
    add("--by-person", action="store_true", help="one row for each person, with the phases side by side")


def run(args: argparse.Namespace, progress: Progress) -> None:
    """Write the table, and say which values are missing."""
    if args.output.is_dir():
        raise ShapeStudioError(f"{args.output} is a folder; name the table, such as {args.output / 'measurements.csv'}")
    reading, measuring = progress.part(0.0, 0.5), progress.part(0.5, 1.0)
    if args.phases:
        phases, inputs = _read_phases(args, reading)
    else:
        cohorts, inputs = options.cohorts_of(args, reading)
        phases = [cohorts]
    protocol, marks, files = measure_options.protocol_of(args, phases[0])
    inputs += files
    if len(phases) == 1:
        table = measure(phases[0], protocol, marks, args.cycle, measuring)
    elif protocol.landmarks or protocol.regions:
        raise NotCorrespondedError(
            "the phases have different meshes, so landmarks and regions cannot pass from one to another; "
            "`shapestudio phases` gives them one correspondence"
        )
    else:
        table = measure_phases_apart(phases, protocol.definitions, args.cycle, measuring)
    if (args.cycle or args.by_person) and not table.phases:
        raise ShapeStudioError("no phases are known; end the subjects' names in them, as in case1_ED, or add --phases")
    _write(args, table.by_person() if args.by_person else table, protocol, inputs)


def _read_phases(args: argparse.Namespace, progress: Progress) -> tuple[list[dict[str, Cohort]], list[Path]]:
    """The cohorts of all phases together; or of each phase, if they do not share their meshes."""
    from shapestudio.study.loading.cohorts import sources_of
    from shapestudio.study.steps.phases import read_phases, stacked_cohorts

    loaded = read_phases([args.cohort / name for name in args.phases], None, progress, read_options(args))
    try:
        phases = [stacked_cohorts(loaded, args.include)]
    except NotCorrespondedError:
        phases = [stacked_cohorts({phase: each}, args.include) for phase, each in loaded.items()]
    applied = [options.with_anatomy(args, each) for each in phases]
    options.say_remarks([cohort for cohorts, _ in applied for cohort in cohorts.values()])
    shapes = (shape for each in loaded.values() for shape in each.shapes)
    return [cohorts for cohorts, _ in applied], [*sources_of(shapes), *applied[0][1]]


def _write(
    args: argparse.Namespace, table: MeasurementTable, protocol: MeasurementProtocol, inputs: list[Path]
) -> None:
    for note in table.notes:
        say(note)
    write_measurements(args.output, table, inputs)
    if args.save:
        from shapestudio.study.storage.protocols import save_measurements

        refuse_to_replace([*inputs, args.output], [args.save])
        save_measurements(args.save, protocol)
    show(f"{counted(len(table.columns), 'measurement')} of {counted(len(table.subjects), 'subject')}: {args.output}")
