import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from shapestudio.core.ambiguity import AmbiguityError, ReadOptions
from shapestudio.core.errors import FileError
from shapestudio.formats.volumes.dicom.segmentations import write_dicom_segmentation
from shapestudio.formats.volumes.files import read_image, read_label_map
from shapestudio.geometry.topology import volume
from shapestudio.study.loading.inputs import load_shapes
from tests.formats.dicom_files import save_frames, save_series, save_structure_set
from tests.raw_inputs import grid, in_ellipsoid

TURN = Rotation.from_rotvec([0.3, -0.5, 0.7]).as_matrix()
SCAN = grid((21, 19, 9), (0.8, 1.1, 4 / 3), TURN).with_values(np.random.default_rng(0).integers(0, 900, (21, 19, 9)))
MASKS = {"Leber 肝": in_ellipsoid(SCAN, 4.2), "tumour": in_ellipsoid(SCAN, 2.5, (2, 1, 0))}


def assert_is_scan(found, values=SCAN.values, tolerance=1e-4):
    np.testing.assert_array_equal(found.values, values)
    np.testing.assert_allclose(found.matrix, SCAN.matrix, atol=tolerance)


def labelled_points(labels, name):
    mask = labels.mask(segment for segment in labels.segments if segment.key == name)
    return mask.to_world(np.argwhere(mask.values))


def assert_same_points(found, expected):
    assert len(found) == len(expected)
    assert KDTree(expected).query(found)[0].max() < 1e-2


def test_a_series_is_read_as_itk_reads_it(tmp_path):
    save_series(tmp_path, SCAN, RescaleSlope=2, RescaleIntercept=-1024)
    (tmp_path / "README.txt").write_text("notes")
    by_itk = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(tmp_path))
    assert_is_scan(read_image(tmp_path), sitk.GetArrayFromImage(by_itk).T)
    assert read_image(tmp_path).to_world([3, 4, 5]) == pytest.approx(
        by_itk.TransformIndexToPhysicalPoint([3, 4, 5]), abs=1e-4
    )


def test_compressed_slices_without_suffixes_in_a_folder_that_is_not_ascii(tmp_path):
    for path in save_series(tmp_path / "Müller 肝" / "study", SCAN, RescaleSlope=1, RescaleIntercept=-1024):
        dataset = pydicom.dcmread(path)
        dataset.compress(pydicom.uid.RLELossless)
        dataset.save_as(path.with_name(f"ü{path.stem}"))
        path.unlink()
    assert_is_scan(read_image(tmp_path / "Müller 肝"), SCAN.values - 1024)


@pytest.mark.parametrize("seed", range(3))
def test_frames_are_placed_and_scaled_each_by_its_own_header(tmp_path, seed):
    order = np.random.default_rng(seed).permutation(9)
    stored = SCAN.with_values(SCAN.values[..., order])
    path = save_frames(tmp_path / "scan.dcm", stored, order, (order + 0.5).tolist(), digits=2)
    for source in (path, tmp_path):
        assert_is_scan(read_image(source), SCAN.values * (np.arange(9) + 0.5), 0.006)


@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize(
    ("places", "cause"),
    [
        ([0, 1, 2, 3, 5, 6, 7, 8, 9], "lacks 1"),
        ([0, 0, 0, 1, 1, 1, 2, 2, 2], "9 images at 3 positions"),
        ([0] * 9, "9 images at 1 position"),
        ([0, 1, 2, 3, 4, 5.08, 6.16, 7.24, 8.32], "unevenly"),
    ],
)
def test_slices_that_make_no_even_grid_are_refused(tmp_path, one_file, places, cause):
    save_frames(tmp_path / "a.dcm", SCAN, places) if one_file else save_series(tmp_path, SCAN, places=places)
    with pytest.raises(FileError, match=cause):
        read_image(tmp_path)


@pytest.mark.parametrize("length", [0, 140, 500, -10])
def test_a_cut_last_slice_is_not_dropped_in_silence(tmp_path, length):
    last = save_series(tmp_path, SCAN)[-1]
    last.write_bytes(last.read_bytes()[:length])
    with pytest.raises(FileError, match="cut short"):
        read_image(tmp_path)


def test_a_scout_is_passed_over_and_two_series_are_a_question(tmp_path):
    save_series(tmp_path, SCAN, 2, SeriesDescription="arterial")
    save_series(tmp_path, grid((8, 8, 1)), 1)
    assert_is_scan(read_image(tmp_path))
    save_series(tmp_path, SCAN.with_values(SCAN.values + 1), 3, SeriesDescription="venous")
    with pytest.raises(AmbiguityError, match=r"arterial, 9 images .*--series 2.*venous.*--series 3") as asked:
        read_image(tmp_path)
    for extra, reading in enumerate(asked.value.interpretations):
        assert_is_scan(read_image(tmp_path, options=ReadOptions(series=reading.value)), SCAN.values + extra)
    with pytest.raises(AmbiguityError, match="no series 7"):
        read_image(tmp_path, options=ReadOptions(series="7"))


@pytest.mark.parametrize("one_file", [True, False])
def test_a_written_segmentation_lies_on_its_scan_for_highdicom_and_for_us(tmp_path, one_file):
    folder = tmp_path / "scän"
    if one_file:
        save_frames(folder / "a.dcm", SCAN.with_values(SCAN.values[..., ::-1]), range(8, -1, -1))
    else:
        save_series(folder, SCAN, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Synthetic")
    save_series(folder, SCAN.with_values(SCAN.values + 1), 0)
    image = read_image(
        folder, options=ReadOptions(series=f"{pydicom.dcmread(max(folder.iterdir())).SeriesInstanceUID}")
    )
    masks = {name: image.with_values(mask) for name, mask in MASKS.items()}
    write_dicom_segmentation(tmp_path / "seg.dcm", masks, image, folder)
    theirs, ours = highdicom.seg.segread(tmp_path / "seg.dcm"), read_label_map(tmp_path / "seg.dcm")
    assert (theirs.PatientID, theirs.ReferencedSeriesSequence[0].SeriesInstanceUID[-2:]) == ("synthetic", ".1")
    assert theirs.PatientName == ("" if one_file else "Müller^Synthetic")
    stack = theirs.get_volume()
    for number, (name, mask) in enumerate(MASKS.items()):
        expected = SCAN.to_world(np.argwhere(mask))
        assert_same_points(stack.map_indices_to_reference(np.argwhere(stack.array[..., number])), expected)
        assert_same_points(labelled_points(ours, name), expected)
    assert not any(shape.cut_off for shape in load_shapes([tmp_path / "seg.dcm"]).shapes)


def test_a_segmentation_is_not_written_over_its_scan_or_for_another(tmp_path):
    paths = save_series(tmp_path, SCAN)
    image = read_image(tmp_path)
    masks = {"liver": image.with_values(MASKS["tumour"])}
    with pytest.raises(FileError, match="is an input"):
        write_dicom_segmentation(paths[0], masks, image, tmp_path)
    with pytest.raises(FileError, match="no longer holds"):
        write_dicom_segmentation(tmp_path / "seg.dcm", masks, image.with_values(image.values + 1), tmp_path)


@pytest.mark.parametrize("kind", ["LABELMAP", "FRACTIONAL"])
def test_other_kinds_of_segmentation_with_a_gap_between_their_frames(tmp_path, kind):
    blank = dict.fromkeys(["PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"], "")
    sources = list(map(pydicom.dcmread, save_series(tmp_path / "ct", SCAN, StudyDate="", StudyTime="", **blank)))
    inside = MASKS["Leber 肝"] & (np.arange(9) != 4)
    pixels = inside.T.astype(np.uint8) if kind == "LABELMAP" else np.where(inside.T, 0.6, 0.4)
    tissue = pydicom.sr.codes.SCT.Tissue
    described = [highdicom.seg.SegmentDescription(1, "liver", tissue, tissue, "MANUAL")]
    made = highdicom.seg.Segmentation(sources, pixels, kind, described, "1.2", 1, "1.3", 1, "a", "b", "c", "d")
    made.save_as(tmp_path / "seg.dcm")
    assert_same_points(
        labelled_points(read_label_map(tmp_path / "seg.dcm"), "liver"), SCAN.to_world(np.argwhere(inside))
    )


def rings(radius, heights, centre=(0, 0)):
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * radius + centre
    return [np.column_stack([outline, np.full(120, height)]) for height in heights]


@pytest.mark.parametrize("turn", [np.eye(3), TURN])
def test_contours_give_their_volume_in_their_place(tmp_path, turn):
    heights = np.arange(10) * 2.5
    regions = {
        "pipe": rings(20, heights) + rings(10, heights) + rings(10, heights[:1]),
        "two rods": rings(8, [*heights[:3], *heights[-3:]], (15, 0)),
        "every other slice": rings(8, heights[::2], (-40, 5)),
        "isocentre": [np.zeros((1, 3))],
    }
    turned = {name: [contour @ turn.T + 100 for contour in own] for name, own in regions.items()}
    labels = read_label_map(save_structure_set(tmp_path / "rs.dcm", turned))
    assert {segment.name for segment in labels.segments} == set(regions) - {"isocentre"}
    assert labels.segments[0].colour == (1, 0, 0.2)
    truths = {
        "pipe": (300 * 25, (0, 0, 11.25)),
        "two rods": (64 * 15, (15, 0, 11.25)),
        "every other slice": (64 * 25, (-40, 5, 10)),
    }
    for name, (size, centre) in truths.items():
        points = (labelled_points(labels, name) - 100) @ turn
        assert len(points) * labels.layers[0].voxel_volume == pytest.approx(np.pi * size, rel=0.01)
        assert points.mean(axis=0) == pytest.approx(centre, abs=1.3 if name == "every other slice" else 0.05)


def test_contours_on_a_scan_whose_spacing_changes(tmp_path):
    labels = read_label_map(save_structure_set(tmp_path / "rs.dcm", {"rod": rings(10, [0, 5, 10, 15, 18, 21, 24, 27])}))
    assert np.ptp(labelled_points(labels, "rod")[:, 2]) == pytest.approx(31, abs=1)
    assert labels.layers[0].values.sum() * labels.layers[0].voxel_volume == pytest.approx(np.pi * 100 * 31, rel=0.03)


def test_patients_folders_give_named_shapes_and_their_slices_are_passed_over(tmp_path):
    for number in (1, 2, 3):
        save_series(tmp_path / f"patient{number}", SCAN)
        regions = {"Heart": rings(10 + number, range(0, 20, 2)), "Lung": rings(9, range(0, 20, 2), (30, 0))}
        save_structure_set(tmp_path / f"patient{number}" / f"RS.1.2.826.0.1.{number}.dcm", regions)
    loaded = load_shapes([tmp_path], {"heart": "heart"})
    assert ([shape.subject for shape in loaded.shapes], loaded.refused) == (["patient1", "patient2", "patient3"], ())
    expected = np.pi * np.array([11, 12, 13]) ** 2 * 20
    assert [volume(shape.surface) for shape in loaded.shapes] == pytest.approx(expected, rel=0.01)


def test_a_cut_structure_set_or_segmentation_is_refused_or_still_whole(tmp_path):
    save_series(tmp_path / "ct", SCAN)
    image = read_image(tmp_path / "ct")
    masks = {name: image.with_values(mask) for name, mask in MASKS.items()}
    write_dicom_segmentation(tmp_path / "seg.dcm", masks, image, tmp_path / "ct")
    save_structure_set(tmp_path / "rs.dcm", {"a": rings(5, range(4)), "b": rings(7, range(5))})
    for path in (tmp_path / "seg.dcm", tmp_path / "rs.dcm"):
        content, whole = path.read_bytes(), read_label_map(path)
        ends = [
            found + shift
            for found in range(len(content))
            if content.startswith(b"\xfe\xff\0\xe0", found)
            for shift in (0, 8)
        ]
        for length in [*np.linspace(0, len(content) - 2, 15).astype(int), *ends[-24:]]:
            path.write_bytes(content[:length])
            try:
                labels = read_label_map(path)
            except FileError:
                continue
            assert [layer.values.sum() for layer in labels.layers] == [layer.values.sum() for layer in whole.layers]


@pytest.mark.parametrize(
    ("file", "name", "twin", "value"),
    [
        ("liver", "Liver", "liver_seg", 1),
        *[
            ("partial_overlaps", name, f"partial_overlaps-{twin}", value)
            for name, twin, value in [("GREEN", 1, 1), ("ORANGE", 2, 2), ("PURPLE", 3, 3), ("DARK_BLUE", 1, 5)]
        ],
    ],
)
def test_dcmqis_segmentations_match_their_nrrd_twins(shared_data, file, name, twin, value):
    folder = shared_data / "formats/dcmqi"
    expected = labelled_points(read_label_map(folder / f"{twin}.nrrd"), str(value))
    assert_same_points(labelled_points(read_label_map(folder / f"{file}.dcm"), name), expected)


def test_a_real_structure_set_has_the_volumes_of_its_polygons(shared_data):
    path = shared_data / "formats/rtstruct/rtss.dcm"
    labels, dataset = read_label_map(path), pydicom.dcmread(path)
    for described, region in zip(dataset.StructureSetROISequence, dataset.ROIContourSequence, strict=True):
        if described.ROIName in ("Heart", "Tumor Bed"):
            outlines = [np.reshape(item.ContourData, (-1, 3)).astype(float) for item in region.ContourSequence]
            areas = [abs(np.cross(ring, np.roll(ring, 1, axis=0))[:, 2].sum()) / 2 for ring in outlines]
            voxels = len(labelled_points(labels, described.ROIName))
            assert voxels * labels.layers[0].voxel_volume == pytest.approx(3 * sum(areas), rel=0.01)
