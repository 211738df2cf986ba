"""Give every subject the landmarks of one or more subjects, or of the mean."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.cli import options
from shapestudio.cli.raw_options import add_points_and_structures
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.study.export.landmarks import LANDMARK_FORMATS, write_landmarks

if TYPE_CHECKING:
    from shapestudio.study.state import Study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="raw meshes or label maps, or a cohort")
    parser.add_argument(
        "--from",
        dest="sources",
        type=Path,
        action="append",
        required=True,
        metavar="PATH",
        help="landmark files named after their subjects, or 'mean'; or a folder of them",
    )
    options.add_output(parser, "DIR", "where to write the landmarks, disagreement.csv and accuracy.csv")
    parser.add_argument(
        "--format", type=str.lower, choices=LANDMARK_FORMATS, default="mrk.json", help="(default: mrk.json)"
    )
    add_points_and_structures(parser)
    options.add_reading(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.study.anatomy.reading import find_sources, read_sources
    from shapestudio.study.anatomy.transfer import transferred
    from shapestudio.study.loading.inputs import load_shapes
    from shapestudio.study.loading.labels import chosen_structures
    from shapestudio.study.shapes import let_in
    from shapestudio.study.state import Study
    from shapestudio.study.status import cohort_status_of
    from shapestudio.study.steps.landmarks import recipients_of

    reading = read_options(args)
    loaded = load_shapes(args.inputs, chosen_structures(args.structure), progress.part(0.0, 0.15), reading)
    loaded.require_shapes()
    study = Study(points=args.points).with_loaded(replace(loaded, shapes=let_in(loaded.shapes, args.include)))
    find_sources(args.sources, study.subjects, reading)  # so that a bad file is refused before the registration
    study = _in_correspondence(study, progress.part(0.15, 0.9))
    status = cohort_status_of(study)
    recipients = recipients_of(study, status)
    sources = read_sources(args.sources, recipients.cohorts, recipients.originals, reading)
    found = transferred(sources, recipients, progress.part(0.9, 1.0))
    write_landmarks(args.output, found, args.format, [*study.sources, *sources.paths])

    corrections = (note for name in dict.fromkeys(found.structures) for note in recipients.cohorts[name].notes)
    doubts = (f"{subject}: {reason}" for subject, reason in found.doubts.items())
    for line in dict.fromkeys([*loaded.notes, *status.obstacles.values(), *corrections, *found.notes, *doubts]):
        say(line)
    if found.doubts and args.format != "mrk.json":
        say(f"doubtful subjects stay out of landmarks.{args.format} until --include WHO lets them in")
    show(f"{found.verdict()} Written to {args.output}")


def _in_correspondence(study: "Study", progress: Progress) -> "Study":
    from shapestudio.study.editing import shapes_to_register, with_correspondence
    from shapestudio.study.quality.checks import check_shapes
    from shapestudio.study.status import cohort_status_of
    from shapestudio.study.steps.correspondence import correspond_shapes

    status = cohort_status_of(study)
    if not status.obstacles:
        return study
    shapes = shapes_to_register(study, status)
    if not any(len(shape.surface.faces) for shape in shapes):
        raise ShapeStudioError(next(iter(status.obstacles.values())))
    check = check_shapes(shapes, study.left_out, progress.part(0.0, 0.15))
    made = correspond_shapes(shapes, study.points, check=check, progress=progress.part(0.15, 1.0))
    return with_correspondence(study, shapes, made)
