"""Put raw meshes or label maps in correspondence, and write the cohort."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.cli import options
from shapestudio.cli.raw_options import add_points_and_structures
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted, listed
from shapestudio.formats.meshes.files import MESH_FORMATS
from shapestudio.study.loading.labels import chosen_structures

if TYPE_CHECKING:
    from shapestudio.study.storage.checkpoints import Checkpoints

_FINDINGS_SHOWN = 25
_HINTS = {"mirror": "--mirror odd", "rescale": "--rescale odd", "split": "--split"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def repeatable(flag: str, metavar: str, help_text: str, kind: Callable[[str], object]) -> None:
        parser.add_argument(flag, action="append", default=[], type=kind, metavar=metavar, help=help_text)

    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="meshes or label maps; files or folders")
    options.add_output(parser, "DIR", "where to write the cohort and quality.csv")
    add_points_and_structures(parser)
    repeatable("--landmarks", "PATH", "landmark files named after the subjects, or a folder of them", Path)
    repeatable("--mirror", "WHO", "subjects, a structure, 'all', or 'odd' for those on the odd side", options.names)
    repeatable("--rescale", "WHO=FACTOR", "such as s07=10 or all=1000; or 'odd' for those in a wrong unit", _rescaling)
    repeatable("--pool", "NAME=LEFT,RIGHT", "make two structures the sides of one; the right is mirrored", _pooling)
    repeatable("--exclude", "WHO", "subjects to leave out", options.names)
    parser.add_argument("--split", action="store_true", help="split shapes that have several sizeable pieces")
    parser.add_argument(
        "--format", type=str.lower, choices=[*MESH_FORMATS, "particles"], default="ply", help="(default: ply)"
    )
    parser.add_argument("--strict", action="store_true", help="fail, and write nothing, if a subject cannot be used")
    options.add_scheduler(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.core.cluster import use_cluster
    from shapestudio.study.storage.checkpoints import resumable

    with use_cluster(args.scheduler), resumable(args.output) as checkpoints:
        _correspond(args, checkpoints, progress)


def _correspond(args: argparse.Namespace, checkpoints: "Checkpoints", progress: Progress) -> None:
    from shapestudio.correspondence.cohort import check_size
    from shapestudio.study.export.cohort_folder import QUALITY_TABLE, CohortFolder
    from shapestudio.study.loading.inputs import load_shapes
    from shapestudio.study.loading.point_shapes import load_landmarks
    from shapestudio.study.quality.pooling import pool_sides, with_pooled_names
    from shapestudio.study.quality.requests import Requests, names_of, prepare
    from shapestudio.study.steps.correspondence import correspond_shapes, left_out_by, reasons

    structures = chosen_structures(args.structure)
    loaded = load_shapes(args.inputs, structures, progress.part(0.0, 0.2))
    loaded.raise_refusals()
    for sides in args.pool:
        shapes, absent = pool_sides(loaded.shapes, *sides), with_pooled_names(loaded.left_out, *sides)
        loaded = replace(loaded, shapes=shapes, left_out=absent)
    subjects = [*(shape.subject for shape in loaded.shapes), *(item.subject for item in loaded.left_out)]
    unwanted = set(_flat(args.exclude))
    wanted = (shape for shape in loaded.shapes if not names_of(shape) & unwanted)
    if owners := [shape.subject for shape in wanted if len(shape.surface.faces)]:
        check_size(len(set(owners)), len(owners), args.points)  # before the long check of the shapes
    landmarks, landmark_files = load_landmarks(args.landmarks, dict.fromkeys(subjects))
    requests = Requests(_flat(args.mirror), dict(args.rescale), _flat(args.exclude), args.split)
    shapes, check = prepare(loaded, requests, progress.part(0.2, 0.3))
    if args.strict and (left_out := left_out_by(check)):
        raise ShapeStudioError(f"--strict: {reasons(left_out)}")
    inputs = [*{shape.source for shape in loaded.shapes}, *landmark_files]
    folder = CohortFolder(args.output, args.format, bool(structures), inputs)
    folder.check(shapes)

    result = correspond_shapes(shapes, args.points, landmarks, check, progress.part(0.3, 0.97))
    if args.strict and result.left_out:
        raise ShapeStudioError(f"--strict: {reasons(result.left_out)}")
    checkpoints.outlive_refusal = True  # a full disk must not cost the registration
    strangers = folder.write(result, progress.part(0.97, 1.0))

    if checkpoints.resumed:
        say(f"resumed an interrupted run, with {counted(len(checkpoints.reused), 'step')} already done")
    excluded = {(item.subject, item.structure) for item in result.left_out}
    findings = [f for f in result.full_check.findings if (f.subject, f.structure) not in excluded]
    for line in (*loaded.notes, *check.notes, *result.left_out, *findings[:_FINDINGS_SHOWN]):
        say(str(line))
    if len(findings) > _FINDINGS_SHOWN:
        say(f"{QUALITY_TABLE} has the rest: {counted(len(findings) - _FINDINGS_SHOWN, 'lesser note')}")
    actions = {finding.fix.action for finding in check.findings if finding.fix}
    if hints := [hint for action, hint in _HINTS.items() if action in actions]:
        say(f"to mend these, run again with {listed(hints)}")
    if strangers:
        say(f"{args.output} holds other meshes, which would be taken for the cohort: {listed(map(str, strangers))}")
    for name, cohort in result.correspondence.cohorts.items():
        show(f"{name}: {counted(len(cohort), 'subject')} of {counted(cohort.points.shape[1], 'point')}: {args.output}")


def _rescaling(text: str) -> tuple[str, float]:
    who, _, factor = ("odd=1" if text == "odd" else text).rpartition("=")
    try:
        return who, float(factor if who else "")
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is neither 'odd' nor WHO=FACTOR, such as s07=10") from None


def _pooling(text: str) -> tuple[str, ...]:
    name, _, sides = text.partition("=")
    names = tuple(each.strip() for each in (name, *sides.split(",")))
    if len(names) != 3 or not all(names):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=LEFT,RIGHT, such as kidney=left,right")
    return names


def _flat(lists: Sequence[Sequence[str]]) -> list[str]:
    return [name for names in lists for name in names]
