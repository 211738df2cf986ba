#!/usr/bin/env python3
"""Test an installed ShapeStudio as a user would run it: in an empty folder, with no Python on the path.

This file needs only the standard library and a display, so it can be copied to a machine that has no checkout.
"""

import argparse
import csv
import itertools
import math
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

FORMATS = ("ply", "stl", "obj", "vtk", "vtp", "vtu")
SUBJECTS, POINTS, VOXELS, SPACING = 6, 642, 40, 2.0
_SYSTEM_VARIABLES = ("DISPLAY", "XAUTHORITY", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "GALLIUM_DRIVER")
_FOLDER_VARIABLES = ("PATH", "HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP", "TMPDIR")

Point = tuple[float, ...]


class Application:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        (folder / "home").mkdir(parents=True)
        self.environment = {name: os.environ[name] for name in _SYSTEM_VARIABLES if name in os.environ}
        self.environment |= dict.fromkeys(_FOLDER_VARIABLES, str(folder / "home"))

    def run(self, line: str, status: int = 0) -> str:
        print(f"shapestudio {line}", flush=True)
        done = subprocess.run(
            [self.program, *line.split()], cwd=self.folder, env=self.environment, capture_output=True, timeout=1200
        )
        said = (done.stdout + done.stderr).decode(errors="replace")
        expect(done.returncode == status and "Traceback" not in said, f"exit status {done.returncode}\n{said}")
        return said

    def column(self, table: str, name: str) -> list[float]:
        with (self.folder / table).open(encoding="utf-8-sig", newline="") as file:
            return [float(row[name]) for row in csv.DictReader(file)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the shapestudio executable")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for the results and screenshots")
    parser.add_argument("--wheel", action="store_true", help="leave out what only the standalone application has")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        application = Application(args.program.absolute(), (args.keep or Path(scratch)).absolute())
        check_commands(application)
        if not args.wheel:
            refusal = application.run("evaluate cohort -o refused --scheduler nowhere", status=1)
            expect("has no Dask" in refusal, f"not a plain refusal: {refusal}")
            expect("passed" in application.run("--self-test window"), "the self-test did not end")
    print("All checks passed.")


def check_commands(application: Application) -> None:
    run, folder = application.run, application.folder
    expect("ShapeStudio" in run("--version") and "correspond" in run("--help"), "no version or help")

    (folder / "labels").mkdir()
    for subject in range(SUBJECTS):
        write_label_map(folder / "labels" / f"s{subject}", subject)
    run(f"correspond labels -o cohort --points {POINTS} --strict")
    run(f"fit cohort -o model.ssm --components {SUBJECTS - 1}")
    for kind in FORMATS:
        run(f"reconstruct model.ssm cohort -o {kind} --format {kind}")
        expect(len(list((folder / kind).glob(f"*.{kind}"))) == SUBJECTS, f"{kind} files are missing")
        # A full model holds its training shapes. STL has no point order, so its shapes are registered afresh.
        run(f"reconstruct model.ssm {kind}/s1.{kind} -o back --errors {kind}.csv")
        (error,) = application.column(f"{kind}.csv", "euclidean_mean")
        expect(error < (SPACING / 2 if kind == "stl" else 1e-3), f"{kind} reads back {error} mm off")
    for subject in range(SUBJECTS):
        lines = (folder / "obj" / f"s{subject}.obj").read_text().splitlines()
        points = [tuple(map(float, line.split()[1:])) for line in lines if line.startswith("v ")]
        worst = max(abs(radius(point, subject) - 1) for point in points)
        expect(len(points) == POINTS and worst < 0.1, f"s{subject} lies {worst:.0%} of a radius off its label map")

    run("evaluate cohort -o results --components 1-3")
    errors = application.column("results/errors.csv", "euclidean_mean")
    expect(len(errors) == SUBJECTS * 4 * 3 and all(0 < error < 10 for error in errors), f"wrong errors: {errors}")
    expect((folder / "results/errors.png").read_bytes().startswith(b"\x89PNG"), "no chart")
    run("report cohort -o report.html --components 3")
    page = (folder / "report.html").read_text("utf-8")
    expect("<svg" in page and "data:image/" in page, "the report lacks its charts or pictures")

    for kind in ("ply", "vtp"):
        whole = (folder / kind / f"s0.{kind}").read_bytes()
        (folder / f"cut.{kind}").write_bytes(whole[: len(whole) // 2])
        said = run(f"reconstruct model.ssm cut.{kind} -o refused", status=1)
        expect(f"cut.{kind}" in said and not (folder / "refused").exists(), f"not a plain refusal: {said}")


def radius(point: Point, subject: int) -> float:
    """1 on the surface of a synthetic subject: an ellipsoid, at an LPS position in millimetres."""
    half_axes = (28 + subject, 20 + subject * 2 % 5, 14 + subject * subject % 4)
    return math.hypot(*((x - VOXELS * SPACING / 2) / half for x, half in zip(point, half_axes, strict=True)))


def write_label_map(stem: Path, subject: int) -> None:
    """NRRD and NIfTI by turns, since different libraries read them."""
    grid = itertools.product([index * SPACING for index in range(VOXELS)], repeat=3)
    voxels = bytes(radius((x, y, z), subject) < 1 for z, y, x in grid)
    if subject % 2:
        text = (
            f"NRRD0004\ntype: uint8\ndimension: 3\nspace: left-posterior-superior\nsizes: {VOXELS} {VOXELS} {VOXELS}\n"
            f"space directions: ({SPACING},0,0) (0,{SPACING},0) (0,0,{SPACING})\n"
            "space origin: (0,0,0)\nencoding: raw\n\n"
        )
        stem.with_suffix(".nrrd").write_bytes(text.encode() + voxels)
        return
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    struct.pack_into("<8h", header, 40, 3, VOXELS, VOXELS, VOXELS, 1, 1, 1, 1)
    struct.pack_into("<2h", header, 70, 2, 8)  # bytes
    struct.pack_into("<9f", header, 76, 1, SPACING, SPACING, SPACING, 1, 1, 1, 1, len(header))
    struct.pack_into("<b", header, 123, 2)  # millimetres
    struct.pack_into("<h", header, 254, 1)  # the matrix below holds, and is in RAS
    struct.pack_into("<12f", header, 280, -SPACING, 0, 0, 0, 0, -SPACING, 0, 0, 0, 0, SPACING, 0)
    header[344:347] = b"n+1"
    stem.with_suffix(".nii").write_bytes(header + voxels)


def expect(holds: bool, failure: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {failure}")


if __name__ == "__main__":
    main()
