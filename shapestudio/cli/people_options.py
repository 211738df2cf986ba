"""What the commands that cross-validate share: who is one person, and saying who was left out."""

import argparse
from collections.abc import Collection, Iterable
from pathlib import Path

from shapestudio.cli.read_options import read_options
from shapestudio.cli.terminal import say
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort


def add_people(parser: argparse.ArgumentParser) -> None:
    """The options that name each subject's person, where the subjects' names do not."""
    parser.add_argument("--covariates", type=Path, metavar="TABLE", help="for --pair-by: a row for each subject")
    parser.add_argument("--pair-by", metavar="COLUMN", help="names the person, whose shapes are held out together")


def people_given(args: argparse.Namespace, cohorts: Collection[Cohort]) -> tuple[dict[str, str] | None, list[Path]]:
    """Each subject's person if the options of ``add_people`` give it, and the files read. Says how the table joined."""
    if bool(args.covariates) != bool(args.pair_by):
        raise ShapeStudioError("--covariates TABLE and --pair-by COLUMN go together")
    if not args.pair_by:
        return None, []
    from shapestudio.formats.tables.covariates import read_covariates

    subjects = {each.id: each for cohort in cohorts for each in cohort.identities}
    table = read_covariates(args.covariates, subjects, read_options(args)).join(subjects.values())
    say(table.statement)
    return table.people(args.pair_by), [args.covariates]


def say_new(notes: Iterable[str], read: Collection[Cohort], opening: str = "") -> None:
    """Say a result's notes, less the remarks of the cohorts that were ``read``, which were said then."""
    said = {remark for cohort in read for remark in cohort.remarks}
    for note in notes:
        if note not in said:
            say(opening + note)
