"""Accuracy and time of correspondence on real cohorts and on known warps of real surfaces.

    python benchmarks/correspondence.py [livers] [warps] [verse] [femurs] [open] [abdomen] [hearts] [hippocampi]

The cohorts are looked for in SHAPESTUDIO_DATA (default ../shared/data), and the independent yardsticks in the folder
``tools`` beside it. If PEER_PYTHON names a Python that has rustcpd, the livers are also timed with that peer.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.shapes import Surface
from shapestudio.correspondence.cohort import Correspondence, correspond
from shapestudio.correspondence.orientation import side_verdicts
from shapestudio.geometry.procrustes import best_pose
from shapestudio.study.export.results import write_meshes
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.quality.pieces import usable_surface

DATA = Path(os.environ.get("SHAPESTUDIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
TOOLS = DATA.parent / "tools"
SEEDS = range(3)

Subjects = dict[str, dict[str, Surface]]


def run(*command: object) -> tuple[str, float]:
    """Its output, and its CPU seconds where the system counts them for child processes."""
    before = sum(os.times()[2:4])
    output = subprocess.run([str(part) for part in command], check=True, capture_output=True, text=True).stdout
    return output.strip(), sum(os.times()[2:4]) - before


def tool(name: str, *arguments: object) -> str:
    return run(sys.executable, TOOLS / f"{name}.py", *arguments)[0]


def load(folder: Path, labels: dict[str, str] | None = None) -> Subjects:
    subjects: Subjects = {}
    for shape in load_shapes([folder], labels).shapes:
        subjects.setdefault(shape.subject, {})[shape.structure if labels else "shape"] = usable_surface(shape)
    return subjects


def corresponded(subjects: Subjects, turned: bool = False) -> tuple[dict[str, dict[str, Surface]], Correspondence]:
    """The fits by structure, in the subjects' own frames. If ``turned``, each was handed over at a random rotation."""
    turns = {
        subject: Rotation.random(random_state=seed).as_matrix() if turned else np.eye(3)
        for seed, subject in enumerate(subjects)
    }
    result = correspond(
        {
            subject: {name: each.with_points(each.points @ turns[subject].T) for name, each in surfaces.items()}
            for subject, surfaces in subjects.items()
        }
    )
    fits = {
        name: {each: Surface(cohort.surface(each).points @ turns[each], cohort.faces) for each in cohort.subjects}
        for name, cohort in result.cohorts.items()
    }
    return fits, result


def scored(meshes: Path, landmarks: Path, out: Path, turned: bool = False) -> str:
    write_meshes(out, corresponded(load(meshes), turned)[0]["shape"], "ply")
    return tool("score_correspondence", out, meshes, "--landmarks", landmarks)


def known_warps(mesh: Path, scratch: Path, seeds: range = SEEDS) -> Iterator[str]:
    for seed in seeds:
        folder = scratch / f"{mesh.stem}-{seed}"
        tool("warped_cohort", mesh, folder, seed)
        yield f"{mesh.stem}, seed {seed}: {scored(folder / 'meshes', folder / 'landmarks', folder / 'fits')}"


def from_labels(folder: str, labels: dict[str, str], turned: bool = False) -> Iterator[str]:
    subjects = load(DATA / folder, labels)
    wall, cpu = time.perf_counter(), time.process_time()
    fits, result = corresponded(subjects, turned)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    yield f"{len(subjects)} subjects, {wall:.0f} s wall, {cpu:.0f} s CPU, {len(result.failures)} failed"
    for name, surfaces in fits.items():
        qualities = [result.quality[subject, name] for subject in surfaces]
        template = result.templates[name].points
        turns = Rotation.from_matrix([best_pose(template, each.points).rotation for each in surfaces.values()])
        figures = {
            "surface_mean": np.mean([each.surface_mean for each in qualities]),
            "folded_pct": np.mean([each.folded_pct for each in qualities]),
            "poor": sum(each.poor for each in qualities),
            "most_turned_degrees": np.degrees((turns * turns.mean().inv()).magnitude().max()),
            "odd_sided": sum(structure == name for _, structure in side_verdicts(subjects)),
        }
        yield f"{name}: {json.dumps({key: round(float(value), 3) for key, value in figures.items()})}"


def livers(scratch: Path) -> Iterator[str]:
    raw, out = scratch / "raw", scratch / "out"
    tool("label_surfaces", 1, raw, *sorted((DATA / "chaos/labels").iterdir()))
    seconds = run(sys.executable, "-m", "shapestudio", "correspond", raw, "-o", out)[1]
    yield tool("score_correspondence", next(out.rglob("label_1.*")).parent, raw)
    yield f"{seconds:.1f} s CPU for the whole command"
    if peer := os.environ.get("PEER_PYTHON"):
        seconds = run(peer, TOOLS / "peer_correspondence.py", "rustcpd", raw, scratch / "peer")[1]
        yield f"{seconds:.1f} s CPU for rustcpd"


def warps(scratch: Path) -> Iterator[str]:
    tool("label_surfaces", 1, scratch, DATA / "chaos/labels/label_1.nii.gz")
    yield from known_warps(scratch / "label_1.ply", scratch)


def verse(scratch: Path) -> Iterator[str]:
    for turned in (False, True):
        score = scored(DATA / "verse/meshes", DATA / "verse/landmarks", scratch / str(turned), turned)
        yield f"{'randomly rotated' if turned else 'as given'}: {score}"


def open_surfaces(scratch: Path) -> Iterator[str]:
    for mesh in sorted((DATA / "formats/open-surfaces").iterdir()):
        yield from known_warps(mesh, scratch, range(1))


BENCHMARKS = {
    "livers": livers,
    "warps": warps,
    "verse": verse,
    "femurs": lambda scratch: known_warps(DATA / "formats/statismo/femur_reference.stl", scratch),
    "open": open_surfaces,
    "abdomen": lambda _: from_labels("chaos/labels", {"liver": "1", "right": "2", "left": "3", "spleen": "4"}),
    "hearts": lambda _: from_labels("acdc/ed", {"rv": "1", "epicardium": "2+3", "lv": "3"}, turned=True),
    "hippocampi": lambda _: from_labels("hippocampus/labels", {"hippocampus": "1+2"}),
}

if __name__ == "__main__":
    if not TOOLS.is_dir():
        sys.exit(f"skipped: {TOOLS} is absent; SHAPESTUDIO_DATA names the data folder beside it")
    for chosen in sys.argv[1:] or BENCHMARKS:
        with TemporaryDirectory() as temporary:
            for line in BENCHMARKS[chosen](Path(temporary)):
                print(f"{chosen}: {line}", flush=True)
