"""Accuracy and time of patient scores, virtual cohorts and measurements.

    python benchmarks/applications.py [normals] [bumps] [hearts] [speed]

The cohorts are looked for in SHAPESTUDIO_DATA (default ../shared/data).
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from correspondence import DATA

import shapestudio as ss
from shapestudio.formats.volumes.files import read_label_map
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.models.norms.score import Score

_BUMP_HEIGHT, _BUMP_WIDTH, _BUMPS_EACH = 5.0, 8.0, 5  # mm; the width is a Gaussian's standard deviation


def calibrated(cohort: ss.Cohort) -> ss.ShapeModel:
    return ss.calibrate(ss.fit(cohort), cohort)


@cache
def left_out_models(organ: str) -> list[tuple[ss.ShapeModel, ss.Surface]]:
    cohort = ss.load_cohort(DATA / "chaos/corresponded" / organ)
    return [(calibrated(cohort.without(name)), cohort.surface(name)) for name in cohort.subjects]


def organs(containing: str = "") -> list[str]:
    return sorted(each.name for each in (DATA / "chaos/corresponded").iterdir() if containing in each.name)


def normals() -> Iterator[str]:
    """Unseen subjects that are called abnormal."""
    called = [ss.score(model, shape).abnormal for organ in organs() for model, shape in left_out_models(organ)]
    yield f"CHAOS organs, each against the others: {sum(called)} of {len(called)}"
    made = ss.correspond_shapes(ss.read_shapes(DATA / "hippocampus/labels", {"hippocampus": "1+2"}), points=1000)
    cohort = made.correspondence.cohorts["hippocampus"]
    for size in (15, 30):
        called = []
        for seed in range(16):
            order = np.random.default_rng(seed).permutation(len(cohort))
            model = calibrated(cohort.select(cohort.subjects[row] for row in order[:size]))
            called += [ss.score(model, cohort.points[row]).abnormal for row in order[size : size + 50]]
        yield f"Hippocampi, against {size}: {np.mean(called):.1%} of {len(called)}"


def _bumped(model: ss.ShapeModel, shape: ss.Surface, row: int) -> tuple[Score, bool]:
    distances = np.linalg.norm(shape.points - shape.points[row], axis=1)
    heights = _BUMP_HEIGHT * np.exp(-((distances / _BUMP_WIDTH) ** 2) / 2)
    found = ss.score(model, shape.points + heights[:, None] * vertex_normals(shape.points, shape.faces))
    return found, bool(distances[found.peak] < 2 * _BUMP_WIDTH)


def bumps() -> Iterator[str]:
    """A bump at a random place on a subject that the model has not seen."""
    rng = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        ss.synthetic_femurs().write(folder)
        (femurs,) = ss.correspond_shapes(ss.read_shapes(Path(folder, "femur"))).correspondence.cohorts.values()
    femur = calibrated(femurs.select(femurs.subjects[:15]))
    for title, cases in (
        ("CHAOS kidneys", [each for organ in organs("kidney") for each in left_out_models(organ)]),
        ("Synthetic femurs", [(femur, femurs.surface(name)) for name in femurs.subjects[15:]]),
    ):
        found = [_bumped(*case, row) for case in cases for row in rng.integers(len(case[1].points), size=_BUMPS_EACH)]
        peaks = np.mean([is_peak for _, is_peak in found])
        significant = np.mean([is_peak and each.significant[each.peak] > 0 for each, is_peak in found])
        yield f"{title}, {len(found)} bumps: the peak in {peaks:.0%}, and significant in {significant:.0%}"


def _counted_volume(phase: str, subject: str) -> float:
    labels = read_label_map(DATA / "acdc" / phase / f"{subject}.nii.gz")
    mask = labels.mask([each for each in labels.segments if each.key == "3"])
    return float(mask.values.sum() * mask.voxel_volume)


def hearts() -> Iterator[str]:
    """ACDC's left ventricles against their voxel counts, and its walls by diagnosis."""
    folders = [DATA / "acdc" / phase for phase in ("ed", "es")]
    beats = ss.load_phases(folders, {"lv": "3", "epi": "2+3"})
    table = ss.measure(beats).by_person()
    counted = np.array([[_counted_volume(phase, name) for name in table.subjects] for phase in ("ed", "es")])
    errors = np.abs([table[f"lv_volume_mm3_{phase}"] for phase in ("ed", "es")] / counted - 1)
    gaps = np.abs(table["lv_ejection_fraction_pct"] - 100 * (1 - counted[1] / counted[0]))
    yield from table.notes
    yield f"{np.isfinite(errors).sum()} volumes: off by {np.nanmean(errors):.2%}, at most {np.nanmax(errors):.2%}"
    yield f"Ejection fractions: off by {np.nanmean(gaps):.2f} points, at most {np.nanmax(gaps):.2f}"
    hearts = ss.correspond_shapes(ss.read_shapes(folders[0], {"lv": "3", "epi": "2+3"})).correspondence.cohorts
    wall = ss.surface_values(hearts, ss.Quantity("wall thickness", "lv", "epi"))
    question = ss.Question("group", groups=("normal", "hypertrophic"))
    found = ss.associate(wall.response(hearts["lv"]), ss.read_covariates(DATA / "acdc/groups.csv"), question)
    yield (
        f"Hypertrophic walls are {found.contrasts[0].outward.mean():.1f} mm thicker than normal ones: "
        f"p = {found.p_value:.4f}, at {found.points.significant.mean():.0%} of the points"
    )


def _timed(title: str, work: Callable[[], object], count: int = 1) -> str:
    start = time.perf_counter()
    work()
    return f"{title}: {(time.perf_counter() - start) / count:.2f} s"


def speed() -> Iterator[str]:
    cohorts = ss.synthetic_hearts(subjects=200, subdivisions=4)
    kidneys = ss.synthetic_organs(subjects=31)["kidney"]
    model = calibrated(kidneys.select(kidneys.subjects[:30]))
    yield _timed("A score", lambda: ss.score(model, kidneys.points[30]))
    yield _timed("1,000 samples", lambda: ss.virtual_cohort(model, 1000))
    yield _timed("Measuring 200 hearts", lambda: ss.measure(cohorts))
    yield _timed(
        "Thickness, a subject", lambda: ss.surface_values(cohorts, ss.Quantity("wall thickness", "lv", "epi")), 200
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (normals, bumps, hearts, speed)}
    for part in sys.argv[1:] or parts:
        for line in parts[part]():
            print(line, flush=True)
