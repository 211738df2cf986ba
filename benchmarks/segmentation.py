"""Segmentation by trained models, cross-validated on real scans. A refusal counts as a Dice of 0.

    python benchmarks/segmentation.py [hippocampi] [hearts] [--priors pca,localised] [--keep FOLDER]

Each fold is trained without its people's images and shapes, and compared with their label maps. The cohorts are looked
for in SHAPESTUDIO_DATA (default ../shared/data). With --keep, cohorts and models are written there, and used again.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from correspondence import DATA

import shapestudio as ss
from shapestudio.core.volume import Volume
from shapestudio.fitting.inversion import Prediction
from shapestudio.fitting.learned.model import TrainedModel
from shapestudio.formats.volumes.files import read_label_map
from shapestudio.geometry.closest import SurfaceLocator, distances_to
from shapestudio.study.steps.scan_batch import summary_of
from shapestudio.study.steps.segmentation import reference_dice

STUDIES = {
    "hippocampi": ("hippocampus/labels", "hippocampus/images", {"hippocampus": "1+2"}),
    "hearts": ("acdc/ed", "acdc/ed-images", {"lv": "3", "rv": "1", "epi": "2+3"}),
}
_FOLDS, _CORRECTIONS = 3, 5
Figures = defaultdict[str, list[float]]


def worst_place(surface: ss.Surface, truth: ss.Surface) -> tuple[np.ndarray, np.ndarray]:
    """The point of the true boundary and the place on the surface that a user would drag to it."""
    out, back = SurfaceLocator(truth).closest(surface.points), SurfaceLocator(surface).closest(truth.points[::3])
    if out.distances.max() > back.distances.max():
        return out.points[out.distances.argmax()], surface.points[out.distances.argmax()]
    return truth.points[::3][back.distances.argmax()], back.points[back.distances.argmax()]


def judge(model: TrainedModel, image: Volume, path: Path, labels: Mapping[str, str], figures: Figures) -> None:
    reference, start = read_label_map(path), time.perf_counter()
    try:
        found: Prediction = ss.segment(model, image)
    except ss.ShapeStudioError:
        figures["refused"].append(1)
        for name in labels:
            figures[f"Dice {name}"].append(0)
        return
    figures["refused"].append(0)
    figures["seconds a scan"].append(time.perf_counter() - start)
    truths = {
        each.structure: each.surface
        for each in ss.read_shapes(path, labels, options=ss.ReadOptions(slipped_slices="keep"))
    }
    intervals = summary_of("", found, image).intervals
    for name, overlap in reference_dice(found.surfaces, reference, labels).items():
        figures[f"Dice {name}"].append(overlap)
        errors = distances_to(found.surfaces[name].points, truths[name])
        figures["boundary within its interval"].append(float(np.mean(errors <= found.interval[name])))
        voxels = sum(
            int(reference.mask([each]).values.sum())
            for each in reference.segments
            if each.key in labels[name].split("+")
        )
        figures["volume within its interval"].append(
            intervals[name][0] <= voxels * image.voxel_volume / 1000 <= intervals[name][1]
        )
    name = "rv" if "rv" in labels else next(iter(labels))
    for _ in range(_CORRECTIONS):
        point, grip = worst_place(found.surfaces[name], truths[name])
        start = time.perf_counter()
        with suppress(ss.ShapeStudioError):  # where the fit is on another organ
            found = ss.correct(found, point, name, grip)
        figures["seconds a correction"].append(time.perf_counter() - start)
    figures[f"Dice {name}, corrected"].append(reference_dice(found.surfaces, reference, {name: labels[name]})[name])


def study(name: str, prior: str, keep: Path) -> Iterator[str]:
    label_folder, image_folder, labels = STUDIES[name]
    if not (keep / name).exists():
        ss.CohortFolder(keep / name).write(ss.correspond_shapes(ss.read_shapes(DATA / label_folder, labels)))
    cohorts = ss.load_cohorts(keep / name)
    cohorts = dict(
        zip(labels, [cohorts[each] for each in labels] if len(labels) > 1 else cohorts.values(), strict=True)
    )
    images, figures = ss.find_images(DATA / image_folder), Figures(list)
    for fold in range(_FOLDS):
        held, path = list(images)[fold::_FOLDS], keep / f"{name}-{prior}-{fold}.stm"
        if not path.exists():
            start = time.perf_counter()
            others = {key: each.select(s for s in each.subjects if s not in held) for key, each in cohorts.items()}
            ss.save_trained_model(path, ss.train(others, {s: images[s] for s in images if s not in held}, prior))
            figures["seconds of training"].append(time.perf_counter() - start)
        model = ss.load_trained_model(path)
        for subject in held:
            judge(model, images[subject], DATA / label_folder / f"{subject}.nii.gz", labels, figures)
    yield ", ".join(f"{title} {np.mean(values):.3f}" for title, values in figures.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--priors", default="pca")
    parser.add_argument("--keep", type=Path)
    args = parser.parse_args()
    with TemporaryDirectory() as temporary:
        for name in args.studies:
            for prior in args.priors.split(","):
                for line in study(name, prior, args.keep or Path(temporary)):
                    print(f"{name}, {prior}: {line}", flush=True)


if __name__ == "__main__":
    main()
