from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import lengths
from shapestudio.core.errors import FileError
from shapestudio.core.shapes import Surface
from shapestudio.geometry.pieces import joined
from shapestudio.study.quality import fixes
from shapestudio.study.shapes import Shape
from shapestudio.study.steps.correspondence import correspond_shapes, mend_subject, onto_mean
from tests.raw_inputs import ball, chiral

MEAN = chiral()


def shape(surface, subject="s"):
    return Shape(subject, "bone", surface, Path(f"{subject}.ply"))


def test_a_corresponded_shape_is_taken_as_it_is():
    assert np.array_equal(onto_mean(MEAN, shape(chiral(1))).points, chiral(1).points)


def test_a_raw_shape_with_the_same_count_of_points_is_registered_in_its_own_frame():
    truth = Rotation.from_rotvec([1, 2, 0.5]).apply(np.array(MEAN.points)) + 100
    order = np.random.default_rng(0).permutation(len(truth))
    raw = Surface(truth[order], np.argsort(order)[MEAN.faces[::-1, ::-1]])
    assert lengths(onto_mean(MEAN, shape(raw)).points - truth).mean() < 1.5


@pytest.mark.parametrize(
    ("surface", "cause"),
    [
        (joined([MEAN, ball(20, (99, 0, 0))]), "2 sizeable pieces"),
        (Surface(np.eye(3)), "3 points"),
        (MEAN.with_points(MEAN.points * np.nan), "not finite"),
    ],
)
def test_a_shape_that_cannot_be_matched_is_refused_by_name(surface, cause):
    with pytest.raises(FileError, match=f"s.ply.*{cause}"):
        onto_mean(MEAN, shape(surface))


def test_landmarks_follow_a_mirror_and_a_rescale_and_mend_one_subject():
    tips = MEAN.points.argmax(axis=0)
    other = replace(shape(chiral(1), "b"), surface=Surface(chiral(1).points * [-0.1, 0.1, 0.1], MEAN.faces[:, ::-1]))
    landmarks = {s.subject: dict(zip("xyz", s.surface.points[tips], strict=True)) for s in (shape(MEAN, "a"), other)}
    shapes = fixes.mirror(fixes.rescale([shape(MEAN, "a"), other], 10, ["b"]), ["b"])
    result = correspond_shapes(shapes, 300, landmarks)
    first, second = result.correspondence.cohorts["bone"].points
    for tip in tips:
        nearest = lengths(first - MEAN.points[tip]).argmin()
        assert lengths(second[nearest] - shapes[1].surface.points[tip]) < 6
    clicked = dict(zip("xyz", shapes[1].surface.points[tips], strict=True))
    assert np.array_equal(mend_subject(result, "b", clicked).correspondence.cohorts["bone"].points[0], first)
