"""Measurements and surface values of shapes with known answers."""

import csv

import numpy as np
import pytest
import pyvista as pv

import shapestudio as ss
from shapestudio.formats.points.writers import write_point_table
from shapestudio.formats.tables.delimited import write_csv
from tests.correspondence import synthetic
from tests.raw_inputs import ball, grid, save_labels

RADII = np.linspace(20, 24, 8)
WALLS = np.tile([5.0, 8.0], 4) + np.linspace(0, 0.3, 8)
UNIT = ball(1, subdivisions=4)


def columns_of(path):
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {
        name: np.array([float(row[name]) for row in rows])
        for name in rows[0]
        if name != "subject" and rows[0][name][0].isdigit()
    }


@pytest.fixture(scope="module")
def shells(tmp_path_factory):
    """Nested balls, each pair in a pose of its own."""
    folder = tmp_path_factory.mktemp("shells")
    for n, (radius, wall) in enumerate(zip(RADII, WALLS, strict=True)):
        for name, size in ("inner", radius), ("outer", radius + wall):
            ss.write_mesh(
                folder / name / f"s{n}.ply", UNIT.with_points(synthetic.random_pose(n).apply(UNIT.points * size))
            )
    return folder


def test_every_measurement_is_within_one_percent(shells, command, tmp_path):
    rows = [int((UNIT.points @ axis).argmax()) for axis in ((0, 0, 1), (0, 0, -1), (1, 0, 0))]
    write_point_table(
        tmp_path / "marks.csv", ["top", "foot", "side"], {"s0": ss.read_mesh(shells / "inner/s0.ply").points[rows]}
    )
    options = (
        "--distance span=top,foot --angle corner=top,side,foot --thickness wall=inner,outer --mass mass=inner,outer "
        "--patch cap=top,12 --diameter across=cap --plane cut=top,foot,side --girth girth=inner,cut "
        "--section-area disc=inner,cut"
    )
    status, *_ = command(
        "measure", shells, "-o", tmp_path / "m.csv", "--landmarks", tmp_path / "marks.csv", *options.split()
    )
    found, volumes = columns_of(tmp_path / "m.csv"), 4 / 3 * np.pi * np.array([RADII, RADII + WALLS]) ** 3
    expected = {
        "span": 2 * RADII,
        "corner": np.full(8, 90),
        "wall": WALLS,
        "mass": 1.05e-3 * (volumes[1] - volumes[0]),
        "across": 2 * RADII,
        "girth": 2 * np.pi * RADII,
        "disc": np.pi * RADII**2,
        "inner_volume_mm3": volumes[0],
        "inner_area_mm2": 4 * np.pi * RADII**2,
    }
    assert status == 0
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, rel=0.01), name


def test_ejection_fractions_come_from_phases(command, tmp_path):
    for n, radius in enumerate(RADII[:3]):
        for phase, share in ("ED", 1), ("ES", 0.75):
            ss.write_mesh(tmp_path / "lv" / f"p{n}_{phase}.ply", UNIT.with_points(UNIT.points * radius * share))
    assert command("measure", tmp_path / "lv", "-o", tmp_path / "m.csv", "--by-person")[0] == 0
    (fractions,) = [values for name, values in columns_of(tmp_path / "m.csv").items() if "ejection" in name]
    assert fractions == pytest.approx([100 * (1 - 0.75**3)] * 3, rel=1e-4)


def test_a_thicker_wall_is_found_everywhere(shells, command, tmp_path):
    write_csv(tmp_path / "t.csv", ["subject", "group"], [[f"s{n}", "ab"[n % 2]] for n in range(8)])
    question = "--covariates", tmp_path / "t.csv", "--compare", "group", "--permutations", 499
    assert command("surface", shells, "--thickness", "outer", "-o", tmp_path / "out", *question)[0] == 0
    assert columns_of(tmp_path / "out/means.csv")["wall thickness to outer"] == pytest.approx(WALLS, rel=0.02)
    assert columns_of(tmp_path / "out/statistics/terms.csv")["p"][0] < 0.05
    assert pv.read(tmp_path / "out/mean.vtp")["wall thickness to outer mean"] == pytest.approx(WALLS.mean(), rel=0.02)


def test_curvature_greys_and_point_arrays(tmp_path):
    cohort = ss.Cohort(("a", "b"), UNIT.points * np.array([10, 20])[:, None, None], UNIT.faces, "ball")
    image = grid((50, 50, 50))
    for name in cohort.subjects:
        heights = image.to_world(np.moveaxis(np.indices((50, 50, 50)), 0, -1))[..., 2]
        save_labels(tmp_path / "images" / f"{name}.nrrd", image, (100 + 2 * heights).astype(np.float32))
        ss.write_mesh(
            tmp_path / "meshes" / f"{name}.vtp", cohort.surface(name), {"across": cohort.surface(name).points[:, 0]}
        )

    def values(*arguments, **more):
        return ss.surface_values({"ball": cohort}, ss.Quantity(*arguments, **more)).values

    assert values("mean curvature", "ball").mean(axis=1) == pytest.approx([1 / 10, 1 / 20], rel=0.01)
    np.testing.assert_allclose(
        values("grey value", "ball", paths=[tmp_path / "images"]), 100 + 2 * cohort.points[..., 2], atol=0.1
    )
    np.testing.assert_allclose(
        values("point array", "ball", "across", paths=[tmp_path / "meshes"]), cohort.points[..., 0], atol=0.01
    )


def test_a_plate_has_its_own_thickness():
    box = pv.Box((-30, 30, -20, 20, -1.5, 1.5), level=24, quads=False).clean()
    cohort = ss.Cohort(("a", "b"), np.array([box.points, box.points * [1, 1, 2]]), box.regular_faces, "plate")
    found = ss.surface_values({"plate": cohort}, ss.Quantity("thickness", "plate")).values
    middle = (np.abs(box.points[:, :2]) < [22, 12]).all(axis=1)
    np.testing.assert_allclose(found[:, middle], [[3], [6]] * np.ones(middle.sum()), rtol=0.02)
