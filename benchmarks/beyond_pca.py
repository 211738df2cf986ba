"""The figures of the localised model, completion and phases, in docs/methods/ and docs/performance.md.

    python benchmarks/beyond_pca.py localised|multilinear|completion|capped|landmarks|dragging [COHORT...]
    python benchmarks/beyond_pca.py phases [ED ES]

A COHORT is a folder of corresponded meshes; the default is the four CHAOS organs, and for phases the ACDC left
ventricle, in SHAPESTUDIO_DATA (default ../shared/data). Times are CPU seconds.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.analysis.evaluation.phases import evaluate_phases
from shapestudio.analysis.evaluation.reconstruction import evaluate
from shapestudio.core.arrays import Array
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.fitting.completion.complete import Completion, complete, complete_from_landmarks
from shapestudio.fitting.completion.dragging import drag
from shapestudio.geometry.closest import SurfaceLocator, distances_to, point_tree
from shapestudio.geometry.polydata import to_polydata
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.sampling import spread_order
from shapestudio.models.fit import fit
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.loading.cohorts import load_cohort
from shapestudio.study.steps.phases import load_phases

DATA = Path(os.environ.get("SHAPESTUDIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
CUT_SHARE = 0.3
MAX_HELD_OUT = 20


def localised(cohort: Cohort) -> str:
    start = time.process_time()
    own = evaluate(cohort, ["localised"], range(1, 61)).errors["localised"].euclidean_mean.mean(axis=0)
    seconds = time.process_time() - start
    errors = evaluate(cohort, ["pca", "2dpca"], range(1, max(len(cohort) - 1, 16))).errors
    pca, twod = (each.euclidean_mean.mean(axis=0) for each in errors.values())
    return (
        f"at most {(own[:15] / pca[:15]).max() - 1:+.1%} against PCA up to 15; {own[44]:.2f} mm at 45, against "
        f"2DPCA's {twod[14]:.2f} ({own[44] / twod[14] - 1:+.0%}) and PCA's best {pca.min():.2f} "
        f"({own[44] / pca.min() - 1:+.0%}); {seconds:.1f} s"
    )


def multilinear(cohort: Cohort) -> str:
    errors = evaluate(cohort, ["tucker", "tucker-multilinear"], [7, 15]).errors
    return "; ".join(
        f"{name} at {count} coefficients {error:.2f} mm"
        for name, each in errors.items()
        for count, error in zip(each.coefficients, each.euclidean_mean.mean(axis=0), strict=True)
    )


def completion(cohort: Cohort, capped: bool = False) -> str:
    rows, random = [], np.random.default_rng(30)
    for model, truth in _held_out(cohort, random):
        direction = Rotation.random(rng=random).as_matrix()[0]
        heights = truth.points @ direction
        level = np.quantile(heights, 1 - CUT_SHARE)
        missing, mesh, plane = heights > level, to_polydata(truth), {"origin": level * direction}
        cut = mesh.clip_closed_surface(-direction, **plane) if capped else mesh.clip(direction, **plane)
        cut = cut.triangulate()
        start = time.process_time()
        found = complete(model, Surface(cut.points, cut.regular_faces))
        seconds = time.process_time() - start
        means = (distances_to(truth.points[missing], mean).mean() for mean in _placed_means(model, truth, ~missing))
        rows.append([*_scores(found, truth.points[missing]), seconds, *means])
    error, coverage, interval, seconds, by_points, by_surface = np.mean(rows, axis=0)
    return (
        f"{error:.2f} mm; the mean placed by its surface {by_surface:.2f} ({error / by_surface - 1:+.0%}), by the true "
        f"correspondence {by_points:.2f} ({error / by_points - 1:+.0%}); ±{interval:.1f} mm covers {coverage:.0%}; "
        f"{seconds:.2f} s, at most {np.max(rows, axis=0)[3]:.2f}"
    )


def landmarks(cohort: Cohort) -> str:
    scores: dict[str, list[list[float]]] = {}
    for model, truth in _held_out(cohort, np.random.default_rng(30)):
        order = spread_order(truth.points, 40)
        found = {
            "8 numbered": complete_from_landmarks(model, {index: truth.points[index] for index in order[:8]}),
            "12 bare": complete(model, truth.points[order[:12]]),
            "40 bare": complete(model, truth.points[order]),
        }
        for name, each in found.items():
            scores.setdefault(name, []).append(_scores(each, truth.points[::4]))
    means = {name: np.mean(rows, axis=0) for name, rows in scores.items()}
    return "; ".join(f"{name} {error:.2f} mm, {covered:.0%} covered" for name, (error, covered, _) in means.items())


def dragging(cohort: Cohort) -> str:
    model, start = fit(cohort, "localised"), time.process_time()
    for step in range(100):
        drag(model, {index: model.mean.points[index] + step / 10 for index in range(5)})
    return f"{(time.process_time() - start) * 10:.1f} ms a frame, with 5 points held and {model.components} modes"


def phases(folders: list[Path]) -> None:
    for cohort in load_phases(
        folders or [DATA / "acdc/ed", DATA / "acdc/es"], None if folders else {"lv": "3"}
    ).values():
        start = time.process_time()
        for evaluation in evaluate_phases(cohort).values():
            for name, errors in evaluation.errors.items():
                print(evaluation.structure, name, errors.counts, errors.euclidean_mean.mean(axis=0).round(2), "mm")
        print(f"{len(cohort.subjects)} subjects, {time.process_time() - start:.0f} s")


def _held_out(cohort: Cohort, random: np.random.Generator) -> Iterator[tuple[ShapeModel, Surface]]:
    """The default model of the others, and the subject in a random pose."""
    for subject, points in zip(cohort.subjects[:MAX_HELD_OUT], cohort.points, strict=False):
        posed = points @ Rotation.random(rng=random).as_matrix() + random.normal(0, 100, 3)
        yield fit(cohort.without(subject)), Surface(posed, cohort.faces)


def _scores(found: Completion, truth: Array) -> list[float]:
    """The true points' mean distance to the completed surface, the share within the interval there, and its mean."""
    closest = SurfaceLocator(found.surface).closest(truth)
    intervals = (found.uncertainty[found.surface.faces[closest.faces]] * closest.weights).sum(axis=1)
    return [closest.distances.mean(), (closest.distances <= intervals).mean(), intervals.mean()]


def _placed_means(model: ShapeModel, truth: Surface, kept: Array) -> Iterator[Surface]:
    """The mean laid on the kept points by their true correspondence, and from there by closest points."""
    mean, points, tree = model.mean.points, truth.points[kept], point_tree(model.mean.points)
    pose = best_pose(points, mean[kept])
    yield truth.with_points(pose.inverse().apply(mean))
    for _ in range(30):
        pose = best_pose(points, mean[tree.query(pose.apply(points))[1]])
    yield truth.with_points(pose.inverse().apply(mean))


MEASURES: dict[str, Callable[[Cohort], str]] = {
    "localised": localised,
    "multilinear": multilinear,
    "completion": completion,
    "capped": partial(completion, capped=True),
    "landmarks": landmarks,
    "dragging": dragging,
}


@serial_blas
def main(name: str = "", *paths: str) -> None:
    if name not in (*MEASURES, "phases"):
        sys.exit(__doc__)
    folders = [Path(path) for path in paths]
    if not folders and not DATA.is_dir():
        print(f"skipped: {DATA} is absent")
    elif name == "phases":
        phases(folders)
    else:
        for folder in folders or sorted((DATA / "chaos/corresponded").iterdir()):
            print(f"{folder.name}: {MEASURES[name](load_cohort(folder))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
