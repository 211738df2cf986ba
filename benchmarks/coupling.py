"""The coupled methods on real hearts and abdomens, and in the two synthetic experiments.

    python benchmarks/coupling.py [labels] [images] [abdomen] [refusals] [teacups] [phantom] [--cohort DIR]

The data is looked for in SHAPESTUDIO_DATA (default ../shared/data). DIR is the ACDC cohort, with the structures lv,
rv and epi; it is made there if absent.
"""

import argparse
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from coupling_experiments import heart_experiment, sample_models, teacup_experiment

from shapestudio.analysis.evaluation.significance import p_text, paired_p
from shapestudio.cli.main import main as command
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.volume import Volume
from shapestudio.fitting.image.segment import segment
from shapestudio.fitting.inversion import Prediction, interior_points
from shapestudio.fitting.overlap import Reference
from shapestudio.fitting.surface.predict import SurfaceInversion, predict
from shapestudio.formats.volumes.files import read_image
from shapestudio.geometry.slicing import values_at
from shapestudio.geometry.vectors import unit
from shapestudio.geometry.voxelise import dice, voxelise
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.coupled.registry import COUPLED_BY_DEFAULT, COUPLED_METHODS
from shapestudio.models.coupled.training import couple
from shapestudio.samples.hearts import synthetic_heart_scan, synthetic_hearts
from shapestudio.samples.teacups import synthetic_teacup_silhouette, synthetic_teacups
from shapestudio.study.loading.cohorts import load_cohorts
from shapestudio.study.steps.prediction import read_observed

DATA = Path(os.environ.get("SHAPESTUDIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
HEART_LABELS = {"lv": [3], "rv": [1], "epi": [2, 3]}
ABDOMEN_LABELS = {"liver": [1], "right-kidney": [2], "left-kidney": [3], "spleen": [4]}
FOLDS = 5
CLICK_OFFSET = 5.0
Cohorts = Mapping[str, Cohort]


class Table:
    """Means of whatever is added under each row's name."""

    def __init__(self, *columns: str) -> None:
        self._columns = columns
        self.rows: dict[str, list[list[float]]] = defaultdict(list)

    def show(self) -> None:
        print(f"\n| | n | {' | '.join(self._columns)} |\n|---|---|{'---|' * len(self._columns)}")
        for name, values in self.rows.items():
            print(f"| {name} | {len(values)} | {' | '.join(f'{mean:.3f}' for mean in np.mean(values, axis=0))} |")


class Labels:
    def __init__(self, path: Path, structures: Mapping[str, list[int]]) -> None:
        self.grid = read_image(path)
        self.masks = {name: np.isin(self.grid.values, values) for name, values in structures.items()}

    def click(self, name: str, rng: np.random.Generator | None = None) -> Array:
        """The structure's middle or, with ``rng``, a point 5 mm from it."""
        middle = self.grid.to_world(np.argwhere(self.masks[name]).mean(axis=0))
        return middle if rng is None else middle + CLICK_OFFSET * unit(rng.normal(size=3))

    def dice(self, attempt: Callable[..., Prediction], model: CoupledModel, *arguments: object) -> list[float]:
        """A refusal counts as no overlap."""
        with suppress(ShapeStudioError):
            return self.overlaps(attempt(model, *arguments).surfaces)
        return [0.0] * len(model.parts)

    def overlaps(self, found: Mapping[str, Surface]) -> list[float]:
        return [dice(voxelise(found[name], self.grid).values, self.masks[name]) for name in found]


def without(cohorts: Cohorts, *subjects: str) -> Cohorts:
    return {name: cohort.without(*subjects) for name, cohort in cohorts.items()}


def held_out_hearts(hearts: Cohorts, methods: tuple[str, ...]) -> Iterator[tuple[str, dict[str, CoupledModel]]]:
    for fold in range(FOLDS):
        held = hearts["lv"].subjects[fold::FOLDS]
        training = without(hearts, *held)
        models = {method: couple(training, "lv", ["rv", "epi"], method) for method in methods}
        yield from ((subject, models) for subject in held)


def heart_images(hearts: Cohorts, methods: tuple[str, ...]) -> Iterator[tuple[Volume, Labels, dict[str, CoupledModel]]]:
    for subject, models in held_out_hearts(hearts, methods):
        if (path := DATA / "acdc" / "ed-images" / f"{subject}.nii.gz").exists():
            yield read_image(path), Labels(DATA / "acdc" / "ed" / path.name, HEART_LABELS), models


def squares(prediction: Prediction, name: str, truth: Surface) -> list[float]:
    """The mean squared error of corresponding points, and what the uncertainty says that it is."""
    errors = prediction.surfaces[name].points - truth.points
    return [3 * float(np.mean(errors**2)), float(np.mean(prediction.uncertainty[name] ** 2))]


def labels(hearts: Cohorts) -> None:
    table, spread, rng = Table(*HEART_LABELS), Table("squared error, mm²", "expected"), np.random.default_rng(0)
    for subject, models in held_out_hearts(hearts, COUPLED_BY_DEFAULT):
        path = DATA / "acdc" / "ed" / f"{subject}.nii.gz"
        truth, surface = Labels(path, HEART_LABELS), read_observed(models["dcpca"], path, "3")
        for given, toward in (("label", None), ("label and click", truth.click("rv"))):
            inversion = SurfaceInversion(models["dcpca"], surface, toward)
            for method, model in models.items():
                table.rows[f"{given}, {method}, unrefined"].append(truth.overlaps(inversion.surfaces(model)))
            table.rows[f"{given}, dcpca"].append(truth.dice(predict, models["dcpca"], surface, toward))
            found = inversion.predict(models["dcpca"])
            for name in ("rv", "epi"):
                spread.rows[f"{given}, {name}"].append(squares(found, name, hearts[name].surface(subject)))
        anywhere = truth.grid.to_world(rng.choice(np.argwhere(truth.masks["rv"])))
        for given, toward in (("5 mm off", truth.click("rv", rng)), ("anywhere inside", anywhere)):
            table.rows[f"label and click {given}, dcpca"].append(truth.dice(predict, models["dcpca"], surface, toward))
    table.show()
    spread.show()


def images(hearts: Cohorts) -> None:
    table, rng, seconds = Table(*HEART_LABELS), np.random.default_rng(0), []
    for image, truth, models in heart_images(hearts, COUPLED_BY_DEFAULT):
        seed, toward = truth.click("lv", rng), truth.click("rv", rng)
        for method, model in models.items():
            table.rows[f"two clicks, {method}, unrefined"].append(
                truth.dice(segment, model, image, seed, toward, False)
            )
        for method in ("dcpca", "independent"):
            start = time.process_time()
            table.rows[f"two clicks, {method}"].append(truth.dice(segment, models[method], image, seed, toward))
            seconds.append(time.process_time() - start)
        table.rows["one click, dcpca"].append(truth.dice(segment, models["dcpca"], image, seed))
    table.show()
    print(f"A refined fit takes {np.mean(seconds):.2f} CPU s, and at most {max(seconds):.2f}")


def refusals(hearts: Cohorts) -> None:
    table, rng = Table("accepted", "lv Dice"), np.random.default_rng(0)
    for image, truth, models in heart_images(hearts, ("dcpca",)):
        near = truth.click("lv") + rng.uniform(-90, 90, (200, 3))
        clicks = {
            "seed anywhere in lv": (truth.grid.to_world(rng.choice(np.argwhere(truth.masks["lv"]))), None),
            "seed in rv": (truth.click("rv"), None),
            "seed outside the heart": (near[values_at(truth.grid, near, smooth=False) == 0][0], None),
            "clicks swapped": (truth.click("rv"), truth.click("lv")),
        }
        for name, (seed, toward) in clicks.items():
            overlaps = truth.dice(segment, models["dcpca"], image, seed, toward, False)
            table.rows[name].append([any(overlaps), overlaps[0]])
    table.show()


def abdomen() -> None:
    organs, table = load_cohorts(DATA / "chaos" / "corresponded"), Table("spleen")
    for subject in organs["liver"].subjects:
        liver, spleen = (organs[name].surface(subject) for name in ("liver", "spleen"))
        for method in ("dcpca", "independent"):
            model = couple(without(organs, subject), "liver", "spleen", method)
            for given, toward in (("liver", None), ("liver and click", interior_points(spleen).mean(axis=0))):
                found = predict(model, liver, toward).surfaces["spleen"]
                table.rows[f"{given}, {method}"].append([Reference(spleen).dice(found)])
    table.show()
    table, rng = Table("observed", "hidden"), np.random.default_rng(0)
    for path in sorted((DATA / "chaos" / "images").iterdir()):
        name = path.name.replace("image", "label")
        truth, training = Labels(DATA / "chaos" / "labels" / name, ABDOMEN_LABELS), without(organs, name.split(".")[0])
        for pair in (("liver", "spleen"), ("spleen", "left-kidney"), ("right-kidney", "liver")):
            clicks = (truth.click(organ, rng) for organ in pair)
            overlaps = truth.dice(segment, couple(training, pair[0], pair[1]), read_image(path), *clicks)
            table.rows[f"image and two clicks, {' to '.join(pair)}"].append(overlaps)
    table.show()


def teacups() -> None:
    cohorts, cases = synthetic_teacups(), [synthetic_teacup_silhouette(case) for case in range(20)]
    table = Table("cup distance, mm", "cup Dice")
    for count in (3, 13):
        models = sample_models(cohorts, components=count)
        for case in cases:
            for method, found in teacup_experiment(models, case).items():
                table.rows[f"L = {count}, {method}"].append([found.surface_distance["cup"], found.dice["cup"]])
        distances = {method: np.array(table.rows[f"L = {count}, {method}"])[:, 0] for method in COUPLED_METHODS}
        tests = (f"{method} {p_text(paired_p(distances['dcpca'], other))}" for method, other in distances.items())
        print(f"L = {count}, distance against DC-PCA's: {', '.join(tests)}")
    table.show()


def phantom() -> None:
    models, table = sample_models(synthetic_hearts()), Table(*HEART_LABELS)
    for scan in map(synthetic_heart_scan, range(15)):
        for method, found in heart_experiment(models, scan).items():
            table.rows[f"two clicks, {method}, unrefined"].append(list(found.dice.values()))
        found = heart_experiment({"dcpca": models["dcpca"]}, scan, refine=True)["dcpca"]
        table.rows["two clicks, dcpca"].append(list(found.dice.values()))
    table.show()


def heart_cohorts(folder: Path) -> Cohorts:
    if not folder.exists():
        choices = [f"--structure={name}={'+'.join(map(str, values))}" for name, values in HEART_LABELS.items()]
        command(["correspond", str(DATA / "acdc" / "ed"), *choices, "-o", str(folder)])
    return load_cohorts(folder)


@serial_blas
def main() -> None:
    on_hearts = {run.__name__: run for run in (labels, images, refusals)}
    others = {run.__name__: run for run in (abdomen, teacups, phantom)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[*on_hearts, *others])
    parser.add_argument("--cohort", type=Path)
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for part in args.parts:
            print(f"\n{part}", flush=True)
            if part not in (*on_hearts, *others):
                parser.error(f"there is no part named {part}")
            elif part not in ("teacups", "phantom") and not DATA.is_dir():
                print(f"skipped: {DATA} is absent")
            elif part in on_hearts:
                on_hearts[part](heart_cohorts(args.cohort or Path(scratch, "hearts")))
            else:
                others[part]()


if __name__ == "__main__":
    main()
