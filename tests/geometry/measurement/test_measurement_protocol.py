"""Every kind of measurement, on shapes whose answers are known."""

import numpy as np
import pytest
import pyvista as pv
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Region, Surface
from shapestudio.formats.archives.records import Records
from shapestudio.geometry.anatomy.anchors import anchor
from shapestudio.geometry.measurement.definitions import Measurement
from shapestudio.geometry.measurement.fits import farthest_pair
from shapestudio.geometry.measurement.meshes import Mesh
from shapestudio.geometry.measurement.protocol import PROTOCOL_CLASSES, MeasurementProtocol, with_sizes
from shapestudio.geometry.measurement.sections import cross_section
from shapestudio.geometry.measurement.thickness import own_thickness

SPHERE = pv.Icosphere(nsub=4)
UNIT, FACES = np.array(SPHERE.points, float), SPHERE.regular_faces


def ball(radius, centre=(0, 0, 0)):
    return Surface(UNIT * radius + centre, FACES)


def surface_of(mesh):
    mesh = mesh.triangulate().clean(tolerance=1e-6)
    return Surface(np.array(mesh.points, float), mesh.regular_faces)


def region(surface, inside):
    used, faces = np.unique(surface.faces[inside[surface.faces].all(axis=1)], return_inverse=True)
    return Region(surface, used[:, None].repeat(3, axis=1), np.tile([1.0, 0, 0], (len(used), 1)), faces.reshape(-1, 3))


def on_mean(protocol):
    return protocol.values({name: mean.points for name, mean in protocol.means.items()})


def defined(*lines):
    return tuple(Measurement(name, kind, tuple(of)) for name, kind, *of in map(str.split, lines))


@pytest.fixture(scope="module")
def capsule():
    """A tube of radius 10 from z = -20 to 20, closed by half spheres, with a measurement of most kinds."""
    latitudes = np.arcsin(UNIT[:, 2].clip(-1, 1))
    along = latitudes / (np.pi / 2) * (20 + 5 * np.pi)
    turn = np.sign(along) * np.maximum(np.abs(along) - 20, 0) / 10
    around = np.arctan2(UNIT[:, 1], UNIT[:, 0])
    z = along.clip(-20, 20) + 10 * np.sin(turn)
    shape = Surface(np.column_stack([10 * np.cos(turn) * np.cos(around), 10 * np.cos(turn) * np.sin(around), z]), FACES)
    places = {"top": (0, 0, 30), "foot": (0, 0, -30), "side": (10, 0, 0), "front": (0, 10, 0), "high": (10, 0, 10)}
    x = shape.points[:, 0]
    regions = {"cap": region(shape, z > 21), "stub": region(shape, (z > 2 + 0.3 * x) & (z < 14))}
    definitions = defined(
        "tall distance top foot",
        "corner angle top side foot",
        "head diameter cap",
        "ball sphere cap",
        "down distance ball foot",
        "shaft axis stub",
        "long long-axis rod foot",
        "slope line side top",
        "lean angle shaft slope",
        "lean2 angle long slope",
        "off distance side shaft",
        "level plane side shaft",
        "above distance high level",
        "rise angle slope level",
        "tilted plane top side front",
        "fold angle level tilted",
        "middle midpoint top foot",
        "east line middle side",
        "north line middle front",
        "twist angle east north shaft",
        "cut section-area rod level",
        "round girth rod level",
        "longest length rod",
        "across length rod east",
    )
    landmarks = {"rod": anchor({name: np.array(place, float) for name, place in places.items()}, shape)}
    return with_sizes(MeasurementProtocol({"rod": shape}, landmarks, {"rod": regions}, definitions))


CAPSULE = {
    "volume_mm3": np.pi * 100 * 40 + 4 / 3 * np.pi * 1000,
    "area_mm2": np.pi * 20 * 40 + 4 * np.pi * 100,
    "tall": 60,
    "corner": 2 * np.degrees(np.arctan(3)),
    "head": 20,
    "down": 50,
    "lean": np.degrees(np.arctan(1 / 3)),
    "lean2": np.degrees(np.arctan(1 / 3)),
    "off": 10,
    "above": 10,
    "rise": np.degrees(np.arctan(3)),
    "fold": np.degrees(np.arccos(1 / np.sqrt(19))),
    "twist": 90,
    "cut": np.pi * 100,
    "round": np.pi * 20,
    "longest": 60,
    "across": 20,
}


def test_every_kind_is_within_one_per_cent_of_the_known_answer(capsule):
    assert on_mean(capsule) == pytest.approx(CAPSULE, rel=0.01)


@given(st.integers(0, 1000), st.floats(0.3, 3))
def test_measurements_ignore_pose_and_follow_size(capsule, seed, scale):
    moved = scale * Rotation.random(random_state=seed).apply(np.array(capsule.means["rod"].points)) + seed
    powers = {"°": 0, "mm": 1, "mm²": 2, "mm³": 3}
    expected = {name: value * scale ** powers[capsule.units[name]] for name, value in on_mean(capsule).items()}
    assert capsule.values({"rod": moved}) == pytest.approx(expected, rel=1e-6)


def test_a_subject_on_the_other_side_of_a_plane_is_negative(capsule):
    points = np.array(capsule.means["rod"].points)
    points[capsule.landmarks["rod"].select(["high"]).corners[0], 2] -= 14
    assert capsule.only(["above"]).values({"rod": points})["above"] < -3


def test_a_wall_between_nested_balls():
    definitions = defined(
        "t thickness in out", "v wall-volume in out", "m mass in out", "g gap in far", "no mass out in"
    )
    means = {"in": ball(25), "out": ball(31), "far": ball(10, (42, 0, 0))}
    wall = 4 / 3 * np.pi * (31**3 - 25**3)
    expected = {"t": 6, "v": wall, "m": wall * 1.05e-3, "g": 7, "no": np.nan}
    assert on_mean(MeasurementProtocol(means, definitions=definitions)) == pytest.approx(
        expected, rel=0.01, nan_ok=True
    )


def test_inside_out_meshes_measure_the_same():
    means = {name: Surface(UNIT * radius, FACES[:, ::-1]) for name, radius in (("in", 25), ("out", 31))}
    found = on_mean(MeasurementProtocol(means, definitions=defined("t thickness in out", "v volume in")))
    assert found == pytest.approx({"t": 6, "v": 4 / 3 * np.pi * 25**3}, rel=0.01)


def hollow_ball():
    turned = Rotation.from_rotvec((0.3, 0.2, 0.1)).apply(UNIT)
    return Surface(np.vstack([UNIT * 30, turned * 27]), np.vstack([FACES, FACES[:, ::-1] + len(UNIT)]))


def test_thickness_across_a_shell_a_ring_and_a_plate():
    assert own_thickness(Mesh.of(hollow_ball())) == pytest.approx(3, rel=0.02)
    ring = Mesh.of(surface_of(pv.ParametricTorus(20, 4, u_res=70, v_res=36)))
    assert own_thickness(ring) == pytest.approx(8, rel=0.02)
    plate = {"plate": surface_of(pv.Box((0, 40, 0, 30, 0, 3), level=15))}
    assert on_mean(MeasurementProtocol(plate, definitions=defined("t thickness plate")))["t"] == pytest.approx(
        3, rel=0.02
    )


def test_a_cross_section_is_the_nearest_outline_less_its_holes():
    up = np.array([0.0, 0, 1])
    section = cross_section(hollow_ball(), np.zeros(3), up)
    assert (section.area, section.girth) == pytest.approx((np.pi * (30**2 - 27**2), np.pi * 60), rel=0.01)
    two = Surface(np.vstack([UNIT * 20, UNIT * 5 + (30, 0, 0)]), np.vstack([FACES, FACES + len(UNIT)]))
    assert cross_section(two, np.array([29.0, 0, 0]), up).area == pytest.approx(np.pi * 25, rel=0.01)
    assert cross_section(two, 50 * up, up) is None
    assert cross_section(Surface(UNIT, FACES[UNIT[FACES[:, 0], 0] > 0]), 0.1 * up, up) is None


@given(st.integers(0, 1000))
def test_the_farthest_pair_is_that_of_all_pairs(seed):
    points = np.random.default_rng(seed).normal(size=(200, 3))
    assert np.linalg.norm(np.subtract(*farthest_pair(points))) == pytest.approx(pdist(points).max())


def test_a_protocol_survives_its_file_form(capsule, tmp_path):
    records = Records(PROTOCOL_CLASSES, tmp_path)
    assert on_mean(records.value(records.record(capsule))) == on_mean(capsule)


def test_a_model_keeps_what_its_structures_allow():
    means = {"in": ball(25), "out": ball(31)}
    protocol = MeasurementProtocol(means, definitions=defined("t thickness in out", "v volume in"))
    assert list(protocol.within(means).units) == ["t", "v"]
    assert list(protocol.within(means, together=False).units) == ["v"]
    assert list(protocol.within({"in": ball(3), "out": Surface(UNIT[:9])}).units) == ["v"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("x distance top nose", "nothing is named nose"),
        ("x angle top foot", r"angle takes \(point, point, point\)"),
        ("tall distance top side", "used twice"),
        ("top line foot side", "used twice"),
        ("x distance top top", "two different"),
        ("x width top", "no kind"),
        ("Subject distance top foot", "needs a name"),
    ],
)
def test_a_wrong_definition_is_refused_with_its_cause(capsule, line, cause):
    with pytest.raises(ShapeStudioError, match=cause):
        capsule.adding(*defined(line))
