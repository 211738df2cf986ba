"""Time every feature through the API, the command line and the window, at the usual size and at ten times it.

    xvfb-run -s "-screen 0 1366x768x24" python benchmarks/sweep.py [--sizes 20,200] [--only PATTERN]

Each cell is a process of its own, on Linux or macOS. Prints a Markdown table for each size.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sweep_features import FEATURES

SHARED = Path(os.environ.get("SHAPESTUDIO_DATA", Path(__file__).parents[2] / "shared" / "data")).absolute()
# The plain script is timed on a few folds, and scaled to all of them.
_PLAIN_FOLDS = 2


def measured(command: list[str], folder: Path) -> tuple[float, float, str]:
    """Wall seconds, peak megabytes, and the last line printed."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        output.seek(0)
        lines = output.read().splitlines() or [""]
    if status:
        raise SystemExit("\n".join([" ".join(command), *lines]))
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), lines[-1]


def row(name: str, folder: Path, subjects: int) -> str:
    cells = [name]
    for interface in ("api", "command", "window"):
        if interface != "command":
            _, megabytes, line = measured([sys.executable, __file__, "--run", name, interface], folder)
            seconds, stall = json.loads(line)
            cells.append(f"{seconds:.2f} s, {megabytes:.0f} MB" + f", {1000 * stall:.0f} ms" * (interface == "window"))
        elif FEATURES[name].command:
            seed, toward = (folder / "clicks.txt").read_text().split()
            arguments = FEATURES[name].command.format(seed=seed, toward=toward).split()
            seconds, megabytes, _ = measured([sys.executable, "-m", "shapestudio", *arguments], folder)
            cells.append(f"{seconds:.2f} s, {megabytes:.0f} MB")
        else:
            cells.append("")
    plain = SHARED.parent / "tools" / "plain_study.py"
    if FEATURES[name].command.startswith("evaluate") and plain.exists():
        folds = max(1, _PLAIN_FOLDS * 20 // subjects)
        line = measured([sys.executable, str(plain), "liver", "out.csv", "--folds", str(folds)], folder)[2]
        cells[0] += f" (plain script: {float(line) * subjects / folds:,.0f} s)"
    return f"| {' | '.join(cells)} |"


def run_one(name: str, interface: str) -> None:
    """Prints the seconds, which for the window leave out its start, and the longest stall of its event loop."""
    user = None
    if interface == "window":
        from window_driver import Driver

        user = Driver()
    start = time.perf_counter()
    FEATURES[name].window(user) if user else FEATURES[name].api()
    print(json.dumps([time.perf_counter() - start, user.longest_stall if user else 0.0]))
    if user:
        user.window.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", default="20,200", help="numbers of subjects")
    parser.add_argument("--only", default="", help="features whose name matches this pattern")
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.run:
        run_one(*args.run)
        return
    for subjects in map(int, args.sizes.split(",")):
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, because a child's peak memory starts from its parent's.
            making = f"import pathlib, sweep_inputs; sweep_inputs.write_inputs(pathlib.Path({folder!r}), {subjects})"
            subprocess.run([sys.executable, "-c", making], cwd=Path(__file__).parent, check=True)
            print(f"\n| {subjects} subjects | API | Command | Window, and its longest stall |\n|---|---|---|---|")
            for name in FEATURES:
                if re.search(args.only, name, re.IGNORECASE):
                    print(row(name, Path(folder), subjects), flush=True)


if __name__ == "__main__":
    main()
