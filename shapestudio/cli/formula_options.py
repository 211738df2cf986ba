"""The options that turn a question about one variable into a model of several."""

import argparse
from typing import Any

from shapestudio.analysis.statistics.question import SUMS
from shapestudio.cli import options
from shapestudio.core.errors import ShapeStudioError

# Any one of these asks a question.
ASKING_OPTIONS = ("compare", "formula", "time")
MODEL_OPTIONS = ("levels", "reference", "response", "sums", "phase", "change")


def add_formula(parser: argparse.ArgumentParser) -> None:
    """Give a command the options of a formula, of growth, and of another response."""
    add = parser.add_argument
    add("--formula", metavar="TERMS", help="in place of --compare, such as 'species * site + spline(age)' or 'size'")
    add("--sums", choices=SUMS, help="test each term given those before it (the default), or given the rest")
    add("--levels", type=assignment, action="append", metavar="COLUMN=A,B", help="only these groups, in this order")
    add("--reference", type=assignment, action="append", metavar="COLUMN=A", help="the group to compare with")
    add("--time", metavar="COLUMN", help="the visits' times or dates; gives each person an own intercept and slope")
    add("--response", metavar="COLUMN", help="explain this measurement in place of the shape")
    add("--phases", type=options.names, metavar="A,B", help="these folders of COHORT are phases, not structures")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--phase", metavar="[COLUMN=]A", help="test only this phase or visit")
    chosen.add_argument("--change", metavar="[COLUMN=]A,B", help="test each person's change from one phase to another")


def asks_a_question(args: argparse.Namespace) -> bool:
    """Whether there is a variable, a formula or a time to test."""
    return any(getattr(args, name) for name in ASKING_OPTIONS)


def formula_fields(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of ``Question`` that these options set."""
    phase_column, _, named = (args.phase or args.change or "").rpartition("=")
    phases = options.names(named) if args.change else [named] if named else []
    if args.change and len(phases) != 2:
        raise ShapeStudioError(f"--change needs two phases, such as ed,es, not '{args.change}'")
    return {
        "phases": tuple(phases),
        "phase_column": phase_column.strip(),
        "formula": args.formula or "",
        "sums": args.sums or "sequential",
        "levels": {column: options.names(groups) for column, groups in args.levels or ()},
        "reference": dict(args.reference or ()),
        "time": args.time or "",
        "response": args.response or "",
    }


def assignment(text: str) -> tuple[str, str]:
    """An option's value of the form ``COLUMN=VALUE``."""
    column, _, value = (part.strip() for part in text.partition("="))
    if not (column and value):
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form COLUMN=VALUE")
    return column, value
