"""Compare the coupled methods by how well they predict held-out subjects."""

import argparse

from shapestudio.cli import options
from shapestudio.cli.commands.couple import add_structures
from shapestudio.cli.people_options import people_given, say_new
from shapestudio.cli.terminal import show
from shapestudio.core.progress import Progress
from shapestudio.formats.exports import exporting
from shapestudio.models.coupled.registry import COUPLED_BY_DEFAULT, COUPLED_METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_structures(parser)
    options.add_output(parser, "DIR", "where to write errors.csv, tests.csv and errors.png")
    methods = f"from {', '.join(COUPLED_METHODS)} (default: all but the last)"
    parser.add_argument("--methods", type=options.names, default=COUPLED_BY_DEFAULT, metavar="A,B", help=methods)
    parser.add_argument(
        "--components", type=options.counts, metavar="L", help="10, 1-15 or 1,5,10 (default: a few, up to couple's)"
    )
    parser.add_argument("--click", action="store_true", help="also give the middle of the first hidden structure")
    parser.add_argument(
        "--folds", type=options.positive, metavar="K", help="(default: leave-one-out, or 10 past 500 subjects)"
    )
    parser.add_argument("--chart", choices=("png", "svg", "pdf"), default="png", help="(default: png)")


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.analysis.evaluation.coupled import evaluate_coupled
    from shapestudio.analysis.evaluation.coupled_significance import coupled_verdict
    from shapestudio.figures.canvas import save_chart
    from shapestudio.figures.charts.coupled import coupled_chart
    from shapestudio.study.export.coupled import write_coupled_evaluation

    cohorts, inputs = options.cohorts_of(args, progress.part(0.0, 0.05))
    people, table = people_given(args, cohorts.values())
    inputs += table
    settings = args.methods, args.components, args.click, args.folds
    evaluation = evaluate_coupled(cohorts, args.observed, args.hidden, *settings, progress.part(0.05, 1.0), people)
    with exporting(args.output, "evaluation", inputs):
        write_coupled_evaluation(args.output, evaluation, inputs)
        save_chart(args.output / f"errors.{args.chart}", coupled_chart(evaluation))
    say_new(evaluation.notes, cohorts.values())
    show(f"{evaluation.design}; L = {', '.join(map(str, evaluation.counts))}.")
    for structure in evaluation.hidden:
        show(coupled_verdict(evaluation, structure))
