"""Find whether the subjects fall into kinds of shape, and write each one's cluster."""

import argparse
from pathlib import Path

from shapestudio.analysis.morphometrics.clusters import Clusters, find_clusters
from shapestudio.cli import options
from shapestudio.cli.morphometric_options import add_shared, chosen_cohorts
from shapestudio.cli.people_options import say_new
from shapestudio.cli.terminal import show
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.formats.exports import exporting
from shapestudio.study.export.morphometrics import CLUSTER_EXPORT, write_clusters
from shapestudio.study.export.results import structure_folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of ``shapestudio cluster``."""
    add_shared(parser)
    parser.add_argument("--clusters", type=options.positive, metavar="K", help="how many (default: from the data)")


def run(args: argparse.Namespace, progress: Progress) -> None:
    """Cluster each structure, write the results, and print them in words."""
    cohorts, inputs = chosen_cohorts(args, progress.part(0.0, 0.1))
    parts = progress.part(0.1, 0.8).split(list(cohorts.values()))
    results = [find_clusters(cohort, args.clusters, args.align, args.seed, part) for cohort, part in parts]
    write_clusters(args.output, results, args.format, inputs)
    folders = structure_folders(args.output, cohorts)
    for found, part in progress.part(0.8, 1.0).split(results):
        if not args.no_pictures:
            with exporting(args.output, CLUSTER_EXPORT, inputs):
                _write_pictures(folders[found.structure], found, cohorts[found.structure], part)
        say_new(found.remarks, cohorts.values())
        show("\n".join(found.sentences))


def _write_pictures(folder: Path, found: Clusters, cohort: Cohort, progress: Progress) -> None:
    from shapestudio.figures.canvas import PAGE_STYLE, save_chart
    from shapestudio.figures.charts.morphometrics import cluster_chart, dendrogram_chart
    from shapestudio.figures.report.morphometrics import cluster_picture

    save_chart(folder / "scores.png", cluster_chart(found))
    save_chart(folder / "dendrogram.png", dendrogram_chart(found))
    if found.count > 1:
        save_chart(folder / "means.png", cluster_picture(found, cohort, progress), PAGE_STYLE)
