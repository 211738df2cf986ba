"""Small pieces of English for messages."""

import unicodedata
from collections.abc import Iterable
from importlib import import_module

# Ends the name of a subject whose shape is partly a model's estimate.
ESTIMATED = " (estimated)"


def folded(text: str) -> str:
    """The same for spellings that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str], conjunction: str = "and", most: int = 5) -> str:
    """A, B and C; past ``most`` names, the rest are counted."""
    shown = list(names)
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


class Displayed:
    """A value that a notebook shows in words, with a chart or a table."""

    def _repr_html_(self) -> str:
        # By name, because the figures know every kind of result, and lie above them all.
        return import_module("shapestudio.figures.notebook").html_of(self)
