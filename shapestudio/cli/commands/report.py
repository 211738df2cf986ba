"""Write a study as one self-contained HTML page."""

import argparse
from dataclasses import replace
from pathlib import Path

from shapestudio.cli import options
from shapestudio.cli.formula_options import asks_a_question
from shapestudio.cli.question_options import add_question, check_question, questions_of, read_study
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.models.registry import COMPARED_BY_DEFAULT, METHODS, method_named
from shapestudio.study.export.cohort_folder import QUALITY_TABLE
from shapestudio.study.quality.table import read_quality_rows
from shapestudio.study.settings import ComparisonSettings, Settings
from shapestudio.study.steps.report import STATISTICS, QualityRows, Report, in_report_order
from shapestudio.study.storage.project import is_project, load_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cohort", type=Path, metavar="COHORT|PROJECT", help="a folder of corresponded shapes, or a project"
    )
    options.add_output(parser, "REPORT.html", "the page to write")
    add_question(parser, required=False)
    options.add_reading(parser)
    parser.add_argument("--components", type=options.positive, metavar="L", help="(default: 15, or as many as fit)")
    parser.add_argument(
        "--methods",
        type=options.names,
        metavar="A,B",
        help=f"to compare, from {', '.join(METHODS)} (default: {','.join(COMPARED_BY_DEFAULT)} and --method)",
    )
    parser.add_argument(
        "--sections",
        type=options.names,
        metavar="A,B",
        help="such as cohort,models,comparison,statistics,methods (default: all; of a project, those that it has run)",
    )
    parser.add_argument("--title", metavar="TEXT", help="(default: after the cohort's folder)")


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.figures.report.page import write_report

    report, inputs = project_report(args) if is_project(args.cohort) else cohort_report(args, progress.part(0.0, 0.05))
    if args.sections:
        report = replace(report, sections=in_report_order(args.sections))
    write_report(args.output, report, inputs, progress.part(0.05, 1.0))
    show(f"Wrote {args.output}")


def project_report(args: argparse.Namespace) -> tuple[Report, list[Path]]:
    """The project's own settings and results, and any further question that the options ask."""
    from shapestudio.formats.tables.covariates import read_covariates
    from shapestudio.study.steps.study_report import report_of

    chosen = args.components, args.methods, args.where, args.structure, args.phases
    if any(chosen) or (args.method, args.align) != ("pca", "rigid"):
        raise ShapeStudioError(
            "a project brings its own subjects, structures and model settings; change them in the window"
        )
    check_question(args)
    study = load_project(args.cohort)
    if args.covariates:
        study = replace(study, covariates=read_covariates(args.covariates, study.subjects, read_options(args)))
    elif study.covariates:
        study = replace(study, covariates=study.covariates.with_options(read_options(args)))
    report = report_of(study, args.title or f"Shape study of {args.cohort.stem}")
    if asks_a_question(args):
        if report.covariates is None and args.compare:
            raise ShapeStudioError("--compare needs a table, and the project has none; add --covariates TABLE")
        asked = (
            replace(each, align=study.settings.alignment)
            for each in questions_of(args, report.cohorts, report.covariates)
        )
        questions = tuple(dict.fromkeys([*report.questions, *asked]))
        report = replace(report, questions=questions, sections=[*(report.sections or ()), STATISTICS])
    return report, [args.cohort, *study.sources, *filter(None, [args.covariates])]


def cohort_report(args: argparse.Namespace, progress: Progress) -> tuple[Report, list[Path]]:
    """The report that the options ask for, and the files that it must not replace."""
    methods = tuple(
        dict.fromkeys(method_named(name).name for name in args.methods or (*COMPARED_BY_DEFAULT, args.method))
    )
    settings, comparison = (
        Settings(args.method, alignment=args.align),
        ComparisonSettings(methods),
    )
    if args.components:
        settings, comparison = (
            settings.with_components(args.components),
            replace(comparison, most_components=args.components),
        )
    cohorts, covariates, inputs = read_study(args, progress)
    folder = args.cohort.resolve()
    # One structure's folder lies beside the table of all of them.
    tables = [table for place in (folder, folder.parent) if (table := place / QUALITY_TABLE).is_file()]
    report = Report(
        cohorts=cohorts,
        title=args.title or f"Shape study of {folder.name}",
        quality=_quality(tables[0], folder) if tables else (),
        settings=settings,
        comparison=comparison,
        covariates=covariates,
        where=tuple(args.where),
        questions=questions_of(args, cohorts, covariates) if asks_a_question(args) else (),
    )
    return report, [*inputs, *tables]


def _quality(table: Path, folder: Path) -> QualityRows:
    try:
        rows = read_quality_rows(table)
    except FileError as error:
        say(f"{error}; the report goes without it")
        return ()
    return rows if table.parent == folder else [row for row in rows if row.get("structure") == folder.name]
