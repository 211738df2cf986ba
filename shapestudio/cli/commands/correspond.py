"""Put raw meshes or label maps in correspondence, and write the cohort."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from shapestudio.cli import options
from shapestudio.cli.raw_options import add_points_and_structures
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import counted, listed
from shapestudio.formats.meshes.files import MESH_FORMATS
from shapestudio.study.loading.labels import chosen_structures
from shapestudio.study.shapes import EXCLUDED, CutPolicy, named

if TYPE_CHECKING:
    from shapestudio.study.storage.checkpoints import Checkpoints

_CORRECTIONS = ("rescaled", "mirrored", "realigned", "largest piece", "one piece")
_HINTS = {
    "mirror": "--mirror odd",
    "rescale": "--rescale odd",
    "split": "--split",
    "keep largest": "--split",
    "trim": "--cuts common",
}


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
    repeatable("--as-is", "WHO", "subjects, a structure or 'all', to be neither corrected nor left out", options.names)
    parser.add_argument("--split", action="store_true", help="split shapes that have several sizeable pieces")
    parser.add_argument(
        "--cuts",
        choices=get_args(CutPolicy),
        default="auto",
        help="trim cut-off shapes to the region that all have: where most are cut (default), always, or never",
    )
    parser.add_argument(
        "--format", type=str.lower, choices=[*MESH_FORMATS, "particles"], default="ply", help="(default: ply)"
    )
    parser.add_argument("--strict", action="store_true", help="fail, and write nothing, if a subject is left out")
    options.add_scheduler(parser)
    options.add_reading(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.core.cluster import use_cluster
    from shapestudio.study.storage.checkpoints import resumable

    with use_cluster(args.scheduler), resumable(args.output) as checkpoints:
        _correspond(args, checkpoints, progress)


def _correspond(args: argparse.Namespace, checkpoints: "Checkpoints", progress: Progress) -> None:
    from shapestudio.correspondence.cohort import check_size
    from shapestudio.study.export.cohort_folder import QUALITY_TABLE, CohortFolder
    from shapestudio.study.loading.inputs import load_shapes
    from shapestudio.study.loading.landmarks import read_landmarks
    from shapestudio.study.loading.point_shapes import check_complete
    from shapestudio.study.quality.pooling import pool_sides, with_pooled_names
    from shapestudio.study.quality.requests import Requests, prepare
    from shapestudio.study.steps.correspondence import correspond_shapes

    structures = chosen_structures(args.structure)
    loaded = load_shapes(args.inputs, structures, progress.part(0.0, 0.2), read_options(args), originals=True)
    loaded.raise_refusals()
    for sides in args.pool:
        shapes, absent = pool_sides(loaded.shapes, *sides), with_pooled_names(loaded.left_out, *sides)
        loaded = replace(loaded, shapes=shapes, left_out=absent)
    subjects = [*(shape.subject for shape in loaded.shapes), *(item.subject for item in loaded.left_out)]
    unwanted = named([*loaded.shapes, *loaded.left_out], [] if args.split else _flat(args.exclude))
    wanted = [shape for shape in loaded.shapes if shape.key not in unwanted]
    check_complete(wanted)
    if owners := [shape.subject for shape in wanted if len(shape.surface.faces)]:
        check_size(len(set(owners)), len(owners), args.points)  # before the long check of the shapes
    marks = read_landmarks(args.landmarks, dict.fromkeys(subjects), read_options(args))
    requests = Requests(
        _flat(args.mirror),
        dict(args.rescale),
        _flat(args.exclude),
        args.split,
        args.include,
        _flat(args.as_is),
        args.cuts,
    )
    shapes, check = prepare(loaded, requests, progress.part(0.2, 0.3))
    _refuse_if_strict(args, [*check.unusable, *check.doubtful(shapes)])
    inputs = [*{shape.source for shape in loaded.shapes}, *marks.paths]
    folder = CohortFolder(args.output, args.format, bool(structures), inputs)
    folder.check(shapes)

    result = correspond_shapes(shapes, args.points, marks.landmarks, check, progress.part(0.3, 0.97))
    _refuse_if_strict(args, result.left_out)
    checkpoints.outlive_refusal = True  # a full disk must not cost the registration
    strangers = folder.write(result, progress.part(0.97, 1.0))

    if checkpoints.resumed:
        say(f"resumed an interrupted run, with {counted(len(checkpoints.reused), 'step')} already done")
    findings = result.full_check.findings
    corrections = [each for each in findings if each.issue.kind in _CORRECTIONS]
    for line in (*loaded.notes, *marks.notes, *result.check.notes, *corrections, *result.left_out):
        say(str(line))
    if logged := [each for each in findings if not (each.issue.bars or each.issue.is_doubt or each in corrections)]:
        say(f"{QUALITY_TABLE} logs {counted(len(logged), 'routine note')}")
    left_out = {(item.subject, item.structure) for item in result.left_out}
    actions = {each.fix.action for each in findings if each.fix and each.key in left_out}
    if hints := dict.fromkeys(hint for action, hint in _HINTS.items() if action in actions):
        say(f"to fix these, run again with {listed(hints)}")
    if result.doubtful:
        say("doubtful shapes are written, but stay out of models and tests until --include WHO lets them in")
    if strangers:
        say(f"{args.output} holds other meshes, which would be taken for the cohort: {listed(map(str, strangers))}")
    for name, cohort in result.correspondence.cohorts.items():
        show(f"{name}: {counted(len(cohort), 'subject')} of {counted(cohort.points.shape[1], 'point')}: {args.output}")


def _refuse_if_strict(args: argparse.Namespace, left_out: Sequence[LeftOut]) -> None:
    from shapestudio.study.steps.correspondence import reasons

    if args.strict and (unasked := [item for item in left_out if item.reason != EXCLUDED]):
        raise ShapeStudioError(f"--strict: {reasons(unasked)}")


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
