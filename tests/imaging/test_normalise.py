"""The affine path and `registration: none`, on simulated heads."""

import warnings

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from neurocae.imaging.normalise import use_threads
from neurocae.imaging.template import grid_affine, load_template, template_on_grid
from neurocae.imaging.tissue import WHITE_LEVEL, grey_matter
from neurocae.imaging.volume import Volume
from neurocae.support.errors import ScanRejectedError
from tests.imaging.helpers import correlation, in_template, motion, pose_error

SHEAR = nib.affines.from_matvec(np.array([[1, 0.1, 0], [0, 1, 0.1], [0, 0, 1.0]]))


def white_matter(volume):
    return volume[template_on_grid(volume.shape, "wm") > 0.95]


def test_a_head_lands_on_the_template_with_its_scalp(plain):
    assert (plain.reason, plain.skull_stripped) == ("", False)
    assert (plain.volume.shape, plain.volume.dtype) == ((48, 64, 48), np.float32)
    assert plain.volume.min() == 0 and plain.volume.max() <= 1
    np.testing.assert_array_equal(plain.affine, grid_affine((48, 64, 48)))
    assert correlation(plain.volume) > 0.8
    assert np.median(white_matter(plain.volume)) == pytest.approx(WHITE_LEVEL, abs=0.02)
    assert plain.volume[template_on_grid((48, 64, 48)) == 0].max() > 0.6
    assert plain.preview is plain.volume


@pytest.mark.parametrize("degrees", [(30, 0, 0), (0, -30, 0), (0, 0, 30), (-20, 15, 15)])
def test_a_known_pose_of_a_stripped_brain_is_recovered(run, degrees):
    true = motion(degrees, (6, -9, 4)) @ np.diag([0.88, 0.95, 0.9, 1])
    grid = nib.affines.from_matvec(np.eye(3) * 2.5, [-100, -130, -100])
    voxels = Volume(*load_template()).binned(2).moved(true).on_grid((80, 96, 84), grid)
    result = run(voxels, grid)
    assert (result.reason, result.skull_stripped) == ("", True)
    assert pose_error(result.transform.to_scanner, true) < 0.3


@pytest.mark.parametrize("change", [motion((-28, 5, 8), (900, -2000, 400)), SHEAR])
def test_oblique_far_off_and_sheared_headers_register_like_any_other(run, head, plain, change):
    result = run(head.image.dataobj, change @ head.image.affine)
    assert result.reason == ""
    assert pose_error(result.transform.to_scanner, change @ plain.transform.to_scanner) < 0.3
    assert correlation(result.volume, plain.volume) > 0.99


def test_left_stays_left_in_any_axis_order(run, head):
    x, y, z, _ = in_template(head.image, head.to_scanner)
    marked = head.image.get_fdata() * ((x + 28) ** 2 + (y + 10) ** 2 + (z - 32) ** 2 > 9**2)
    image = nib.Nifti1Image(marked, head.image.affine)
    first, second = run(image), run(image.as_reoriented([[2, -1], [0, 1], [1, -1]]))
    np.testing.assert_array_equal(first.volume, second.volume)
    left, right = Volume(first.volume, first.affine).at(
        np.array([[-28.0, 28], [-10] * 2, [32] * 2])
    )
    assert left < 0.1 and right > 0.6


def test_gain_bias_and_stray_voxels_leave_the_intensities(run, head, plain):
    x, y, *_ = in_template(head.image, head.to_scanner)
    voxels = head.image.get_fdata() * 1e-4 * np.exp(x / 200 + y / 300)
    voxels.flat[np.random.default_rng(0).choice(voxels.size, 40)] = [1e9, np.nan, np.inf, -1e9] * 10
    result = run(voxels, head.image.affine)
    assert result.reason == ""
    assert np.abs(white_matter(result.volume) - white_matter(plain.volume)).mean() < 0.015


def test_huge_ventricles_move_neither_pose_nor_scale_nor_verdict(run, head, plain):
    x, y, z, _ = in_template(head.image, head.to_scanner)
    ventricles = ((abs(x) - 15) / 19) ** 2 + ((y + 15) / 52) ** 2 + ((z - 18) / 20) ** 2 < 1
    voxels = head.image.get_fdata()
    result = run(np.where(ventricles, 0.1 * voxels.max(), voxels), head.image.affine)
    assert result.reason == ""
    assert pose_error(result.transform.to_scanner, plain.transform.to_scanner) < 0.5
    bright = [np.percentile(white_matter(each.volume), 80) for each in (result, plain)]
    assert bright[0] == pytest.approx(bright[1], abs=0.01)


def test_the_verdict_does_not_depend_on_the_output_shape(run, head, plain):
    assert run(head.image, shape=(24, 32, 24)).measures == plain.measures


def test_results_repeat_on_any_thread_count_and_leave_random_state_alone(run, head):
    state = np.random.get_state()[1].copy()
    volumes = []
    for threads in (3, 1):
        use_threads(threads)
        volumes.append(run(head.image).volume)
    np.testing.assert_array_equal(*volumes)
    np.testing.assert_array_equal(np.random.get_state()[1], state)


def test_resampling_does_not_alias():
    stripes = np.zeros((60, 8, 8), dtype=np.float32)
    stripes[::3] = 1
    smooth = Volume(stripes, np.eye(4)).for_voxels_of(6)
    coarse = smooth.on_grid((10, 1, 1), np.diag([6.0, 6, 6, 1]))
    np.testing.assert_allclose(coarse[1:], 1 / 3, atol=0.01)


def test_unregistered_scans_keep_their_grid_in_ras_order(run):
    blob = ndimage.gaussian_filter(np.random.default_rng(0).random((12, 3, 9)), 1.5)
    result = run(blob, np.diag([-1.0, 1, 1, 1]), registration="none")
    assert (result.reason, result.transform) == ("", None)
    assert nib.aff2axcodes(result.affine) == ("R", "A", "S")
    assert np.corrcoef(result.volume.ravel(), blob[::-1].ravel())[0, 1] > 0.98
    assert result.volume.min() == 0 and 0.9 <= result.volume.max() <= 1


def test_grey_matter_peaks_between_csf_and_white_matter():
    levels = np.repeat([0, 0.2, 0.55, 0.8], 16).reshape(4, 4, 4)
    for gain in (1, 300):
        np.testing.assert_allclose(grey_matter(levels * gain)[:, 0, 0], [0, 0, 1, 0], atol=0.02)
    assert not grey_matter(levels * 0).any()


def test_grey_matter_on_the_template_leaves_out_the_scalp(plain):
    grey = grey_matter(plain.volume, on_template=True)
    assert not grey[template_on_grid(grey.shape) == 0].any()
    assert correlation(grey, template_on_grid(grey.shape, "gm")) > 0.65


@given(damage=st.dictionaries(st.integers(0, 351), st.integers(0, 255), min_size=1, max_size=12))
def test_a_damaged_header_gives_a_volume_or_a_reason(run, tmp_path_factory, damage):
    voxels = np.arange(512, dtype=np.float32).reshape(8, 8, 8)
    content = bytearray(nib.Nifti1Image(voxels, np.eye(4)).to_bytes())
    for place, byte in damage.items():
        content[place] = byte
    path = tmp_path_factory.mktemp("damaged") / "a.nii"
    path.write_bytes(content)
    try:
        volume = run(path, registration="none").volume
    except ScanRejectedError as error:
        assert str(error).endswith(".")
    else:
        assert volume.min() >= 0 and volume.max() <= 1


@pytest.mark.parametrize("side", [2, 40])
def test_a_single_bright_voxel_goes_through_every_stage_to_a_reason(run, side):
    voxels = np.zeros((side,) * 3)
    voxels[1, 1, 1] = 1
    affine = np.diag([160 / side] * 3 + [1])
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        result = run(voxels, affine, registration="diffeomorphic", input="grey_matter")
    assert result.reason
    assert np.isfinite(result.volume).all() and np.isfinite(list(result.measures.values())).all()
