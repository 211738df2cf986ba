"""Learn the shape and the look of structures from some subjects' images, so that segment needs no click."""

import argparse
from pathlib import Path

from shapestudio.cli import options
from shapestudio.cli.people_options import add_people, people_given, say_new
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import show
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted
from shapestudio.models.registry import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_cohort(parser)
    add = parser.add_argument
    add("--images", type=Path, required=True, metavar="DIR", help="scans named after the subjects; not all need one")
    options.add_output(parser, "MODEL", "the model file to write, usually *.stm")
    add("--method", type=str.lower, choices=METHODS, default="pca", help="the shape prior (default: pca)")
    add("--components", type=options.positive, metavar="L", help="of the shape prior (default: up to 30 for pca)")
    add(
        "--hidden", type=options.names, default=[], metavar="NAME[,NAME]", help="structures that the images do not show"
    )
    add(
        "--label",
        type=_named_label,
        action="append",
        default=[],
        metavar="NAME=NUMBER",
        help="a structure's number in label maps (default: as in the training data)",
    )
    add("--effort", type=float, default=1.0, metavar="FACTOR", help="scales the training's length (default: 1)")
    add_people(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.fitting.learned.training import train
    from shapestudio.formats.atomic import refuse_to_replace
    from shapestudio.study.loading.scan_files import find_images
    from shapestudio.study.storage.trained_models import save_trained_model

    cohorts, inputs = options.cohorts_of(args, progress.part(0.0, 0.03))
    people, table = people_given(args, cohorts.values())
    images = find_images(args.images, cohorts, read_options(args))
    say_new(images.remarks, ())
    refuse_to_replace([*inputs, *table, *images.paths.values()], [args.output])
    settings = args.method, args.components, args.hidden, dict(args.label), args.effort
    model = train(cohorts, images, *settings, progress.part(0.03, 1.0), people)
    say_new(model.validation.remarks, cohorts.values())
    save_trained_model(args.output, model)
    overlaps = ", ".join(f"{name} {dice:.3f}" for name, dice in model.dice.items())
    show(
        f"Trained on {counted(len(model.validation.dice), 'image')} and {counted(model.training_size, 'shape')}, with "
        f"{METHODS[model.prior.method_name].label} of {counted(model.prior.components, 'component')}: {args.output}\n"
        f"Cross-validated Dice ({model.validation.folds} folds, by person): {overlaps}"
    )


def _named_label(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not name.strip():
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=NUMBER, such as liver=1")
    return name.strip(), options.positive(number)
