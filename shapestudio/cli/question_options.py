"""The options that ask a statistical question, which ``statistics`` and ``report`` share."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from shapestudio.analysis.statistics.phases import phase_column
from shapestudio.analysis.statistics.question import DEFAULT_PERMUTATIONS, SIZE, Question, mentions
from shapestudio.analysis.statistics.sample import joined_table
from shapestudio.cli import options
from shapestudio.cli.formula_options import MODEL_OPTIONS, add_formula, asks_a_question, formula_fields
from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import folded, listed
from shapestudio.formats.tables.covariates import read_covariates
from shapestudio.geometry.procrustes import ALIGNMENTS
from shapestudio.models.registry import METHODS
from shapestudio.study.loading.cohorts import one_cohort, sources_of
from shapestudio.study.steps.statistics import for_each_structure, with_size_understood

_QUESTION_OPTIONS = ("adjust", "size", "pair_by", "groups", "categorical", "numeric", "together", *MODEL_OPTIONS)
_KNOWN_WITHOUT_A_TABLE = (SIZE, "side", "phase")


def add_question(parser: argparse.ArgumentParser, required: bool = False) -> None:
    """Give a command the options of a question.

    Parameters
    ----------
    parser : argparse.ArgumentParser
    required : bool
        Whether the command needs a table.
    """
    add = parser.add_argument
    add("--covariates", type=Path, required=required, metavar="TABLE", help="CSV, TSV or Excel, a row for each subject")
    add("--compare", metavar="COLUMN", help="groups, or a number to regress on")
    add_formula(parser)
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
        if getattr(args, name) and not asks_a_question(args):
            raise ShapeStudioError(f"--{name.replace('_', '-')} needs a variable; add --compare COLUMN or --formula")


def read_study(args: argparse.Namespace, progress: Progress) -> tuple[dict[str, Cohort], Covariates | None, list[Path]]:
    """The chosen cohorts, the table, and every file that was read."""
    if not args.covariates and (args.where or (args.compare and folded(args.compare) not in _KNOWN_WITHOUT_A_TABLE)):
        raise ShapeStudioError(f"--{'compare' if args.compare else 'where'} needs a table; add --covariates TABLE")
    check_question(args)
    cohorts, inputs = _phases_of(args, progress) if args.phases else options.cohorts_of(args, progress)
    cohorts = {name: one_cohort(cohorts, name) for name in args.structure or cohorts}
    if not args.covariates:
        return cohorts, None, inputs
    subjects = {subject.id: subject for cohort in cohorts.values() for subject in cohort.identities}.values()
    covariates = read_covariates(args.covariates, subjects, read_options(args))
    for note in covariates.join(subjects).notes:
        say(note)
    return cohorts, covariates, [*inputs, args.covariates]


def _phases_of(args: argparse.Namespace, progress: Progress) -> tuple[dict[str, Cohort], list[Path]]:
    from shapestudio.study.steps.phases import read_phases, stacked_cohorts

    loaded = read_phases([args.cohort / name for name in args.phases], None, progress, read_options(args))
    cohorts = stacked_cohorts(loaded, args.include)
    options.say_remarks(cohorts.values())
    return cohorts, sources_of([shape for each in loaded.values() for shape in each.shapes])


def questions_of(
    args: argparse.Namespace, cohorts: Mapping[str, Cohort], table: Covariates | None
) -> tuple[Question, ...]:
    """The question that the options ask: one for each structure, or one for all of them together."""
    asked = Question(
        variable=args.compare or "",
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
        **formula_fields(args),
    )
    question = with_size_understood(asked, table)
    if len(cohorts) > 1 and not args.phases:
        _check_phases(question, cohorts, table)
    if args.together:
        return (replace(question, structures=tuple(cohorts), relative_pose=args.together == "with-pose"),)
    return for_each_structure(question, cohorts)


def _check_phases(question: Question, cohorts: Mapping[str, Cohort], table: Covariates | None) -> None:
    """Folders of phases look like folders of structures, so a question about phases is told how to say which."""
    is_asked = (question.phases and not question.phase_column) or mentions(
        question.formula or question.variable, "phase"
    )
    if not is_asked:
        return
    columns = joined_table(table, next(iter(cohorts.values())).identities).columns
    if not (phase_column(columns) or any(mentions(column.name, "phase") for column in columns)):
        raise ShapeStudioError(
            f"no phases are known; if the folders {listed(cohorts)} are phases, add --phases {','.join(cohorts)}"
        )
