"""The warp, the grey-matter input, and the way back to the raw scan."""

import nibabel as nib
import numpy as np
import pytest
import safetensors.numpy
from scipy import ndimage

from neurocae.imaging import diffeomorphic, warp
from neurocae.imaging.template import grid_affine
from neurocae.imaging.tissue import GREY_MATTER_LEVEL
from neurocae.imaging.transform import Transform
from neurocae.imaging.volume import grid_points
from tests.imaging.helpers import correlation, in_template

SHAPE = (90, 108, 90)
STORED_AXES = [[1, -1], [2, 1], [0, -1]]


@pytest.fixture(scope="module")
def stored(head):
    return head.image.as_reoriented(STORED_AXES)


@pytest.fixture(scope="module")
def results(run, stored):
    return {
        registration: run(stored, registration=registration, input="grey_matter", shape=SHAPE)
        for registration in ("affine", "diffeomorphic")
    }


def test_the_warp_improves_the_match_without_folding(results):
    warped = results["diffeomorphic"]
    assert correlation(warped.preview) > correlation(results["affine"].preview) + 0.05
    shifts = warp.displacement(warped.transform.velocity, (120, 160, 120))
    assert warp.jacobian(shifts).min() > 0.1


def test_the_jacobian_of_a_uniform_stretch():
    points = grid_points((8, 9, 10), grid_affine((8, 9, 10)))
    shifts = points * np.array([0.5, -0.2, 0], dtype=np.float32)[:, None, None, None]
    np.testing.assert_allclose(warp.jacobian(shifts), 1.5 * 0.8, rtol=1e-5)


def test_a_field_that_would_fold_is_smoothed_until_it_does_not():
    noise = np.random.default_rng(0).standard_normal((3, 30, 36, 30), dtype=np.float32)
    rough = 20 * ndimage.gaussian_filter(noise, 0.7, axes=(1, 2, 3))
    assert warp.jacobian(warp.displacement(rough, SHAPE)).min() < 0
    assert warp.jacobian(warp.displacement(diffeomorphic.unfolded(rough), SHAPE)).min() > 0


def test_modulation_keeps_the_amount_of_grey_matter(run, stored, results):
    def millilitres(result):
        return result.volume.sum() / GREY_MATTER_LEVEL * np.linalg.det(result.affine) / 1000

    amount = millilitres(results["affine"])
    assert 500 < amount < 1000
    assert millilitres(results["diffeomorphic"]) == pytest.approx(amount, rel=0.05)
    larger = run(stored.dataobj, np.diag([1.1, 1.1, 1.1, 1]) @ stored.affine, input="grey_matter")
    assert millilitres(larger) == pytest.approx(amount * 1.1**3, rel=0.03)


@pytest.mark.parametrize("registration", ["affine", "diffeomorphic"])
def test_a_saved_transform_puts_a_map_back_on_the_raw_scan(
    tmp_path, head, stored, results, registration
):
    result = results[registration]
    result.transform.save(tmp_path / "a.safetensors")
    assert (tmp_path / "a.safetensors").stat().st_size < 1e6
    saved = safetensors.numpy.load_file(tmp_path / "a.safetensors")
    saved["native_shape"] = tuple(saved["native_shape"].tolist())
    native = Transform(**saved).to_native(result.preview)

    assert nib.aff2axcodes(native.affine) == nib.aff2axcodes(stored.affine) != ("R", "A", "S")
    np.testing.assert_allclose(native.affine, stored.affine, atol=1e-4)
    brain = in_template(stored, head.to_scanner)[3] < 0
    assert np.corrcoef(native.get_fdata()[brain], stored.get_fdata()[brain])[0, 1] > 0.9
