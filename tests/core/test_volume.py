import numpy as np
import pytest

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.volume import Volume, bounding_box

MATRIX = np.array([[0, 2, 0, 10], [0, 0, -3, 20], [5, 0, 0, 30], [0, 0, 0, 1.0]])


def test_indices_and_places_convert_through_the_whole_matrix():
    volume = Volume(np.zeros((2, 3, 4)), MATRIX)
    assert volume.to_world([1, 2, 3]).tolist() == [14, 11, 35]
    assert volume.to_index([14, 11, 35]) == pytest.approx([1, 2, 3])
    assert volume.spacing.tolist() == [5, 2, 3]
    assert volume.voxel_volume == pytest.approx(30)
    assert volume.with_values(np.zeros((1, 1, 1)), (1, 2, 3)).to_world([0, 0, 0]).tolist() == [14, 11, 35]
    assert not volume.values.flags.writeable


def test_voxels_without_a_size_are_refused():
    with pytest.raises(ShapeStudioError, match="no size"):
        Volume(np.zeros((2, 2, 2)), np.diag([1, 0, 1, 1]))


def test_the_bounding_box_is_tight():
    mask = np.zeros((5, 6, 7), bool)
    assert bounding_box(mask) is None
    mask[1, 4, 2] = mask[3, 2, 2] = True
    assert bounding_box(mask) == (slice(1, 4), slice(2, 5), slice(2, 3))
