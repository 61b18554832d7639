import gzip
import subprocess
import sys
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocae.imaging.reading import read_scan, scan_files
from neurocae.support.errors import ScanRejectedError
from tests.imaging.helpers import motion

VOXELS = np.arange(4 * 5 * 6, dtype=np.float32).reshape(4, 5, 6)
AFFINE = nib.affines.from_matvec(np.diag([1.0, 2.0, 3.0]), [-10, -20, -30])


def saved(path, voxels=VOXELS, affine=AFFINE, kind=nib.Nifti1Image):
    kind(voxels, affine).to_filename(path)
    return path


def assert_is_the_plain_image(scan):
    np.testing.assert_array_equal(scan.voxels, VOXELS)
    np.testing.assert_allclose(scan.affine, AFFINE, atol=1e-4)


def reason(path, **options):
    with pytest.raises(ScanRejectedError) as caught:
        read_scan(path, **options)
    assert str(path.parent) not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.nii", nib.Nifti1Image),
        ("a.nii.gz", nib.Nifti2Image),
        ("a.hdr", nib.Nifti1Pair),
        ("a.img", nib.Nifti2Pair),
        ("a.img.gz", nib.Nifti1Pair),
        ("a.mgz", nib.MGHImage),
        ("a.mgh", nib.MGHImage),
    ],
)
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_every_format_reads_alike(tmp_path, name, kind, case):
    saved(tmp_path / name, kind=kind)
    for file in list(tmp_path.iterdir()):
        file.rename(file.with_name(case(file.name)))
    assert_is_the_plain_image(read_scan(tmp_path / case(name)))


@given(
    order=st.permutations([0, 1, 2]),
    signs=st.tuples(*[st.sampled_from([1, -1])] * 3),
    dtype=st.sampled_from(["u1", "i1", "<i2", ">i2", ">u2", "<i4", ">f4", "<f8"]),
    frame=st.booleans(),
)
def test_storage_changes_neither_voxels_nor_hash(tmp_path_factory, order, signs, dtype, frame):
    folder = tmp_path_factory.mktemp("stored")
    reoriented = nib.Nifti1Image(VOXELS, AFFINE).as_reoriented(np.column_stack([order, signs]))
    voxels = np.asarray(reoriented.dataobj).astype(dtype)
    header = nib.Nifti1Header(endianness=">" if ">" in dtype else "<")
    header.set_data_dtype(dtype)
    image = nib.Nifti1Image(voxels[..., None] if frame else voxels, reoriented.affine, header)
    image.to_filename(folder / "b.nii")
    scan = read_scan(folder / "b.nii")
    assert_is_the_plain_image(scan)
    assert scan.content_hash() == read_scan(saved(folder / "a.nii")).content_hash()


@given(
    degrees=st.tuples(*[st.integers(-180, 180)] * 3),
    flip=st.sampled_from([1, -1]),
    form=st.sampled_from(["set_sform", "set_qform"]),
)
def test_every_voxel_of_an_oblique_scan_keeps_its_place(tmp_path_factory, degrees, flip, form):
    affine = motion(degrees) @ AFFINE @ np.diag([flip, 1, 1, 1])
    image, path = nib.Nifti1Image(VOXELS, None), tmp_path_factory.getbasetemp() / "oblique.nii"
    getattr(image, form)(affine, code=1)
    image.to_filename(path)
    scan = read_scan(path)
    assert nib.aff2axcodes(scan.affine) == ("R", "A", "S")
    for value in (0, 1, 6, 30, 119):
        found = nib.affines.apply_affine(scan.affine, np.argwhere(scan.voxels == value))
        true = nib.affines.apply_affine(affine, np.argwhere(value == VOXELS))
        np.testing.assert_allclose(found, true, atol=0.05)


def test_another_image_has_another_hash(tmp_path):
    changed = VOXELS.copy()
    changed[1, 1, 1] += 1
    images = [VOXELS, changed, VOXELS.reshape(5, 4, 6)]
    assert len({read_scan(saved(tmp_path / "a.nii", v)).content_hash() for v in images}) == 3


def test_slope_and_intercept_apply(tmp_path):
    image = nib.Nifti1Image((VOXELS * 4 + 8).astype(np.int16), AFFINE)
    image.header.set_slope_inter(0.25, -2)
    image.to_filename(tmp_path / "a.nii")
    assert_is_the_plain_image(read_scan(tmp_path / "a.nii"))


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize(
    "fields",
    [
        {"vox_offset": 0},
        {"scl_slope": 0, "scl_inter": 9},
        {"scl_slope": np.nan, "scl_inter": np.nan},
        {"pixdim": [0, -1, 2, 3, 0, 0, 0, 0], "sform_code": 0},
    ],
)
def test_fields_that_writers_leave_unset(tmp_path, kind, fields):
    image = kind(VOXELS, AFFINE)
    image.set_qform(AFFINE, code=1)
    content, size = image.to_bytes(), kind.header_class.sizeof_hdr
    header = kind.header_class(content[:size])
    for name, value in fields.items():
        header[name] = value
    (tmp_path / "a.nii").write_bytes(header.binaryblock + content[size:])
    assert_is_the_plain_image(read_scan(tmp_path / "a.nii"))


def test_the_sform_wins_over_the_qform(tmp_path):
    image = nib.Nifti1Image(VOXELS, AFFINE)
    image.set_qform(np.diag([-1, 2, 3, 1]), code=1)
    image.to_filename(tmp_path / "a.nii")
    assert_is_the_plain_image(read_scan(tmp_path / "a.nii"))


@pytest.mark.parametrize("sform_code", [0, 1])
def test_the_qform_serves_where_the_sform_is_empty(tmp_path, sform_code):
    image = nib.Nifti1Image(VOXELS, None)
    image.header.set_qform(AFFINE, code=1)
    image.header["sform_code"] = sform_code
    image.to_filename(tmp_path / "a.nii")
    assert_is_the_plain_image(read_scan(tmp_path / "a.nii"))


@pytest.mark.parametrize(("unit", "factor"), [("meter", 1e-3), ("micron", 1e3), ("meter", 1)])
def test_units_become_millimetres_unless_they_are_absurd(tmp_path, unit, factor):
    image = nib.Nifti1Image(VOXELS, np.diag([factor] * 3 + [1]) @ AFFINE)
    image.header.set_xyzt_units(unit)
    image.to_filename(tmp_path / "a.nii")
    assert_is_the_plain_image(read_scan(tmp_path / "a.nii"))


@pytest.mark.parametrize("kind", [nib.AnalyzeImage, nib.Nifti1Pair])
def test_no_orientation_is_rejected_until_one_is_given(tmp_path, kind):
    path = saved(tmp_path / "a.img", affine=None, kind=kind)
    assert "left and right are unknown" in reason(path)
    np.testing.assert_array_equal(read_scan(path, fallback="LAS").voxels, VOXELS[::-1])


@pytest.mark.parametrize("flag", [b"\0\0", b"\xff\xff"])
def test_an_mgh_file_can_lack_an_orientation_too(tmp_path, flag):
    content = bytearray(saved(tmp_path / "a.mgh", kind=nib.MGHImage).read_bytes())
    content[28:30] = flag
    (tmp_path / "a.mgh").write_bytes(content)
    assert "left and right are unknown" in reason(tmp_path / "a.mgh")


def test_the_table_overrides_the_header_but_the_setting_does_not(tmp_path):
    path = saved(tmp_path / "a.nii")
    assert_is_the_plain_image(read_scan(path, fallback="ASL"))
    scan = read_scan(path, orientation="asl", fallback="RAS")
    np.testing.assert_array_equal(scan.voxels, VOXELS.transpose(2, 0, 1)[::-1])
    np.testing.assert_array_equal(scan.stored_affine[:3, :3], [[0, 0, -3], [1, 0, 0], [0, 2, 0]])
    assert "three letters" in reason(path, orientation="RRS")


def test_voxels_that_are_not_finite_become_background(tmp_path):
    voxels = VOXELS.copy()
    voxels[1, 1, :3] = np.nan, np.inf, -np.inf
    assert read_scan(saved(tmp_path / "a.nii", voxels)).voxels[1, 1, :4].tolist() == [0, 0, 0, 39]


@pytest.mark.parametrize(
    ("voxels", "expected"),
    [
        (VOXELS[0], "2D"),
        (VOXELS[:, :1], "2D"),
        (np.stack([VOXELS] * 3, axis=-1), "3 frames"),
        (VOXELS.astype(np.complex64), "complex"),
        (np.ones((4, 5, 6), dtype=[("R", "u1"), ("G", "u1"), ("B", "u1")]), "RGB"),
        (VOXELS * 0, "every voxel is zero"),
        (VOXELS * np.nan, "every voxel is zero"),
        (VOXELS * 0 + 7, "the same value"),
    ],
)
def test_an_image_that_is_not_a_3d_volume_is_rejected(tmp_path, voxels, expected):
    assert expected in reason(saved(tmp_path / "a.nii", voxels))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:12\nsize 9\n", "git lfs pull"),
        (b"outs:\n- md5: 12\n  path: a.nii.gz\n", "dvc pull"),
        (b"<html>Please log in</html>", "not a NIfTI"),
    ],
)
def test_a_file_that_is_not_an_image_is_rejected(tmp_path, content, expected):
    (tmp_path / "a.nii.gz").write_bytes(content)
    assert expected in reason(tmp_path / "a.nii.gz")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_truncated_file_is_rejected(tmp_path, name):
    path = saved(tmp_path / name)
    path.write_bytes(path.read_bytes()[:-6])
    assert "truncated" in reason(path)


def test_missing_files_say_what_is_missing(tmp_path):
    assert "does not exist" in reason(tmp_path / "a.nii")
    assert "folder is empty" in reason(tmp_path)
    (tmp_path / "scans.dvc").write_text("outs:")
    assert "dvc pull" in reason(tmp_path / "scans" / "a.nii")
    saved(tmp_path / "b.hdr", kind=nib.Nifti1Pair).unlink()
    assert ".hdr half" in reason(tmp_path / "b.img")


@pytest.mark.parametrize(("side", "expected"), [(1025, "1024³"), (1000, "truncated")])
def test_a_huge_claim_is_rejected_before_anything_is_allocated(tmp_path, side, expected):
    header = nib.Nifti1Header()
    header.set_data_shape((side,) * 3)
    header["vox_offset"] = 352
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    tracemalloc.start()
    try:
        assert expected in reason(tmp_path / "a.nii.gz")
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_a_pair_is_both_its_files(tmp_path):
    saved(tmp_path / "a.hdr", kind=nib.Nifti1Pair)
    (tmp_path / "a.IMG.gz").write_bytes(gzip.compress((tmp_path / "a.img").read_bytes()))
    (tmp_path / "a.img").unlink()
    pair = [tmp_path / "a.hdr", tmp_path / "a.IMG.gz"]
    assert scan_files(pair[0]) == scan_files(pair[1]) == pair
    assert_is_the_plain_image(read_scan(pair[0]))


def test_listing_files_and_tissue_need_no_heavy_library():
    code = (
        "import sys, neurocae.imaging.reading, neurocae.imaging.tissue;"
        "print({'torch', 'SimpleITK'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("names", [("mniLR", "mniRL"), ("big", "little")])
def test_real_files_stored_differently_read_alike(real_data, names):
    first, second = (read_scan(real_data / "formats" / f"{name}.nii.gz") for name in names)
    assert first.content_hash() == second.content_hash()
    np.testing.assert_allclose(first.affine, second.affine, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("avg152T1.hdr.gz", "no orientation"),
        ("minimal.img", "no orientation"),
        ("5D_small.nii", "3 frames"),
        ("rgb_3D.nii", "RGB"),
        ("complex_complex32.nii", "complex"),
    ],
)
def test_real_files_that_are_not_scans_are_rejected(real_data, name, expected):
    assert expected in reason(real_data / "formats" / name)
