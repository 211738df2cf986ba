"""Compare the methods by the reconstruction error of held-out subjects."""

import argparse

from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.cli import options
from shapestudio.cli.people_options import add_people, people_given, say_new
from shapestudio.cli.terminal import say, show
from shapestudio.core.cluster import use_cluster
from shapestudio.core.progress import Progress
from shapestudio.formats.exports import exporting
from shapestudio.models.registry import COMPARED_BY_DEFAULT, METHODS, method_named
from shapestudio.study.export.results import write_evaluations
from shapestudio.study.loading.cohorts import one_cohort


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_cohort(parser)
    options.add_output(parser, "DIR", "where to write errors.csv, tests.csv and errors.png")
    parser.add_argument(
        "--methods",
        type=options.names,
        default=COMPARED_BY_DEFAULT,
        metavar="A,B",
        help=f"from {', '.join(METHODS)} (default: {','.join(COMPARED_BY_DEFAULT)})",
    )
    parser.add_argument(
        "--components", type=options.counts, metavar="L", help="45, 1-15 or 1,5,10 (default: 1-15, or as many as fit)"
    )
    options.add_model_settings(parser)
    parser.add_argument("--structure", metavar="NAME", help="only this structure of the cohort")
    parser.add_argument("--chart", choices=("png", "svg", "pdf"), default="png", help="(default: png)")
    parser.add_argument(
        "--folds", type=options.positive, metavar="K", help="(default: leave-one-out, or 10 past 500 subjects)"
    )
    add_people(parser)
    options.add_scheduler(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.analysis.evaluation.verdict import verdict
    from shapestudio.figures.canvas import save_chart
    from shapestudio.figures.charts.errors import error_chart

    methods = [method_named(name).name for name in args.methods]
    with use_cluster(args.scheduler):
        cohorts, inputs = options.cohorts_of(args, progress.part(0.0, 0.1))
        chosen = [one_cohort(cohorts, args.structure)] if args.structure else list(cohorts.values())
        people, table = people_given(args, chosen)
        evaluations = [
            evaluate(cohort, methods, args.components, args.align, not args.uncentred, part, args.folds, people)
            for cohort, part in progress.part(0.1, 1.0).split(chosen)
        ]
    inputs += table
    with exporting(args.output, "evaluation", inputs):
        write_evaluations(args.output, evaluations, inputs)
        save_chart(args.output / f"errors.{args.chart}", error_chart(evaluations))
    for evaluation in evaluations:
        say_new(evaluation.notes, chosen, f"{evaluation.structure}: ")
        if args.components is None:
            say(f"{evaluation.structure}: compared 1-{evaluation.errors[methods[0]].counts[-1]} components.")
        show(f"{evaluation.structure}: {verdict(evaluation)}")
