"""Writes reference.md from the docstrings of the public names. Run it after changing one."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import shapestudio

PAGE = Path(__file__).with_name("reference.md")
_OPENING = """# API reference

Every public name of `shapestudio`, from its docstring. [The Python API](api.md) groups them by task, and has examples.
"""
_HEADING = re.compile(r"(?m)^(\w[\w ]*)\n-{3,}\n")
# The sections of a numpydoc docstring that list names, each with an indented description.
_LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")
# A longer default is a value of ours, whose text would say little.
_MAX_DEFAULT_LETTERS = 40


def reference() -> str:
    """The page, in Markdown."""
    names = sorted(vars(shapestudio)["__all__"], key=str.casefold)
    return "\n".join([_OPENING, *(part for name in names for part in _entry(name, getattr(shapestudio, name)))])


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"## {name}\n"
    if not inspect.isclass(value):
        yield f"`{name}{_signature(value)}`\n"
    yield _markdown(value)
    members = vars(value).items() if inspect.isclass(value) else ()
    for member, own in members:
        if not member.startswith("_") and isinstance(own, property | cached_property) and own.__doc__:
            yield f"### {name}.{member}\n\n{_markdown(own)}"
        elif not member.startswith("_") and inspect.isroutine(own) and own.__doc__:
            yield f"### {name}.{member}\n\n`{member}{_signature(getattr(value, member))}`\n\n{_markdown(own)}"


def _signature(function: Any) -> str:
    def spelt(parameter: inspect.Parameter) -> str:
        if parameter.default is parameter.empty:
            return str(parameter.replace(annotation=parameter.empty))
        default = repr(parameter.default)
        plain = len(default) <= _MAX_DEFAULT_LETTERS and not default.startswith("<")
        return f"{parameter.name}={default if plain else '...'}"

    parameters = inspect.signature(function).parameters.values()
    return f"({', '.join(spelt(each) for each in parameters if each.name != 'self')})"


def _markdown(value: Any) -> str:
    opening, *sections = _HEADING.split((inspect.getdoc(value) or "").replace("``", "`"))
    parts = [opening.strip()]
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"**{title}**", "\n".join(_items(text)) if title in _LISTS else text.strip()]
    return "\n\n".join(parts) + "\n"


def _items(text: str) -> Iterator[str]:
    for item in re.split(r"\n+(?=\S)", text.strip()):
        head, _, description = item.partition("\n")
        name, _, kind = head.partition(" : ")
        yield f"- `{name}`{f', {kind}' if kind else ''}{': ' if description else ''}{' '.join(description.split())}"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
