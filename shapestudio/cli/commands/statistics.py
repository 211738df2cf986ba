"""Test whether shape differs between groups or changes with a number, and write the tables and the map."""

import argparse

from shapestudio.cli import options
from shapestudio.cli.question_options import add_question, questions_of, read_study
from shapestudio.cli.terminal import show
from shapestudio.core.progress import Progress
from shapestudio.study.export.statistics import write_answers
from shapestudio.study.steps.statistics import answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_cohort(parser)
    options.add_output(parser, "DIR", "where to write the CSV tables and map.vtp")
    add_question(parser, required=True)
    parser.add_argument(
        "--components", type=options.positive, metavar="L", help="for classification (default: by the cohort's size)"
    )


def run(args: argparse.Namespace, progress: Progress) -> None:
    cohorts, covariates, inputs = read_study(args, progress.part(0.0, 0.1))
    assert covariates  # the parser requires it
    answers = [
        answer(cohorts, covariates, question, args.method, args.components, part)
        for question, part in progress.part(0.1, 1.0).split(questions_of(args, cohorts, covariates))
    ]
    write_answers(args.output, answers, inputs)
    for found in answers:
        show("\n".join(found.sentences))
