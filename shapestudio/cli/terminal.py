"""Progress and notes on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from shapestudio.core.progress import Progress

_CLEAR_LINE = "\r\x1b[K"


def say(message: str) -> None:
    """A note or a refusal, on a line of its own."""
    print(_CLEAR_LINE * sys.stderr.isatty() + message, file=sys.stderr)


def show(result: str) -> None:
    """A result, on standard output."""
    print(_CLEAR_LINE * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
    print(result, flush=True)


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """A bar, if a person is watching. Ctrl+C cancels the workers too."""
    from tqdm import tqdm

    with tqdm(total=1.0, bar_format="{desc} {percentage:3.0f}% |{bar}|", disable=None, leave=False, delay=0.3) as bar:

        def advance(fraction: float, message: str) -> None:
            if message:
                bar.set_description_str(message, refresh=False)
            bar.update(fraction - bar.n)

        yield Progress(advance)
