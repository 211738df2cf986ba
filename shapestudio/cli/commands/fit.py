"""Fit a shape model to a corresponded cohort."""

import argparse
from dataclasses import replace
from pathlib import Path

from shapestudio.cli import options
from shapestudio.cli.measure_options import add_definitions, defines_anything, protocol_of
from shapestudio.cli.people_options import say_new
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import counted, listed
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.exports import exporting
from shapestudio.models.combined import combine
from shapestudio.models.fit import fit
from shapestudio.models.norms.calibration import calibrate, calibration_obstacle, with_measurements
from shapestudio.models.registry import METHODS
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.export.results import mode_shapes, write_meshes, write_scores
from shapestudio.study.loading.cohorts import one_cohort
from shapestudio.study.settings import Combination
from shapestudio.study.storage.models import write_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_cohort(parser)
    options.add_output(parser, "MODEL", "the model file to write, *.ssm, or *.h5 for Statismo")
    parser.add_argument("--method", type=str.lower, choices=METHODS, default="pca", help="(default: pca)")
    parser.add_argument(
        "--components", type=options.positive, metavar="L", help="(default: 15, or as many as fit; localised: 60)"
    )
    options.add_model_settings(parser)
    parser.add_argument("--structure", type=options.names, metavar="A,B", help="(default: all, as one shape)")
    parser.add_argument(
        "--together",
        choices=("with-pose", "without-pose"),
        default="with-pose",
        help="whether a model of several structures includes their relative pose (default: with-pose)",
    )
    parser.add_argument("--scores", type=Path, metavar="CSV", help="also write each subject's coefficients")
    parser.add_argument("--modes", type=Path, metavar="DIR", help="also write the mean and each mode at ±2 SD")
    options.add_mesh_format(parser)
    add = parser.add_argument_group("normal ranges", "what score and sample can allow for").add_argument
    add("--covariates", type=Path, metavar="TABLE", help="CSV, TSV or Excel, a row for each subject")
    add("--adjust", type=options.names, action="extend", default=[], metavar="A,B", help="its columns, such as age,sex")
    add("--size", action="store_true", help="also the size of the shape, which alone is then never abnormal")
    add(
        "--categorical", type=options.names, action="extend", default=[], metavar="A,B", help="columns that name groups"
    )
    add("--numeric", type=options.names, action="extend", default=[], metavar="A,B", help="columns that are quantities")
    add("--no-ranges", action="store_true", help="leave them out, to save time; the model then cannot score")
    add_definitions(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    if bool(args.covariates) != bool(args.adjust):
        raise ShapeStudioError("--covariates TABLE and --adjust A,B go together")
    if args.no_ranges and (args.adjust or args.size):
        raise ShapeStudioError("--adjust and --size belong to the normal ranges, which --no-ranges leaves out")
    cohorts, inputs = options.cohorts_of(args, progress.part(0.0, 0.5))
    chosen = [one_cohort(cohorts, name) for name in dict.fromkeys(args.structure or cohorts)]
    together = Combination(tuple(each.structure for each in chosen), args.together == "with-pose" or len(chosen) == 1)
    cohort = replace(combine(chosen, together.relative_pose, args.align), structure=together.name)
    protocol, table = None, None
    if defines_anything(args):
        protocol, _, files = protocol_of(args, cohorts)
        inputs += files
    if args.covariates:
        from shapestudio.formats.tables.covariates import read_covariates

        table = read_covariates(args.covariates, cohort.identities, read_options(args))
        inputs.append(args.covariates)
        for note in table.join(cohort.identities).notes:
            say(note)
    refuse_to_replace(inputs, filter(None, [args.output, args.scores]))
    model = fit(cohort, args.method, args.components, args.align, not args.uncentred, progress.part(0.5, 0.8))
    model = _with_ranges(args, with_measurements(model, protocol), cohort, table, progress.part(0.8, 1.0))
    if lost := [name for name in (protocol.units if protocol else ()) if name not in model.measurements.units]:
        say(f"Not kept, because the model lacks a structure that they need: {listed(lost)}.")
    if len(chosen) > 1:
        say(f"{cohort.structure} is modelled as one shape; --structure chooses one.")
        say_new(cohort.remarks, chosen)
    if args.components and model.components < args.components:
        say(f"The shapes vary in only {counted(model.components, 'component')}; the rest are left out.")
    if args.modes:
        with exporting(args.modes, "modes", inputs):
            write_meshes(args.modes, mode_shapes(model), args.format, inputs)
    if args.scores:
        write_scores(args.scores, model, cohort)
    write_model(args.output, model)
    show(
        f"{model.method.label} of {counted(len(cohort), 'subject')} with {counted(model.components, 'component')} "
        f"explains {model.explained_variance.sum():.1%} of the variance: {args.output}"
    )


def _with_ranges(
    args: argparse.Namespace, model: ShapeModel, cohort: Cohort, table: Covariates | None, progress: Progress
) -> ShapeModel:
    asked = bool(args.adjust or args.size)
    if args.output.name.lower().endswith((".h5", ".h5.json")):
        if asked:
            raise FileError(args.output, "cannot hold normal ranges; write an .ssm file")
    elif asked or not (args.no_ranges or calibration_obstacle(cohort)):
        return calibrate(model, cohort, None, table, args.adjust, args.size, args.categorical, args.numeric, progress)
    return model
