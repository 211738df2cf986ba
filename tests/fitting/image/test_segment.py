import re

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from shapestudio.analysis.evaluation.coupled import scored
from shapestudio.core.errors import Cancelled, ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.volume import Volume
from shapestudio.fitting.image.segment import segment
from shapestudio.formats.volumes.files import read_image
from shapestudio.geometry.voxelise import dice, voxelise
from shapestudio.models.coupled.training import couple
from shapestudio.samples.hearts import synthetic_heart_scan, synthetic_hearts
from shapestudio.study.loading.cohorts import load_cohorts


@pytest.fixture(scope="module")
def hearts():
    return synthetic_hearts(30, subdivisions=2)


@pytest.fixture(scope="module")
def model(hearts):
    return couple(hearts, "lv", ["rv", "epi"])


@pytest.fixture(scope="module")
def scan():
    return synthetic_heart_scan(1, subdivisions=2)


@pytest.fixture(scope="module")
def plain(model, scan):
    return segment(model, scan.image, scan.seed, refine=False)


def least_dice(prediction, truth):
    return min(scored(prediction, truth).dice.values())


def test_one_click_gives_every_structure(plain, scan):
    overlaps = scored(plain, scan.truth).dice
    assert overlaps["lv"] > 0.94
    assert overlaps["epi"] > 0.94
    assert overlaps["rv"] > 0.8


def test_refinement_finds_what_the_mean_shape_misses_and_shows_its_steps(hearts, scan):
    baseline, steps = couple(hearts, "lv", ["rv", "epi"], "independent"), []
    found = segment(baseline, scan.image, scan.seed, scan.toward, on_step=steps.append)
    assert least_dice(found, scan.truth) > 0.92
    assert len(steps) > 10
    assert not np.allclose(steps[0]["lv"].points, steps[-1]["lv"].points, atol=0.5)
    assert np.array_equal(steps[-1]["rv"].points, found.surfaces["rv"].points)


def test_units_offset_and_polarity_do_not_matter(model, scan, plain):
    found = segment(model, scan.image.with_values(900 - 3.5 * scan.image.values), scan.seed, refine=False)
    np.testing.assert_allclose(found.surfaces["rv"].points, plain.surfaces["rv"].points, atol=0.1)


def test_the_order_of_the_voxels_does_not_matter(model, scan, plain):
    last = scan.image.values.shape[0] - 1
    reorder = np.array([[0, -1, 0, last], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    image = Volume(scan.image.values[::-1].transpose(2, 0, 1), scan.image.matrix @ reorder)
    found = segment(model, image, scan.seed, refine=False)
    np.testing.assert_allclose(found.surfaces["rv"].points, plain.surfaces["rv"].points, atol=0.1)


def test_a_heart_that_lies_unlike_any_in_the_cohort_is_found(model, scan):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([1.3, 0.5, -0.4]).as_matrix()
    image, (seed, toward) = (
        Volume(scan.image.values, turn @ scan.image.matrix),
        [scan.seed, scan.toward] @ turn[:3, :3].T,
    )
    truth = {name: each.with_points(each.points @ turn[:3, :3].T) for name, each in scan.truth.items()}
    assert least_dice(segment(model, image, seed, toward), truth) > 0.88


def test_a_faint_structure_in_a_fine_ct_is_found_beside_air_and_bone(model, scan):
    matrix = np.diag([0.5, 0.5, 2.0, 1.0])
    matrix[:3, 3] = scan.seed - 75
    values = np.random.default_rng(0).normal(40, 15, (300, 300, 75))
    values += 45 * voxelise(scan.truth["lv"], Volume(values, matrix)).values
    values[:, :50], values[255:] = -1000, 1200
    # Only the left ventricle shows, so refinement has nothing to go on and must do no harm.
    found = segment(model, Volume(values.astype(np.int16), matrix), scan.seed + np.array([9, -8, 6]), scan.toward)
    overlaps = scored(found, scan.truth).dice
    assert overlaps["lv"] > 0.93
    assert min(overlaps.values()) > 0.87


@pytest.mark.parametrize(("slip", "least_gain"), [(0.0, -0.005), (1.6, 0.005)])
def test_refinement_follows_thick_slices_that_have_slipped_and_invents_no_slips(monkeypatch, slip, least_gain):
    model, scan = couple(synthetic_hearts(20), "lv", ["rv", "epi"]), synthetic_heart_scan(1)
    thick = scan.image.values[..., :54].reshape(128, 128, 18, 3).mean(axis=-1)
    grid = Volume(thick, scan.image.with_values(thick, (0, 0, 1)).matrix * (1, 1, 3, 1))
    shifts = np.random.default_rng(0).normal(0, slip, (18, 2)).round().astype(int)

    def slipped(values):
        return np.dstack([np.roll(values[..., k], shift, (0, 1)) for k, shift in enumerate(shifts)])

    def overlap():
        found = segment(model, grid.with_values(slipped(thick)), scan.seed, scan.toward).surfaces["epi"]
        return dice(voxelise(found, grid).values, slipped(voxelise(scan.truth["epi"], grid).values))

    following = overlap()
    monkeypatch.setattr("shapestudio.fitting.image.search.with_slips", lambda shapes, *_: shapes)
    assert following - overlap() > least_gain


def test_clicks_and_images_that_show_no_ventricle_are_refused(model, scan):
    image, noise = scan.image, np.random.default_rng(0).normal(size=scan.image.values.shape)
    for arguments, cause in [
        ((image, scan.seed + 400), "the seed .* outside the image"),
        ((image, scan.seed, scan.toward + 400), "the point in rv .* outside the image"),
        ((image, scan.seed, scan.seed), "cannot be inside rv"),
        ((image, image.to_world((20, 20, 12))), "no lv was found"),
        ((image.with_values(noise), scan.seed), "no lv was found"),
        ((image.with_values(gaussian_filter(noise, 3)), scan.seed), "no lv was found"),
        ((image.with_values(0 * noise + 7), scan.seed), "blank"),
        ((image.with_values(image.values[..., 28:29], (0, 0, 28)), image.to_world((74, 64, 28))), "outside the image"),
    ]:
        with pytest.raises(ShapeStudioError, match=cause):
            segment(model, *arguments)


@pytest.mark.parametrize(("second", "advice"), [(False, "add a point in rv"), (True, "look swapped")])
def test_a_seed_in_a_look_alike_neighbour_is_refused_and_told_where_to_go(model, scan, second, advice):
    pools = sum(voxelise(scan.truth[name], scan.image).values > 0 for name in ("lv", "rv"))
    blob = scan.truth["lv"].with_points(scan.toward + (scan.truth["lv"].points - scan.seed) * (0.6, 0.9, 0.8))
    pools = (pools > 0) | (voxelise(blob, scan.image).values > 0)
    image = scan.image.with_values(np.random.default_rng(0).normal(100.0 * pools, 10))
    with pytest.raises(ShapeStudioError, match=advice) as refusal:
        segment(model, image, scan.toward, scan.seed if second else None)
    suggested = re.search(r"around \((.*)\)", str(refusal.value))[1].split(",")
    found = segment(model, image, [float(each) for each in suggested], refine=False)
    assert scored(found, scan.truth).dice["lv"] > 0.9


def test_a_fit_can_be_cancelled(model, scan):
    progress = Progress()
    with pytest.raises(Cancelled):
        segment(model, scan.image, scan.seed, progress=progress, on_step=lambda _: progress.cancel())


def test_a_real_liver_is_found_in_an_mr_image(shared_data):
    chaos = shared_data / "chaos"
    organs = load_cohorts([chaos / "corresponded" / name for name in ("liver", "spleen")])
    model = couple({name: cohort.without("label_1") for name, cohort in organs.items()}, "liver", "spleen")
    labels = read_image(chaos / "labels" / "label_1.nii.gz")
    seed = labels.to_world(np.argwhere(labels.values == 1).mean(axis=0))
    found = segment(model, read_image(chaos / "images" / "image_1.nii.gz"), seed)
    assert dice(voxelise(found.surfaces["liver"], labels).values, labels.values == 1) > 0.8
