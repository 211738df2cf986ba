"""Model shapes over time, from a folder for each phase."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.cli import options
from shapestudio.cli.people_options import say_new
from shapestudio.cli.raw_options import add_points_and_structures
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.file_names import file_name
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted
from shapestudio.formats.exports import exporting
from shapestudio.geometry.procrustes import ALIGNMENTS
from shapestudio.models.phases.cohort import PhaseCohort
from shapestudio.models.phases.methods import PHASE_METHODS
from shapestudio.study.loading.labels import chosen_structures
from shapestudio.study.shapes import let_in

if TYPE_CHECKING:
    from shapestudio.study.steps.phases import PhaseShapes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "phases", type=Path, nargs="+", metavar="PHASE", help="folders of meshes or label maps, in order of time"
    )
    options.add_output(parser, "DIR", "where to write <structure>.ssm4 and, if the shapes are raw, cohort/<phase>/")
    add_points_and_structures(parser)
    parser.add_argument("--method", type=str.lower, choices=PHASE_METHODS, default="tucker", help="(default: tucker)")
    parser.add_argument("--components", type=options.positive, metavar="L", help="(default: 15, or as many as fit)")
    parser.add_argument("--align", choices=ALIGNMENTS, default="rigid", help="of each subject (default: rigid)")
    parser.add_argument("--frames", type=options.positive, metavar="N", help="also write the mean at N even steps")
    parser.add_argument("--evaluate", action="store_true", help="also compare the methods, leaving one subject out")
    parser.add_argument("--counts", type=options.counts, metavar="L", help="for --evaluate (default: 1,5,10,15)")
    options.add_mesh_format(parser)
    options.add_reading(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.study.loading.cohorts import sources_of
    from shapestudio.study.steps.phases import as_phase_cohorts, read_phases

    loaded = read_phases(args.phases, chosen_structures(args.structure), progress.part(0.0, 0.15), read_options(args))
    for phase, each in loaded.items():
        for line in (*each.notes, *each.left_out):
            say(f"{phase}: {line}")
    phases = {phase: let_in(each.shapes, args.include) for phase, each in loaded.items()}
    shapes = [shape for own in phases.values() for shape in own]
    inputs = sources_of(shapes)
    cohorts = as_phase_cohorts(phases) or _correspond(args, phases, inputs, progress.part(0.15, 0.7))
    for remark in dict.fromkeys(remark for cohort in cohorts.values() for remark in cohort.joined.remarks):
        say(remark)
    for cohort, part in progress.part(0.7, 1.0).split(cohorts.values()):
        _model(args, cohort, inputs, part.part(0.0, 0.1))
        if args.evaluate or args.counts:
            _evaluate(args, cohort, inputs, part.part(0.1, 1.0))


def _correspond(
    args: argparse.Namespace, phases: "PhaseShapes", inputs: Sequence[Path], progress: Progress
) -> dict[str, PhaseCohort]:
    from shapestudio.study.export.cohort_folder import CohortFolder
    from shapestudio.study.steps.phases import correspond_phases, phase_cohorts

    folders = {
        phase: CohortFolder(args.output / "cohort" / file_name(phase), args.format, True, inputs) for phase in phases
    }
    for phase, folder in folders.items():
        folder.check(phases[phase])
    results = correspond_phases(phases, args.points, progress)
    for phase, result in results.items():
        folders[phase].write(result, progress.quiet())
    return phase_cohorts(results)


def _model(args: argparse.Namespace, cohort: PhaseCohort, inputs: Sequence[Path], progress: Progress) -> None:
    from shapestudio.formats.atomic import refuse_to_replace
    from shapestudio.models.phases.model import fit_phases
    from shapestudio.study.export.results import mean_frames, write_meshes
    from shapestudio.study.storage.models import PHASE_MODEL_SUFFIX, save_phase_model

    name = file_name(cohort.structure)
    path = args.output / f"{name}{PHASE_MODEL_SUFFIX}"
    refuse_to_replace(inputs, [path])
    model = fit_phases(cohort, args.method, args.components, args.align, progress)
    if args.frames:
        with exporting(args.output / "frames" / name, "frames", inputs):
            write_meshes(args.output / "frames" / name, mean_frames(model, args.frames), args.format, inputs)
    save_phase_model(path, model)
    show(
        f"{model.joined.method.label} of {counted(len(cohort.subjects), 'subject')} in "
        f"{counted(len(cohort.phases), 'phase')} with {counted(model.joined.components, 'component')} explains "
        f"{model.joined.explained_variance.sum():.1%} of the variance: {path}"
    )


def _evaluate(args: argparse.Namespace, cohort: PhaseCohort, inputs: Sequence[Path], progress: Progress) -> None:
    from shapestudio.analysis.evaluation.phases import evaluate_phases
    from shapestudio.analysis.evaluation.verdict import verdict
    from shapestudio.figures.canvas import save_chart
    from shapestudio.figures.charts.errors import error_chart
    from shapestudio.study.export.results import write_evaluations

    evaluations = evaluate_phases(cohort, PHASE_METHODS, args.counts, args.align, progress)
    folder = args.output / "evaluation" / file_name(cohort.structure)
    with exporting(folder, "evaluation", inputs):
        for phase, evaluation in evaluations.items():
            write_evaluations(folder / file_name(phase), [evaluation], inputs)
            show(f"{evaluation.structure}: {verdict(evaluation)}")
        save_chart(folder / "errors.png", error_chart(list(evaluations.values())))
    say_new(evaluation.notes, [cohort.joined], f"{cohort.structure}: ")
