import numpy as np
import pytest

from neurocae.imaging.template import load_template
from neurocae.imaging.tissue import GREY_MATTER_LEVEL
from neurocae.imaging.volume import Volume
from neurocae.support.errors import ScanRejectedError
from tests.imaging.helpers import correlation, motion
from tests.imaging.mni_outputs import GRIDS, map_in_mni, t1_in_mni

MNI = {"registration": "mni", "brain_mask": True}


@pytest.fixture(scope="module")
def grey():
    shape, affine = GRIDS["CAT12"]
    return Volume(*load_template("gm")).on_grid(shape, affine), affine


def test_the_header_places_the_scan(run, head):
    placed = np.linalg.inv(head.to_scanner) @ head.image.affine
    voxels = head.image.get_fdata()
    result = run(voxels, placed, **MNI)
    assert (result.reason, result.volumes()) == ("", {})
    assert correlation(result.volume, run(head.image, brain_mask=True).volume) > 0.95
    assert not result.volume[:, :, -2:].any() and not result.volume[:3].any()
    # One voxel of the grid, which a registration would undo.
    moved = run(voxels, motion((0, 0, 0), (3.75, 0, 0)) @ placed, **MNI)
    assert moved.reason == "" and correlation(np.roll(moved.volume, -1, 0), result.volume) > 0.98
    back = result.to_native(result.volume)
    inside = back.get_fdata() > 0.3
    assert np.allclose(back.affine, placed, atol=1e-4)
    assert np.corrcoef(back.get_fdata()[inside], voxels[inside])[0, 1] > 0.7


@pytest.mark.parametrize("shift", [(0, 14, 0), (400, 0, 0)])
def test_a_scan_that_lies_elsewhere_is_rejected_with_the_fix(run, head, shift):
    affine = motion((0, 0, 0), shift) @ np.linalg.inv(head.to_scanner) @ head.image.affine
    result = run(head.image.get_fdata(), affine, **MNI)
    assert "not in MNI space" in result.reason and "registration=diffeomorphic" in result.reason


def test_a_map_keeps_its_amount_of_grey_matter(run, grey):
    result = run(0.8 * grey[0], grey[1], input="grey_matter", **MNI)
    assert (result.reason, result.ready_made) == ("", True)
    amount = result.volume.sum() * np.linalg.det(result.affine) / GREY_MATTER_LEVEL
    assert amount == pytest.approx(0.8 * grey[0].sum() * 1.5**3, rel=0.01)
    with pytest.raises(ScanRejectedError, match="input=grey_matter"):
        run(*grey, **MNI)


def test_a_misplaced_or_cut_map_is_rejected(run, grey):
    voxels, affine = grey
    for shift in ((0, 8, 0), (0, 400, 0)):
        moved = run(voxels, motion((0, 0, 0), shift) @ affine, input="grey_matter", **MNI)
        assert "not a grey-matter map in MNI space" in moved.reason
    assert "cut off" in run(voxels[:, :, :78], affine, input="grey_matter", **MNI).reason


def test_an_old_head_that_another_tool_registered_is_accepted(run, real_data):
    assert run(real_data / "t1/age-87.nii.gz", **MNI).reason == ""


@pytest.mark.slow
def test_a_real_head_on_each_tools_grid(run, real_data):
    raw = min((real_data / "ixi/t1").iterdir())
    assert "not in MNI space" in run(raw, **MNI).reason
    full = run(raw, registration="diffeomorphic", brain_mask=True, input="grey_matter")
    affine = full.head.stripped.resample(full.volume.shape)
    for image, expected in (
        (t1_in_mni(full, "t1-linear, cropped"), affine),
        (t1_in_mni(full, "fMRIPrep, 2 mm", warped=True), full.preview),
        (t1_in_mni(full, "CAT12", warped=True, stripped=True), full.preview),
    ):
        result = run(image, **MNI)
        assert result.reason == "" and correlation(result.volume, expected) > 0.95
    again = run(image, registration="diffeomorphic", brain_mask=True)
    assert again.reason == "" and correlation(again.volume, expected) > 0.9
    result = run(map_in_mni(full, "SPM"), input="grey_matter", **MNI)
    assert result.reason == "" and correlation(result.volume, full.volume) > 0.85
