import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from shapestudio.core.errors import FileError
from shapestudio.formats.volumes.files import read_image, read_label_map, write_mask
from tests.raw_inputs import grid, in_ellipsoid, itk_image, save_labels

OBLIQUE = grid((20, 18, 9), (1, 1.5, 4), Rotation.from_rotvec([0.4, -1.1, 0.7]).as_matrix() * [1, -1, 1])
BLOB = in_ellipsoid(OBLIQUE, 7)
GREYS = np.random.default_rng(0).integers(0, 200, BLOB.shape)
FORMATS = [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"]


def whole(path):
    labels = read_label_map(path)
    return labels.whole_mask(labels.segments)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_labels_come_back_in_their_place(tmp_path, suffix, dtype):
    path = save_labels(tmp_path / f"case{suffix}", OBLIQUE, BLOB.astype(dtype) * 1017)
    assert [segment.value for segment in read_label_map(path).segments] == [1017]
    assert np.array_equal(whole(path).values, BLOB)
    assert whole(path).matrix == pytest.approx(OBLIQUE.matrix, abs=1e-4)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_upper_case_and_non_latin_names_load(tmp_path, suffix):
    path = save_labels(tmp_path / f"case{suffix}", OBLIQUE, BLOB).rename(tmp_path / f"肝 Ü{suffix.upper()}")
    assert np.array_equal(whole(path).values, BLOB)


@pytest.mark.parametrize(("qform", "sform"), [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (2, 1)])
def test_of_two_transforms_the_one_that_itk_takes_is_taken(tmp_path, qform, sform):
    image = nibabel.Nifti1Image(BLOB.astype(np.uint8), None)
    image.set_qform(nibabel.affines.from_matvec(np.diag([1, 2, 3]), [5, 6, 7]), qform)
    image.set_sform(nibabel.affines.from_matvec(np.diag([-1, 2, 3]), [50, 60, 70]), sform)
    image.to_filename(tmp_path / "case.nii")
    expected = sitk.ReadImage(tmp_path / "case.nii").TransformIndexToPhysicalPoint([3, 4, 5])
    assert whole(tmp_path / "case.nii").to_world([3, 4, 5]) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_sheared_grid_in_metres_with_scaled_big_endian_values(tmp_path, kind):
    ras = np.array([[1, 0, 0.5, 10], [0, 2, 0, 20], [0, 0, 3, 30], [0, 0, 0, 1000]]) / 1000
    image = kind(BLOB * 1.0 + (GREYS == 0) * 2.0, ras, kind.header_class(endianness=">"))
    image.header.set_xyzt_units("meter")
    image.set_data_dtype(">i2")
    image.to_filename(tmp_path / "case.nii.gz")
    assert {segment.value for segment in read_label_map(tmp_path / "case.nii.gz").segments} <= {1, 2, 3}
    assert whole(tmp_path / "case.nii.gz").to_world([0, 1, 2]) == pytest.approx([-11, -22, 36], abs=1e-4)


def test_slabs_join_up_in_a_large_volume(tmp_path):
    volume = grid((256, 256, 150))
    values = volume.values.astype(np.uint16)
    values[10:20, 30:40, 60:70], values[200, 5, 140] = 1, 300
    labels = read_label_map(save_labels(tmp_path / "large.nii.gz", volume, values))
    assert labels.layers[0].values.shape == (193, 37, 83)
    assert np.array_equal(labels.whole_mask(labels.segments[1:]).values, values == 300)


@pytest.mark.parametrize("old", [False, True])
def test_segments_are_told_apart_by_layer(tmp_path, old):
    fields = {"Segment0_Name": "liver", "Segment0_Color": "1 0.5 0", "Segment1_Name": "tumour"}
    fields |= {} if old else {"Segment0_Layer": 0, "Segment1_Layer": 1, "Segment0_LabelValue": 1}
    layers = np.stack([BLOB, in_ellipsoid(OBLIQUE, 4)], axis=-1).astype(np.uint8)
    labels = read_label_map(save_labels(tmp_path / "case.seg.nrrd", OBLIQUE, layers, fields))
    assert [(s.name, s.colour) for s in labels.segments] == [("liver", (1, 0.5, 0)), ("tumour", ())]
    assert np.array_equal(labels.whole_mask(labels.segments[1:]).values, layers[..., 1])


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_cut_short_file_is_refused_or_still_whole(tmp_path, suffix, compress):
    path = save_labels(tmp_path / f"case{suffix}", OBLIQUE, GREYS.astype(np.uint8) % 3, compress=compress)
    content, refused = path.read_bytes(), 0
    for length in [*range(0, len(content), len(content) // 12), len(content) - 1]:
        path.write_bytes(content[:length])
        try:
            assert np.array_equal(whole(path).values, GREYS % 3 > 0)
        except FileError as error:
            refused += error.path == path
    assert refused >= 12


def test_a_flipped_bit_in_a_compressed_file_is_noticed(tmp_path):
    content = bytearray(gzip.compress(save_labels(tmp_path / "a.nii", OBLIQUE, BLOB).read_bytes(), 0))
    content[2000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(FileError, match="damaged"):
        read_label_map(tmp_path / "a.nii.gz")


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_misnamed_file_is_refused(tmp_path, suffix):
    (path := tmp_path / f"notes{suffix}").write_text("These are notes.\n" * 100)
    with pytest.raises(FileError, match="not a"):
        read_label_map(path)


@pytest.mark.parametrize("values", [GREYS.astype(np.uint8), GREYS / 200, (GREYS * BLOB - 1024).astype(np.int16)])
def test_grey_values_are_an_image_and_not_labels(tmp_path, values):
    path = save_labels(tmp_path / "scan.nii.gz", OBLIQUE, values)
    with pytest.raises(FileError, match="grey values"):
        read_label_map(path)
    assert read_image(path).values == pytest.approx(values)


def test_an_atlas_of_many_labels_is_not_taken_for_an_image(tmp_path):
    volume = grid((30, 30, 30))
    blocks = np.arange(216, dtype=np.uint8).reshape(6, 6, 6).repeat(5, 0).repeat(5, 1).repeat(5, 2)
    assert len(read_label_map(save_labels(tmp_path / "atlas.nii.gz", volume, blocks)).segments) == 215


def test_oversize_files_and_series_are_refused_from_their_headers(tmp_path):
    (tmp_path / "a.nrrd").write_text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\nx")
    header = nibabel.Nifti1Header()
    header.set_data_shape((9000, 9000, 9000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock)
    nibabel.Nifti1Image(np.ones((4, 4, 4, 2), np.uint8), np.eye(4)).to_filename(tmp_path / "b.nii")
    for name, cause in (("a.nrrd", "limit"), ("a.nii", "limit"), ("b.nii", "series")):
        with pytest.raises(FileError, match=cause):
            read_label_map(tmp_path / name)


@pytest.mark.parametrize("suffix", [".nhdr", ".nrrd", ".mhd", ".mha"])
@pytest.mark.parametrize("name", ["../private.raw", "{folder}/private.raw", "LIST\n../private.raw", "../p%d.raw 1 4 1"])
def test_a_header_cannot_reach_outside_its_folder(tmp_path, suffix, name):
    (tmp_path / "private.raw").write_bytes(bytes([1]) * 64)
    nrrd = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 4 4\nencoding: raw\nDataFile: "
    meta = "ObjectType = Image\nNDims = 3\nDimSize = 4 4 4\nElementType = MET_UCHAR\nElementDataFile = "
    (tmp_path / "case").mkdir()
    (path := tmp_path / "case" / f"a{suffix}").write_text(
        (nrrd if suffix[1] == "n" else meta) + name.format(folder=tmp_path) + "\n"
    )
    with pytest.raises(FileError, match=r"outside its own folder|several files"):
        read_image(path)


def test_a_dicom_folder_is_read_in_slice_order_and_a_gap_is_refused(tmp_path):
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for index in range(5):
        image = sitk.GetImageFromArray(GREYS[:, :, index].T.astype(np.int16))
        tags = {"0008|0060": "CT", "0020|000d": "1.2.3", "0020|000e": "1.2.3.4", "0020|0037": r"1\0\0\0\1\0"}
        for tag, value in (tags | {"0020|0032": f"10\\{20 + index}\\{30 + 3 * index}"}).items():
            image.SetMetaData(tag, value)
        writer.SetFileName(str(tmp_path / f"{9 - index}.dcm"))
        writer.Execute(image)
    volume = read_image(tmp_path)
    assert np.array_equal(volume.values, GREYS[:, :, :5])
    assert volume.to_world([1, 0, 2]) == pytest.approx([11, 22, 36])
    (tmp_path / "7.dcm").unlink()
    with pytest.raises(FileError, match="unevenly"):
        read_image(tmp_path)


def test_a_written_mask_overlays_its_image_in_itk(tmp_path):
    write_mask(tmp_path / "mask.nii.gz", OBLIQUE.with_values(BLOB * 7))
    mask = sitk.ReadImage(tmp_path / "mask.nii.gz")
    assert np.array_equal(sitk.GetArrayFromImage(mask).T, BLOB)
    assert mask.IsSameImageGeometryAs(itk_image(OBLIQUE, GREYS), 1e-4, 1e-4)


def test_slicers_own_segmentation(shared_data):
    labels = read_label_map(shared_data / "formats/slicer/SegmentationOverlapping.seg.nrrd")
    assert {s.name: s.layer for s in labels.segments}.items() >= {"ribs": 0, "overlapping sphere": 1}.items()
