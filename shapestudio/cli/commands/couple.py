"""Fit a model that predicts hidden structures from an observed one."""

import argparse

from shapestudio.cli import options
from shapestudio.cli.people_options import add_people, people_given, say_new
from shapestudio.cli.terminal import say, show
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted, listed
from shapestudio.models.coupled.registry import COUPLED_METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_structures(parser)
    options.add_output(parser, "MODEL", "the model file to write, usually *.scm")
    parser.add_argument("--method", type=str.lower, choices=COUPLED_METHODS, default="dcpca", help="(default: dcpca)")
    parser.add_argument(
        "--components", type=options.positive, metavar="L", help="(default: a third of the subjects, from 6 to 30)"
    )


def add_structures(parser: argparse.ArgumentParser) -> None:
    options.add_cohort(parser)
    parser.add_argument("--observed", required=True, metavar="NAME", help="the structure that will be seen")
    parser.add_argument(
        "--hidden", required=True, type=options.names, metavar="NAME[,NAME]", help="the structures to predict"
    )
    add_people(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.formats.atomic import refuse_to_replace
    from shapestudio.models.coupled.training import couple, paired_cohorts
    from shapestudio.study.storage.models import save_coupled_model

    cohorts, inputs = options.cohorts_of(args, progress.part(0.0, 0.6))
    people, table = people_given(args, cohorts.values())
    refuse_to_replace([*inputs, *table], [args.output])
    model = couple(cohorts, args.observed, args.hidden, args.method, args.components, progress.part(0.6, 1.0), people)
    say_new(paired_cohorts(cohorts, args.observed, args.hidden)[args.observed].remarks, cohorts.values())
    if args.components and model.components < args.components:
        say(f"{model.method.label} finds only {counted(model.components, 'component')} in these shapes.")
    save_coupled_model(args.output, model)
    show(
        f"{model.method.label} of {counted(model.training_size, 'subject')} with "
        f"{counted(model.components, 'component')} predicts {listed(args.hidden)} from {args.observed}: {args.output}"
    )
