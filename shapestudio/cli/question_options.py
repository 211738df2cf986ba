"""The options that ask a statistical question, which ``statistics`` and ``report`` share."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from shapestudio.analysis.statistics.question import DEFAULT_PERMUTATIONS, Question
from shapestudio.cli import options
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.formats.tables.covariates import read_covariates
from shapestudio.geometry.procrustes import ALIGNMENTS
from shapestudio.models.registry import METHODS
from shapestudio.study.loading.cohorts import one_cohort
from shapestudio.study.steps.statistics import for_each_structure, with_size_understood

_QUESTION_OPTIONS = ("adjust", "size", "pair_by", "groups", "categorical", "numeric", "together")


def add_question(parser: argparse.ArgumentParser, required: bool) -> None:
    """Give a command the options of a question.

    Parameters
    ----------
    parser : argparse.ArgumentParser
    required : bool
        Whether the command needs a table and a variable.
    """
    add = parser.add_argument
    add("--covariates", type=Path, required=required, metavar="TABLE", help="CSV, TSV or Excel, a row for each subject")
    add("--compare", required=required, metavar="COLUMN", help="groups, or a number to regress on")
    add("--adjust", type=options.names, action="extend", metavar="A,B", help="columns to adjust for")
    add("--size", action="store_true", help="also adjust for the size of the shape")
    add("--pair-by", metavar="COLUMN", help="names the person, where one person gives several shapes")
    add("--groups", type=options.names, metavar="A,B", help="only these groups, the reference first")
    add("--categorical", type=options.names, action="extend", metavar="A,B", help="columns whose values name groups")
    add("--numeric", type=options.names, action="extend", metavar="A,B", help="columns whose numbers are a quantity")
    add("--where", action="append", default=[], metavar="CONDITION", help="a filter such as 'age>=40'; can be repeated")
    add("--structure", type=options.names, action="extend", metavar="A,B", help="only these structures")
    add(
        "--together",
        choices=("with-pose", "without-pose"),
        help="take the structures as one shape, with or without their relative pose (default: each on its own)",
    )
    add("--align", choices=ALIGNMENTS, default="rigid", help="Procrustes alignment (default: rigid)")
    add("--method", type=str.lower, choices=METHODS, default="pca", help="the shape model (default: pca)")
    add(
        "--permutations",
        type=options.positive,
        default=DEFAULT_PERMUTATIONS,
        metavar="N",
        help="(default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="for the permutations and the folds (default: 0)")


def check_question(args: argparse.Namespace) -> None:
    """Refuse an option that shapes a question, where no question is asked."""
    for name in _QUESTION_OPTIONS:
        if getattr(args, name) and not args.compare:
            raise ShapeStudioError(f"--{name.replace('_', '-')} needs a variable; add --compare COLUMN")


def read_study(args: argparse.Namespace, progress: Progress) -> tuple[dict[str, Cohort], Covariates | None, list[Path]]:
    """The chosen cohorts, the table, and every file that was read."""
    if not args.covariates and (args.compare or args.where):
        raise ShapeStudioError(f"--{'compare' if args.compare else 'where'} needs a table; add --covariates TABLE")
    check_question(args)
    cohorts, inputs = options.cohorts_of(args, progress)
    cohorts = {name: one_cohort(cohorts, name) for name in args.structure or cohorts}
    if not args.covariates:
        return cohorts, None, inputs
    subjects = {subject.id: subject for cohort in cohorts.values() for subject in cohort.identities}.values()
    covariates = read_covariates(args.covariates, subjects, read_options(args))
    for note in covariates.join(subjects).notes:
        say(note)
    return cohorts, covariates, [*inputs, args.covariates]


def questions_of(args: argparse.Namespace, cohorts: Mapping[str, Cohort], table: Covariates) -> tuple[Question, ...]:
    """The question that the options ask: one for each structure, or one for all of them together."""
    asked = Question(
        variable=args.compare,
        adjust=args.adjust or (),
        size=args.size,
        pair_by=args.pair_by or "",
        groups=args.groups or (),
        categorical=args.categorical or (),
        numeric=args.numeric or (),
        where=args.where,
        align=args.align,
        permutations=args.permutations,
        seed=args.seed,
    )
    question = with_size_understood(asked, table)
    if args.together:
        return (replace(question, structures=tuple(cohorts), relative_pose=args.together == "with-pose"),)
    return for_each_structure(question, cohorts)
