import numpy as np
import pytest

from shapestudio.core.errors import Cancelled, ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.correspondence import registration
from shapestudio.correspondence.cohort import correspond, register_again
from shapestudio.correspondence.single import register
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.topology import boundary_edges, boundary_loop_count, genus, volume
from tests.correspondence import synthetic
from tests.correspondence.synthetic import as_subjects, copies, posed, random_pose, true_error
from tests.raw_inputs import ball

POINTS = 500


@pytest.fixture(scope="module")
def truths():
    return copies(synthetic.lump(), 4)


@pytest.fixture(scope="module")
def result(truths):
    return correspond(as_subjects(truths), POINTS)


def test_known_warps_are_recovered_from_any_pose(truths, result):
    cohort = result.cohorts["organ"]
    assert cohort.points.shape == (4, POINTS, 3)
    first = truths["s0"].points
    misses = [best_pose(first, each.points, "similarity").apply(first) - each.points for each in truths.values()]
    assert true_error(cohort, truths) < 0.5 * np.linalg.norm(misses, axis=2).mean(axis=1).max()
    assert not result.failures
    for name, truth in truths.items():
        quality = result.quality[name, "organ"]
        assert quality.surface_mean < 0.25
        assert (quality.folded_pct, quality.sliver_pct, quality.poor) == (0, 0, False)
        assert quality.volume == pytest.approx(volume(truth), rel=0.005)


def test_the_template_is_the_mean_shape(result):
    template = result.templates["organ"].points
    aligned = [best_pose(each, template, "similarity").apply(each) for each in result.cohorts["organ"].points]
    np.testing.assert_allclose(np.mean(aligned, axis=0), template, atol=1e-6)


def test_order_and_cores_change_nothing(truths, result, monkeypatch):
    monkeypatch.setattr("shapestudio.core.executor.worker_count", lambda: 1)
    again = correspond(dict(reversed(as_subjects(truths).items())), POINTS).cohorts["organ"]
    assert again.subjects == tuple(reversed(truths))
    np.testing.assert_array_equal(again.points[::-1], result.cohorts["organ"].points)


def test_pose_and_unit_hardly_matter(truths, result):
    poses = {name: random_pose(10 + index, 1e-3 if index % 2 else 10.0) for index, name in enumerate(truths)}
    moved = correspond(as_subjects({name: posed(truths[name], pose) for name, pose in poses.items()}), POINTS)
    back = [pose.inverse().apply(moved.cohorts["organ"].surface(name).points) for name, pose in poses.items()]
    assert true_error(result.cohorts["organ"], dict(zip(truths, map(Surface, back), strict=True))) < 0.5
    assert not any(quality.poor for quality in moved.quality.values())


@pytest.mark.parametrize(
    ("make", "handles", "openings", "limit"),
    [(synthetic.ring, 1, 0, 1.5), (synthetic.bowl, 0, 1, 2.0), (synthetic.bone, 0, 0, 4.0)],
)
def test_handles_openings_and_long_bones(make, handles, openings, limit):
    truths = copies(make(), 3)
    result = correspond(as_subjects(truths), 700)
    cohort = result.cohorts["organ"]
    assert (genus(cohort.faces), boundary_loop_count(cohort.faces)) == (handles, openings)
    assert true_error(cohort, truths) < limit
    assert not any(quality.poor for quality in result.quality.values())
    for name, truth in truths.items():
        rim = truth.points[boundary_edges(truth.faces)[:, [0, 1, 1]]].reshape(-1, 3)
        if len(rim):
            on_rim = cohort.surface(name).points[boundary_edges(cohort.faces)[:, 0]]
            assert distances_to(on_rim, Surface(rim, np.arange(len(rim)).reshape(-1, 3))).max() < 0.5


def test_a_neighbour_orients_a_ball_and_may_be_missing():
    sphere, lump, third = ball(25.0, (95, 0, 0), 3), synthetic.lump(), ball(15.0, (0, -80, 0), 3)
    poses = {f"s{seed}": random_pose(seed) for seed in range(3)}
    subjects = {name: {"ball": posed(sphere, pose), "lump": posed(lump, pose)} for name, pose in poses.items()}
    subjects["extra"] = {"lump": lump, "third": third}
    result = correspond(subjects, 200)
    assert result.cohorts["ball"].subjects == tuple(poses)
    assert result.cohorts["third"].subjects == ("extra",)
    assert true_error(result.cohorts["ball"], {name: subjects[name]["ball"] for name in poses}) < 2
    ball_centre, third_centre = (result.templates[name].points.mean(axis=0) for name in ("ball", "third"))
    assert np.linalg.norm(ball_centre - third_centre) == pytest.approx(np.hypot(95, 80), rel=0.05)


def egg(seed):
    """Symmetric under every half turn about its axes."""
    sphere = ball(1.0, subdivisions=3)
    return sphere.with_points(sphere.points * [50, 30, 20] * np.random.default_rng(seed).uniform(0.9, 1.1, 3))


def test_a_shared_frame_settles_a_symmetric_shape():
    truths = {f"s{seed}": egg(seed) for seed in range(4)}
    assert true_error(correspond(as_subjects(truths), 200).cohorts["organ"], truths) < 6  # a half turn gives over 30


def bean(lopsidedness):
    """With the opposite sign, it is the same bean upside down."""
    sphere = ball(1.0, subdivisions=3)
    x, y, z = sphere.points.T
    taper = 1 + lopsidedness * z
    return sphere.with_points(
        np.stack([(15 * x + 6 * z**2) * taper, 10 * y * taper + 25 * lopsidedness * x**2, 30 * z], 1)
    )


@pytest.mark.parametrize(("lopsidedness", "turned"), [(0.02, False), (0.3, True)])
def test_only_a_clearly_better_fit_turns_a_subject_over_in_a_shared_frame(lopsidedness, turned):
    truths = {f"s{n}": bean(lopsidedness * (1 + n / 20)) for n in range(4)} | {"odd": bean(-lopsidedness)}
    first, *_, odd = correspond(as_subjects(truths), POINTS).cohorts["organ"].points
    assert best_pose(first, odd).rotation[2, 2] == pytest.approx(-1 if turned else 1, abs=0.05)


def test_landmarks_settle_a_symmetric_shape():
    truths = {f"s{seed}": posed(egg(seed), random_pose(seed)) for seed in range(4)}
    chosen = dict(zip("abc", egg(0).points.argmax(axis=0), strict=True))
    landmarks = {name: {key: truths[name].points[at] for key, at in chosen.items()} for name in ("s1", "s2", "s3")}
    landmarks["s3"]["c"] = np.full(3, np.nan)
    result = correspond(as_subjects(truths), 200, landmarks)
    assert true_error(result.cohorts["organ"].without("s0"), truths) < 2
    assert distances_to(np.array([result.landmarks[key] for key in chosen]), result.templates["organ"]).max() < 1

    clicks = {key: truths["s0"].points[at] for key, at in chosen.items()}
    repaired = register_again(result, "s0", {"organ": truths["s0"]}, clicks)
    assert true_error(repaired.cohorts["organ"], truths) < 2
    np.testing.assert_array_equal(repaired.cohorts["organ"].points[1:], result.cohorts["organ"].points[1:])
    with pytest.raises(ShapeStudioError, match="none of the landmarks d"):
        register_again(result, "s0", {"organ": truths["s0"]}, {"d": np.zeros(3)})


def test_a_landmark_moves_its_point_along_the_surface(truths, result):
    plain = register(result.templates, {"organ": truths["s0"]})["organ"].points
    elsewhere = np.argsort(np.linalg.norm(plain - plain[0], axis=1))[8]
    pairs = [(result.templates["organ"].points[0], plain[elsewhere])]
    guided = register(result.templates, {"organ": truths["s0"]}, pairs)["organ"].points
    assert np.linalg.norm(guided[0] - plain[elsewhere]) < 1 < 8 < np.linalg.norm(plain[0] - plain[elsewhere])


def test_a_new_subject_joins_in_its_own_frame_and_unit(truths, result):
    new = posed(synthetic.warped(synthetic.lump(), 50), random_pose(50, 0.1))
    grown = register_again(result, "new", {"organ": new})
    assert true_error(grown.cohorts["organ"].select(["s0", "new"]), truths | {"new": new}) < 0.15
    assert not grown.quality["new", "organ"].poor
    assert len(result.cohorts["organ"]) == 4


def test_failures_are_named_and_the_rest_go_on(truths, monkeypatch):
    good, fitted = truths["s0"], registration.Placed.fitted

    def fail_on_the_giant(self, *arguments):
        if self.frame.scale > 1000:
            raise np.linalg.LinAlgError("singular")
        return fitted(self, *arguments)

    monkeypatch.setattr(registration.Placed, "fitted", fail_on_the_giant)
    surfaces = {
        "good": good,
        "bare": Surface(good.points),
        "flat": good.with_points(0 * good.points),
        "nan": good.with_points(good.points * np.nan),
        "giant": posed(good, Pose(scale=100.0)),
    }
    result = correspond({name: {"organ": surface} for name, surface in surfaces.items()}, 100)
    assert result.cohorts["organ"].subjects == ("good",)
    for name, reason in {"bare": "no triangles", "flat": "no area", "nan": "not finite", "giant": "singular"}.items():
        assert reason in result.failures[name, "organ"]
    assert ("bare", "organ") not in register_again(result, "bare", {"organ": good}).failures


@pytest.mark.parametrize("count", [1, 2])
def test_tiny_cohorts_report_progress_and_their_final_fits(truths, count):
    fractions, shown = [], {}
    subjects = dict(list(as_subjects(truths).items())[:count])
    result = correspond(subjects, 333, None, Progress(lambda done, _: fractions.append(done)), shown.__setitem__)
    assert np.diff(fractions).min() > -1e-12
    assert fractions[-1] == pytest.approx(1)
    assert result.cohorts["organ"].points.shape == (count, 333, 3)
    np.testing.assert_array_equal([shown[name]["organ"].points for name in subjects], result.cohorts["organ"].points)


def test_cancelling(truths):
    progress = Progress()
    with pytest.raises(Cancelled):
        correspond(as_subjects(truths), POINTS, progress=progress, on_subject=lambda *_: progress.cancel())


def test_refusals(truths, result):
    organ = {"organ": truths["s0"]}
    for call, words in [
        (lambda: correspond({}), "no surfaces"),
        (lambda: correspond({"a": {"organ": Surface(np.zeros((3, 3)))}}), "a: the surface has no triangles"),
        (lambda: correspond({"a": organ}, 5), "at least 32"),
        (lambda: correspond({"a": organ}, landmarks={"a": {"tip": np.zeros(2)}}), "tip of a"),
        (lambda: register(result.templates, {"other": truths["s0"]}), "no template for other"),
        (lambda: register(result.templates, organ, np.zeros((2, 3))), "pair of points"),
    ]:
        with pytest.raises(ShapeStudioError, match=words):
            call()
