"""Headers as other programs write them: units, contradictions, and the formats beside NIfTI and NRRD."""

import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from nibabel.affines import apply_affine, from_matvec
from PIL import Image
from scipy import ndimage
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from shapestudio.core.ambiguity import BY_EVIDENCE, AmbiguityError, ReadOptions
from shapestudio.core.errors import FileError
from shapestudio.formats.volumes.files import read_image, read_label_map
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.loading.scans import scan_dice
from shapestudio.study.observations import Scan
from tests.raw_inputs import ball, grid, in_ellipsoid, save_labels

VALUES = np.random.default_rng(0).integers(0, 3, (5, 6, 7)).astype(np.uint8)
VOXEL = [3, 4, 5]
TURN = Rotation.from_rotvec([0.4, -1.1, 0.7]).as_matrix()
AFFINE = from_matvec(TURN * [0.5, 0.7, 3], [5, 6, 7])


def save_nifti(path, qform=(AFFINE, 1), sform=(AFFINE, 1), **fields):
    """The fields are stored as they are given, without nibabel's corrections."""
    header = nibabel.Nifti1Header()
    header.set_data_shape(VALUES.shape)
    header.set_data_dtype(np.uint8)
    header.set_qform(*qform)
    header.set_sform(*sform)
    for name, value in {"vox_offset": 352, **fields}.items():
        header[name] = value
    path.write_bytes(header.binaryblock + bytes(4) + VALUES.tobytes("F"))
    return path


def assert_as_in_itk(path, options=BY_EVIDENCE):
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    ours, theirs = read_image(path, options=options), sitk.ReadImage(path)
    assert ours.to_world(VOXEL) == pytest.approx(theirs.TransformIndexToPhysicalPoint(VOXEL), abs=2e-2)
    np.testing.assert_allclose(ours.values, sitk.GetArrayFromImage(theirs).T, rtol=1e-6)


def in_lps(affine):
    return pytest.approx(apply_affine(affine, VOXEL) * [-1, -1, 1], abs=1e-3)


@pytest.mark.parametrize("seed", range(24))
def test_any_two_transforms_give_what_itk_gives(tmp_path, seed):
    random = np.random.default_rng(seed)
    start = Rotation.random(rng=random).as_matrix() if seed % 2 else np.eye(3)
    turn = [Rotation.random(rng=random).as_matrix(), np.diag([-1, 1, 1]), np.diag([-1, -1, 1])][seed % 3]
    spacing, origin = random.uniform(0.5, 3, 3), random.normal(0, 50, 3)
    qform = from_matvec(start * spacing, origin), int(random.choice([0, 1, 1, 2]))
    sform = from_matvec(turn @ start * spacing, origin + random.choice([0, 0, 9])), int(random.choice([0, 1, 2, 2, 4]))
    assert_as_in_itk(save_nifti(tmp_path / "a.nii", qform, sform))


@pytest.mark.parametrize(
    "fields",
    [
        {"sform_code": 0, "quatern_b": 0, "quatern_c": 0.707108, "quatern_d": 0.707108},
        {"scl_slope": 2, "scl_inter": np.nan},
        {"scl_slope": np.nan, "scl_inter": np.nan},
        {"scl_slope": 0.5, "scl_inter": -3},
        {"dim": [4, 5, 6, 7, 0, 0, 0, 0]},
        {"xyzt_units": 3},
        {"qform_code": 0, "sform_code": 0, "pixdim": [1, -2, 3, 4, 1, 1, 1, 1]},
        {"qform_code": 0, "srow_x": [1, 0, 0, 4], "srow_y": [0, 1, 0, 5], "srow_z": [0, 0, 1, 6]},
        {"sform_code": 2, "srow_x": [0] * 4, "srow_y": [0] * 4, "srow_z": [0] * 4},
        {"srow_x": [1, 0.9, 0, 40]},
    ],
)
def test_writers_quirks_give_what_itk_gives(tmp_path, fields):
    assert_as_in_itk(save_nifti(tmp_path / "a.nii", **fields))


@pytest.mark.parametrize("pixdim", [[1, 1, 1], [-0.5, 0.7, 3], [0.5, 0.7, 6]])
def test_two_voxel_sizes_are_a_question(tmp_path, pixdim):
    path = save_nifti(tmp_path / "a.nii", (AFFINE, 0), pixdim=[1, *pixdim, 1, 1, 1, 1])
    with pytest.raises(AmbiguityError, match=r"a\.nii states two different voxel sizes"):
        read_label_map(path)
    assert_as_in_itk(path, ReadOptions(voxel_size="pixdim"))
    assert read_image(path, options=ReadOptions(voxel_size="sform")).to_world(VOXEL) == in_lps(AFFINE)


@pytest.mark.parametrize(
    ("unit", "millimetres"),
    [
        (b"um", 1e-3),
        ("µm".encode(), 1e-3),
        (b"\xb5m", 1e-3),
        (b"microns", 1e-3),
        (b"nm", 1e-6),
        (b"cm", 10),
        (b"m", 1e3),
    ],
)
@pytest.mark.parametrize(
    "header",
    [
        b'space: LPS\nspace directions: (2,0,0) (0,3,0) (0,0,4)\nspace units: "UNIT" "UNIT" "UNIT"',
        b'spacings: 2 3 4\nunits: "UNIT" "UNIT" "UNIT"',
        b"ElementSpacing = 2 3 4\nDistanceUnits = UNIT",
    ],
)
def test_declared_units_become_millimetres(tmp_path, header, unit, millimetres):
    nrrd = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 5 6 7\nencoding: raw\n%b\n\n"
    meta = b"ObjectType = Image\nNDims = 3\nDimSize = 5 6 7\n%b\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    path, text = (tmp_path / "a.mha", meta) if b"=" in header else (tmp_path / "a.nrrd", nrrd)
    path.write_bytes(text % header.replace(b"UNIT", unit) + VALUES.tobytes("F"))
    assert read_image(path).spacing == pytest.approx(np.array([2, 3, 4]) * millimetres)
    path.write_bytes(text % header.replace(b"UNIT", b"cubits") + VALUES.tobytes("F"))
    with pytest.raises(FileError, match="cubits"):
        read_image(path)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr"])
@pytest.mark.parametrize("stem", ["case", "Müller 肝"])
def test_folders_and_names_in_any_script(tmp_path, suffix, stem):
    save_labels(tmp_path / "plain" / f"case{suffix}", grid(VALUES.shape, (1, 2, 3)), VALUES)
    folder = (tmp_path / "plain").rename(tmp_path / "Müller Печень")
    for path in list(folder.iterdir()):
        content = path.read_bytes().replace(b"case.raw", f"{stem}.raw".encode())
        path.with_name(path.name.replace("case", stem)).write_bytes(content)
    np.testing.assert_array_equal(read_image(folder / f"{stem}{suffix}").values, VALUES)


def test_a_nifti_file_is_read_whether_or_not_its_name_says_compressed(tmp_path):
    content = save_nifti(tmp_path / "a.nii").read_bytes()
    for name, stored in (("b.nii", gzip.compress(content)), ("b.nii.gz", content)):
        (tmp_path / name).write_bytes(stored)
        np.testing.assert_array_equal(read_image(tmp_path / name).values, VALUES)


def test_labels_take_the_names_that_totalsegmentator_gives_them(tmp_path):
    table = '<Label Key="1" Red="1"><![CDATA[spleen]]></Label>\n<Label Key="7"><![CDATA[pancreas]]></Label>'
    text = f"<CaretExtension><VolumeInformation><LabelTable>{table}</LabelTable></VolumeInformation></CaretExtension>"
    image = nibabel.Nifti1Image(VALUES, AFFINE)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, text.encode()))
    image.to_filename(tmp_path / "a.nii.gz")
    labels = read_label_map(tmp_path / "a.nii.gz")
    assert [segment.key for segment in labels.segments] == ["spleen", "2"]
    np.testing.assert_array_equal(labels.whole_mask(labels.segments[:1]).values, VALUES == 1)


@pytest.mark.parametrize("name", ["a.mgz", "a.mgh", "a.hdr"])
def test_mgh_and_nifti_pairs_lie_where_nibabel_puts_them(tmp_path, name):
    kind = nibabel.Nifti1Pair if name == "a.hdr" else nibabel.MGHImage
    kind(VALUES.astype(np.int32) * 1017, AFFINE).to_filename(tmp_path / name)
    image = read_image(tmp_path / name)
    np.testing.assert_array_equal(image.values, VALUES.astype(int) * 1017)
    assert image.to_world(VOXEL) == in_lps(AFFINE)


def test_analyze_asks_for_left_and_right_unless_spm_says(tmp_path):
    nibabel.AnalyzeImage(VALUES, np.diag([0.5, 0.7, 3, 1])).to_filename(path := tmp_path / "a.hdr")
    with pytest.raises(AmbiguityError, match=r"--image-axes LAS.*--image-axes RAS"):
        read_label_map(path)
    radiological, neurological = (read_image(path, options=ReadOptions(image_axes=axes)) for axes in ("LAS", "RAS"))
    np.testing.assert_array_equal(radiological.values, VALUES)
    assert radiological.to_world(VOXEL) == in_lps(nibabel.load(path).affine)
    assert neurological.to_world(VOXEL) == pytest.approx(radiological.to_world(VOXEL) * [-1, 1, 1])
    savemat(tmp_path / "a.mat", {"mat": AFFINE})
    assert read_image(path).to_world(VOXEL) == in_lps(nibabel.load(path).affine)


@pytest.mark.parametrize(
    "arguments",
    [
        {"imagej": True, "resolution": (1 / 20, 1 / 30), "metadata": {"axes": "ZYX", "spacing": 40, "unit": "micron"}},
        {"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeX": 20, "PhysicalSizeY": 30, "PhysicalSizeZ": 40}},
    ],
)
def test_a_tiff_stack_has_the_voxel_size_that_it_states(tmp_path, arguments):
    tifffile.imwrite(path := tmp_path / "a.tif", VALUES.T, **arguments)
    np.testing.assert_array_equal(read_image(path).values, sitk.GetArrayFromImage(sitk.ReadImage(path)).T)
    assert read_image(path).spacing == pytest.approx([0.02, 0.03, 0.04])


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "packbits", "page by page"])
def test_a_plain_tiff_stack_asks_for_its_voxel_size_and_a_cut_one_is_refused(tmp_path, compression):
    path = tmp_path / "a.tif"
    if compression == "page by page":
        for page in VALUES.T:
            tifffile.imwrite(path, page, append=True)
    else:
        first, *others = map(Image.fromarray, VALUES.T)
        first.save(path, save_all=True, append_images=others, compression=compression, dpi=(72, 72))
    with pytest.raises(AmbiguityError, match="--voxel-size"):
        read_label_map(path)
    options = ReadOptions(voxel_size="0.1,0.2,0.3")
    assert read_image(path, options=options).spacing == pytest.approx([0.1, 0.2, 0.3])
    content = path.read_bytes()
    for length in np.linspace(len(content), 9, 25).astype(int):
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(read_image(path, options=options).values, VALUES)
        except FileError:
            assert length < len(content)


def test_pictures_and_other_headers_among_label_maps_are_passed_over(tmp_path):
    volume = grid((12, 12, 12))
    for name in "ab":
        save_labels(tmp_path / f"{name}.nii.gz", volume, in_ellipsoid(volume, 4))
    Image.new("RGB", (9, 9)).save(tmp_path / "photo.tif")
    (tmp_path / "sky.hdr").write_text("#?RADIANCE\n")
    loaded = load_shapes([tmp_path])
    assert ([shape.subject for shape in loaded.shapes], loaded.refused) == (["a", "b"], ())


@pytest.mark.parametrize("form", ["inside positive", "inside negative", "clipped", "from a mask"])
def test_a_distance_transform_gives_its_zero_level(tmp_path, form):
    volume, centre = grid((40, 36, 20), (1, 1, 2), TURN), np.array([1.3, -0.4, 0.8])
    depths = 11.3 - np.linalg.norm(volume.to_world(np.moveaxis(np.indices((40, 36, 20)), 0, -1)) - centre, axis=-1)
    by_mask = ndimage.distance_transform_edt(depths < 0, (1, 1, 2)) - ndimage.distance_transform_edt(
        depths > 0, (1, 1, 2)
    )
    values = {"inside negative": -depths, "clipped": depths.clip(-4, 4), "from a mask": by_mask}.get(form, depths)
    (shape,) = load_shapes([save_labels(tmp_path / "a.nrrd", volume, values.astype(np.float32))]).shapes
    errors = np.linalg.norm(shape.surface.points - centre, axis=1) - 11.3
    assert np.abs(errors).mean() < (0.3 if form == "from a mask" else 0.06)
    assert not shape.doubts


@pytest.mark.parametrize("blur", [0, 1, 3])
def test_a_normalised_scan_is_no_distance_transform(tmp_path, blur):
    volume = grid((40, 40, 40))
    noise = np.random.default_rng(0).normal(0, 0.7, (40, 40, 40))
    values = ndimage.gaussian_filter(in_ellipsoid(volume, 14) * (2 + noise), blur) - 0.7
    with pytest.raises(FileError, match="grey values"):
        read_label_map(save_labels(tmp_path / "a.nii", volume, values.astype(np.float32)))


def test_dice_does_not_depend_on_how_the_reference_was_cropped(tmp_path):
    volume = grid((40, 40, 40))
    inside = in_ellipsoid(volume, 8)
    image = read_image(save_labels(tmp_path / "whole.nrrd", volume, inside))
    cropped = volume.with_values(inside[12:28, 12:28, 12:28], (12, 12, 12))
    save_labels(tmp_path / "cropped.nrrd", cropped, cropped.values)
    found = {"organ": ball(12, subdivisions=3)}
    scores = [
        scan_dice(found, Scan("scan", image, reference=read_label_map(tmp_path / name), labels={"organ": "1"}))
        for name in ("whole.nrrd", "cropped.nrrd")
    ]
    assert scores[0] == scores[1]
    assert scores[0]["organ"][1] == pytest.approx(2 * 8**3 / (8**3 + 12**3), abs=0.02)
