import numpy as np
import pytest

from shapestudio.core.volume import Volume
from shapestudio.formats.volumes.files import read_label_map
from shapestudio.formats.volumes.nifti import nifti_bytes
from shapestudio.study.loading.slipped_slices import realigned


def leaning_heart(lean=1.0):
    """A ring, its cavity and a neighbour, which narrow and lean from slice to slice."""
    x, y, z = np.indices((110, 90, 10))
    radius, x = 17 - 0.8 * z, x - np.round(lean * z)
    labels = 1 * (np.hypot(x - 22, (y - 45) / 1.5) < 0.7 * radius)
    labels[np.hypot(x - 45, y - 45) < radius + 4] = 2
    labels[np.hypot(x - 45, y - 45) < radius] = 3
    return labels.astype(np.uint8)


def label_map_of(labels, folder, spacing=(1.5, 1.5, 9.0), order=(0, 1, 2)):
    volume = Volume(labels.transpose(order), np.diag([*spacing, 1.0])[:, [*order, 3]])
    (folder / "labels.nii.gz").write_bytes(nifti_bytes(volume))
    return read_label_map(folder / "labels.nii.gz")


def middles_of(label_map):
    """Of the cavity in each slice, in mm."""
    layer = label_map.layers[0]
    places = layer.to_world(np.argwhere(layer.values == 3))
    return [places[places[:, 2] == depth].mean(axis=0) for depth in np.unique(places[:, 2])]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("slipped", [slice(6, None), slice(4, 5), slice(0, 2)])
def test_slipped_slices_go_back_to_where_they_were(tmp_path, slipped, order):
    labels = leaning_heart()
    truth = label_map_of(labels, tmp_path, order=order)
    labels[:, :, slipped] = np.roll(labels[:, :, slipped], (8, -6), (0, 1))
    mended, (issue,) = realigned(label_map_of(labels, tmp_path, order=order))
    assert (issue.kind, issue.weight) == ("realigned", pytest.approx(15, abs=1.5))
    np.testing.assert_allclose(middles_of(mended), middles_of(truth), atol=1.6)  # one pixel
    assert np.count_nonzero(mended.layers[0].values) == np.count_nonzero(labels)


def test_a_lean_and_thin_slices_are_left_alone(tmp_path):
    steep = label_map_of(leaning_heart(lean=5.0), tmp_path)
    assert realigned(steep) == (steep, ())
    labels = leaning_heart()
    labels[:, :, 6:] = np.roll(labels[:, :, 6:], 9, 0)
    thin = label_map_of(labels, tmp_path, spacing=(1.0, 1.0, 1.0))
    assert realigned(thin) == (thin, ())


def test_the_slips_of_real_hearts_are_found_at_the_same_slice_in_both_phases(shared_data):
    for patient, place in (("045", "after slice 4"), ("047", "6")):
        for phase in ("ed", "es"):
            issues = realigned(read_label_map(shared_data / "acdc" / phase / f"patient{patient}.nii.gz"))[1]
            assert (issues[0].kind, place in issues[0].message) == ("realigned", True)
    assert not realigned(read_label_map(shared_data / "acdc" / "ed" / "patient001.nii.gz"))[1]
