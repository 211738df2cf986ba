"""Results on standard output; progress and notes on standard error."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from shapestudio.core.progress import Progress
from shapestudio.formats.atomic import when_committed

_CLEAR_LINE = "\r\x1b[K"
_BAR_DELAY_SECONDS = 0.3  # quick commands show no bar


def prepare_streams() -> None:
    """Let any text be printed. Files and pipes get UTF-8; a terminal that lacks a character gets its escape code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def say(message: str) -> None:
    """Print a note or a refusal, on a line of its own."""
    print(_CLEAR_LINE + message if sys.stderr.isatty() else message, file=sys.stderr)


def show(result: str) -> None:
    """Print a result once the command's files are in place, so that a failed command claims nothing."""
    when_committed(lambda: print(result, flush=True))


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """A bar, if a person is watching. Ctrl+C cancels the workers too."""
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar}|"
    with tqdm(total=1.0, bar_format=layout, disable=None, leave=False, delay=_BAR_DELAY_SECONDS) as bar:

        def advance(fraction: float, message: str) -> None:
            if message:
                bar.set_description_str(message, refresh=False)
            bar.update(fraction - bar.n)

        yield Progress(advance)
