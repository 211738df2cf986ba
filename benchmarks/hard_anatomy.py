"""Correspondence of intricate, cut-off, mirrored and arbitrarily posed real shapes, all with default settings.

    python benchmarks/hard_anatomy.py [skulls] [teeth] [vertebrae] [hips] [folds] [aortas] [femurs] [kidneys] [mirrors]

The cohorts are looked for in SHAPESTUDIO_DATA (default ../shared/data).
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from correspondence import DATA, tool
from scipy.spatial.transform import Rotation

import shapestudio as ss
from shapestudio.core.arrays import Array, lengths
from shapestudio.geometry.clipping import clipped
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.repair import transformed
from shapestudio.geometry.topology import area
from shapestudio.geometry.vectors import principal_frame
from shapestudio.study.quality.pieces import usable_surface
from shapestudio.study.shapes import Shape
from shapestudio.study.steps.correspondence import CorrespondenceResult

Marks = Mapping[str, Mapping[str, Array]]
_SINGLE_SOURCES = 4
_KEPT_SHARES = 0.2, 0.36
_ASTRAY = 0.15  # in roots of the area


def timed(shapes: Sequence[Shape], start: float | None = None) -> tuple[CorrespondenceResult, str]:
    start = time.process_time() if start is None else start
    result = ss.correspond_shapes(shapes)
    seconds, fits = (time.process_time() - start) / len(shapes), result.registered.quality.values()
    kept, points = (
        sum(map(measure, result.correspondence.cohorts.values()))
        for measure in (len, lambda each: each.points.shape[1])
    )
    return result, (
        f"{kept} of {len(shapes)} kept, {points:,} points, "
        f"surface {np.mean([each.surface_mean for each in fits]):.3f} mm, "
        f"folds {np.mean([each.folded_pct for each in fits]):.3f}%, {seconds:.1f} CPU s each"
        + "".join(f"\n    {each}" for each in result.left_out)
    )


def landmark_errors(result: CorrespondenceResult, marks: Marks, sources: Sequence[str]) -> dict[str, float]:
    """Each subject's mean error, from the other ``sources``."""
    found = ss.transfer_landmarks(result, ss.LandmarkSources({name: marks[name] for name in sources}))
    errors: dict[str, Any] = {}
    for row, subject in enumerate(found.subjects):
        if subject not in sources:
            errors[subject] = np.mean([lengths(at - marks[subject][name]) for name, at in found.of(subject).items()])
        elif len(sources) > 1 and np.isfinite(found.errors[row]).any():
            errors[subject] = np.nanmean(found.errors[row])
    return errors


def landmark_lines(result: CorrespondenceResult, folder: Path, relative: bool = False) -> Iterator[str]:
    marks = ss.read_landmarks([folder], [shape.subject for shape in result.shapes]).landmarks
    kept = next(iter(result.correspondence.cohorts.values())).subjects
    units = {each.subject: np.sqrt(area(each.surface)) / each.scale if relative else 1.0 for each in result.shapes}
    for title, choices in (("one source", [[name] for name in kept[:_SINGLE_SOURCES]]), ("all the others", [kept])):
        errors = [own / units[name] for each in choices for name, own in landmark_errors(result, marks, each).items()]
        astray = f", {np.mean(np.array(errors) > _ASTRAY):.1%} astray" if relative else ""
        yield f"landmarks from {title}: {np.mean(errors):.3f}{astray}"


def with_landmarks(name: str, relative: bool = False) -> Iterator[str]:
    start = time.process_time()
    result, line = timed(ss.read_shapes(DATA / name / "meshes"), start)
    yield f"{line}; {sum(shape.mirrored for shape in result.shapes)} mirrored"
    yield from landmark_lines(result, DATA / name / "landmarks", relative)


def hips() -> Iterator[str]:
    result, line = timed(ss.read_shapes([DATA / "pelvis/meshes" / name for name in ("hip_l", "hip_r", "sacrum")]))
    yield line
    yield from landmark_lines(result, DATA / "pelvis/landmarks")


def folds() -> Iterator[str]:
    yield f"sacra: {timed(ss.read_shapes(DATA / 'pelvis/meshes/sacrum'))[1]}"
    yield f"BTCV livers: {timed(ss.read_shapes(DATA / 'btcv', {'liver': '5'}))[1]}"


def aortas() -> Iterator[str]:
    result, line = timed(ss.read_shapes(DATA / "btcv", {"aorta": "7"}))
    yield f"{line}; lengths {np.ptp(result.correspondence.cohorts['aorta'].points[..., 2], axis=1).round()}"


def long_axis(surface: ss.Surface) -> Array:
    """Toward the head of a femur, which is its slimmer end."""
    axis = principal_frame(surface.points)[:, -1]
    heights = surface.points @ axis
    ends = [surface.points[side * (heights - heights.mean()) > 0.4 * np.ptp(heights)] for side in (1, -1)]
    widths = [np.linalg.det(np.cov(np.cross(each, axis).T) + np.outer(axis, axis)) for each in ends]
    return axis if widths[0] < widths[1] else -axis


def cut_femurs(meshes: Path, landmarks: Path | None, capped: bool) -> Iterator[str]:
    wholes, cut, tops = ss.read_shapes(meshes), [], {}
    shares = np.random.default_rng(0).permutation(np.linspace(*_KEPT_SHARES, len(wholes)))
    for shape, share in zip(wholes, shares, strict=True):
        surface = usable_surface(shape)
        heights = surface.points @ (axis := long_axis(surface))
        tops[shape.subject] = axis, heights.max(), np.ptp(heights)
        cut.append(
            replace(shape, surface=clipped(surface, (heights.max() - share * np.ptp(heights)) * axis, -axis, capped))
        )
    result, line = timed(cut)
    cohort = next(iter(result.correspondence.cohorts.values()))
    modelled = [np.ptp(cohort.surface(name).points @ tops[name][0]) / tops[name][2] for name in cohort.subjects]
    spread = np.std(modelled) / np.mean(modelled)
    yield f"{'capped' if capped else 'open'}: {line}; the modelled length varies by {spread:.1%}"
    if landmarks:
        marks = ss.read_landmarks([landmarks], list(tops)).landmarks
        axis, top, length = tops[cohort.subjects[0]]
        near = [
            name for name, at in marks[cohort.subjects[0]].items() if top - at @ axis < 0.8 * min(modelled) * length
        ]
        marks = {subject: {name: own[name] for name in near} for subject, own in marks.items()}
        errors = [
            np.mean(list(landmark_errors(each, marks, cohort.subjects).values())) for each in (result, timed(wholes)[0])
        ]
        yield f"{len(near)} landmarks: {errors[0]:.2f} mm, and {errors[1]:.2f} mm on the whole bones"


def femurs() -> Iterator[str]:
    for capped in (True, False):
        yield from cut_femurs(DATA / "pelvis/meshes/femur_r", None, capped)
    with TemporaryDirectory() as folder:
        tool("warped_cohort", DATA / "formats/statismo/femur_reference.stl", folder, 0)
        yield from cut_femurs(Path(folder, "meshes"), Path(folder, "landmarks"), True)


def posed(shapes: Sequence[Shape], seed: int, mirrored: int = 0) -> tuple[list[Shape], dict[str, Array]]:
    """At random rotations, the first few as mirror images; and each one's matrix."""
    turns = Rotation.random(len(shapes), random_state=seed).as_matrix()
    turns[:mirrored] *= -1
    moved = [
        transformed(shape.surface, np.block([[turn, np.zeros((3, 1))], [np.eye(4)[3:]]]))
        for shape, turn in zip(shapes, turns, strict=True)
    ]
    bare = [
        Shape(shape.subject, shape.structure, surface, shape.source)
        for shape, surface in zip(shapes, moved, strict=True)
    ]
    return bare, {shape.subject: turn for shape, turn in zip(shapes, turns, strict=True)}


def kidneys() -> Iterator[str]:
    sets = [
        ss.read_shapes(DATA / "chaos/labels", {"kidney": "2"}),
        ss.read_shapes(DATA / "chaos/labels", {"kidney": "3"}),
        [each for each in ss.read_shapes(DATA / "kits19", {"kidney": "1:left"}) if not each.cut_off][:20],
    ]
    for size, starts in ((8, (0, 8)), (20, (0,))):
        total, kept, wrong, reasons = 0, 0, 0, Counter[str]()
        for seed, own in enumerate(shapes[start : start + size] for shapes in sets for start in starts):
            shapes, turns = posed(own, seed)
            result = ss.correspond_shapes(shapes)
            cohort, flipped = (
                result.correspondence.cohorts["kidney"],
                {each.subject for each in result.shapes if each.mirrored},
            )
            reasons.update(each.reason[:48] for each in result.left_out)
            back = [cohort.surface(name).points @ turns[name] for name in cohort.subjects if name not in flipped]
            found = Rotation.from_matrix([best_pose(back[0], each).rotation for each in back])
            apart = np.array([(found * each.inv()).magnitude() for each in found]) > np.pi / 2
            total, kept, wrong = total + len(own), kept + len(cohort), wrong + len(flipped) + apart.sum(axis=1).min()
        yield f"cohorts of {size}: {kept} of {total} kept, of which {wrong} turned over or mirrored; {dict(reasons)}"


def mirrors() -> Iterator[str]:
    for source, name, label in (
        ("chaos/labels", "liver", "1"),
        ("chaos/labels", "spleen", "4"),
        ("btcv", "liver", "5"),
        ("btcv", "spleen", "1"),
    ):
        own = ss.read_shapes(DATA / source, {name: label})
        for seed in range(2):
            shapes = posed(own[::-1] if seed else own, seed, 3)[0]
            findings = [each for each in ss.check_shapes(shapes).findings if each.issue.kind == "wrong side"]
            truth = {shape.subject for shape in shapes[:3]}
            counts = [
                sum(each.certain == sure and (each.subject in truth) == true for each in findings)
                for true in (True, False)
                for sure in (True, False)
            ]
            yield "{} {}: of 3, {} mirrored back and {} held out; {} falsely mirrored and {} falsely held out".format(
                source, name, *counts
            )


BENCHMARKS = {
    "skulls": lambda: with_landmarks("skulls"),
    "teeth": lambda: with_landmarks("teeth", relative=True),
    "vertebrae": lambda: with_landmarks("verse"),
    "hips": hips,
    "folds": folds,
    "aortas": aortas,
    "femurs": femurs,
    "kidneys": kidneys,
    "mirrors": mirrors,
}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or BENCHMARKS:
        for each_line in BENCHMARKS[chosen]():
            print(f"{chosen}: {each_line}", flush=True)
