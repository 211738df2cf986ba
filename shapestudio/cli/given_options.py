"""``--given NAME=VALUE``, which ``score`` and ``sample`` share."""

import argparse

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import folded


def add_given(parser: argparse._ActionsContainer, meaning: str) -> None:
    """``meaning`` opens the option's help."""
    words = f"{meaning}; can be repeated"
    parser.add_argument("--given", type=_pair, action="append", default=[], metavar="NAME=VALUE", help=words)


def given_values(args: argparse.Namespace) -> dict[str, str]:
    """The values by name, as they were typed."""
    if len({folded(name) for name, _ in args.given}) < len(args.given):
        raise ShapeStudioError("--given names the same thing twice")
    return dict(args.given)


def _pair(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
    return name, value
