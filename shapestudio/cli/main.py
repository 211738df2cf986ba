"""``shapestudio``: opens the window, or runs one command."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

from shapestudio.cli.terminal import prepare_streams, say, terminal_progress
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.process import keep_freed_memory, start_blas_with_one_thread
from shapestudio.formats.atomic import all_or_nothing

# Modules in ``commands``, each with ``add_arguments(parser)`` and ``run(args, progress)``. Its docstring is its help.
COMMANDS = (
    "correspond",
    "landmarks",
    "fit",
    "reconstruct",
    "evaluate",
    "measure",
    "surface",
    "statistics",
    "asymmetry",
    "cluster",
    "score",
    "sample",
    "figure",
    "report",
    "couple",
    "predict",
    "train",
    "segment",
    "compare-coupled",
    "phases",
)

_REFUSED, _MISUSED, _INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_MISUSED, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the program, by default with its own arguments. Returns the exit status."""
    start_blas_with_one_thread()
    keep_freed_memory()
    prepare_streams()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        if arguments and arguments[0] in COMMANDS:
            return _run_command(arguments[0], arguments[1:])
        return _open_window(arguments)
    except ShapeStudioError as error:
        say(f"shapestudio: {error}")
    except MemoryError:
        say("shapestudio: there is not enough memory for this input")
    except KeyboardInterrupt:
        say("shapestudio: interrupted")
        return _INTERRUPTED
    return _REFUSED


def _run_command(name: str, arguments: list[str]) -> int:
    command = _command(name)
    parser = _Parser(f"shapestudio {name}", description=command.__doc__)
    command.add_arguments(parser)
    args = parser.parse_intermixed_args(arguments)
    with all_or_nothing(), terminal_progress() as progress:
        command.run(args, progress)
    return 0


def _open_window(arguments: list[str]) -> int:
    parser = _Parser(
        "shapestudio",
        usage="shapestudio [FILE | FOLDER | PROJECT ...]\n       shapestudio COMMAND ...",
        description="Statistical shape models of organs. With no command, opens the window.",
        epilog=_command_list() if {"-h", "--help"} & set(arguments) else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("paths", nargs="*", metavar="FILE | FOLDER", help="opened as if dropped on the window")
    parser.add_argument("--version", action="store_true", help="print the version")
    args = parser.parse_args(arguments)
    if args.version:
        from importlib.metadata import version

        print(f"ShapeStudio {version('shapestudio')}")
        return 0
    from shapestudio.gui.app.application import run_window

    return run_window(args.paths)


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"shapestudio.cli.commands.{name.replace('-', '_')}")


def _command_list() -> str:
    lines = (f"  {name:<17}{(_command(name).__doc__ or '').splitlines()[0]}" for name in COMMANDS)
    return "\n".join(["commands (each has its own --help):", *lines])
