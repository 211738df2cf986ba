"""Say how unusual a patient's shape is, and where, with nothing but a model file."""

import argparse
from pathlib import Path

from shapestudio.cli import options
from shapestudio.cli.given_options import add_given, given_values
from shapestudio.cli.read_options import add_read_options, read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file written by fit")
    add("shapes", type=Path, nargs="+", metavar="SHAPE", help="meshes or label maps; files or folders")
    options.add_output(parser, "DIR", "where to write scores.csv, <subject>.vtp and <subject>.html")
    add("--label", metavar="LABELS", help="the structure in label maps: 3, 2+3, a name or 1:left")
    add("--mirror", action="store_true", help="the shapes are of the other side than the model")
    values = parser.add_mutually_exclusive_group()
    add_given(values, "one of the model's covariates, such as age=61")
    values.add_argument("--covariates", type=Path, metavar="TABLE", help="the same from a row for each subject")
    add("--no-report", action="store_true", help="write no <subject>.html, which takes most of the time")
    add_read_options(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.models.norms.score import norms_of
    from shapestudio.study.export.scores import write_patient_scores
    from shapestudio.study.loading.cohorts import sources_of
    from shapestudio.study.loading.inputs import load_shapes
    from shapestudio.study.shapes import identities_of
    from shapestudio.study.steps.scoring import score_shapes, verdict_of
    from shapestudio.study.storage.models import open_model

    model = open_model(args.model)
    try:
        norms_of(model)
    except ShapeStudioError as error:
        raise FileError(args.model, str(error)) from None
    labels = {model.structure: args.label} if args.label else None
    loaded = load_shapes(args.shapes, labels, progress.part(0.0, 0.2), read_options(args))
    loaded.require_shapes()
    inputs, table = [args.model, *sources_of(loaded.shapes)], None
    if args.covariates:
        from shapestudio.formats.tables.covariates import read_covariates

        table = read_covariates(args.covariates, identities_of(loaded.shapes).values(), read_options(args))
        inputs.append(args.covariates)
    scores = score_shapes(model, loaded.shapes, table or given_values(args), args.mirror, progress.part(0.2, 0.6))
    write_patient_scores(args.output, scores, inputs, progress.part(0.6, 0.65))
    if not args.no_report:
        from shapestudio.figures.report.scores import write_score_pages

        write_score_pages(args.output, scores, model.structure, inputs, progress.part(0.65, 1.0))
    for item in loaded.left_out:
        if item.subject not in scores:
            say(str(item))
    for subject, found in scores.items():
        show(f"{subject}: {' '.join([verdict_of(found), *found.notes])}")
    show(f"{counted(len(scores), 'shape')} scored: {args.output}")
