"""Scans that must not be scored, and odd ones that must be read rightly."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.real_heads.ixi import DAMAGE
from neurocae.imaging.scan_comparison import MeanScan
from neurocae.imaging.template import grid_affine, template_on_grid
from neurocae.support.errors import ScanRejectedError
from tests.imaging.helpers import correlation

REASONS = ["Slices through", "ghosting", "too noisy", "motion", "A cut runs"]


@pytest.fixture(scope="module")
def clean(run, ixi):
    return run(ixi.voxels, ixi.affine)


@pytest.mark.parametrize(("damage", "reason"), list(zip(DAMAGE, REASONS, strict=True)))
def test_damage_is_rejected_with_its_cause(run, ixi, clean, damage, reason):
    assert clean.reason == ""
    assert reason in run(DAMAGE[damage](ixi), ixi.affine).reason


def test_blank_slices_are_found_without_registration_too(real_data, run):
    slab = run(min((real_data / "oasis1-slabs/scans").iterdir()), registration="none")
    voxels = slab.volume.copy()
    voxels[:, 4:6] = 0
    assert "Slices through" in run(voxels, slab.affine, registration="none").reason


def padded(head):
    x, y, _ = np.indices(head.voxels.shape) - np.reshape(head.voxels.shape, (3, 1, 1, 1)) / 2
    return np.where(np.hypot(x, y) > 62, -0.6 * head.white, head.voxels)


def z_scored(head):
    brain = head.voxels[head.brain]
    return np.where(head.brain, (head.voxels - brain.mean()) / brain.std(), 0)


def mp2rage(head):
    air = (head.voxels < 0.15 * head.white) & head.outside
    noise = np.random.default_rng(0).normal(2048, 450, air.shape)
    return np.where(air, noise, head.voxels / head.white * 3000).clip(0, 4095)


@pytest.mark.parametrize(("change", "error"), [(padded, 0.01), (z_scored, 0.05), (mp2rage, 0.03)])
def test_another_zero_level_or_background_gives_the_same_brain(run, ixi, clean, change, error):
    result, brain = run(change(ixi), ixi.affine), template_on_grid(clean.volume.shape) > 0.4
    assert result.reason == "" and correlation(result.volume, clean.volume) > 0.9
    assert np.median(np.abs(result.volume - clean.volume)[brain]) < error


@pytest.mark.parametrize("fwhm_mm", [0, 8])
def test_ready_made_grey_matter_maps_keep_their_amounts(run, fwhm_mm):
    shape = (90, 108, 90)
    grey = ndimage.gaussian_filter(template_on_grid(shape, "gm"), fwhm_mm / 2.355 / 2)
    full, less = (
        run(grey * factor, grid_affine(shape), registration="none", input="grey_matter")
        for factor in (1.2, 0.9)
    )
    assert less.volume.sum() / full.volume.sum() == pytest.approx(0.75, abs=0.005)
    assert full.volume.flat[grey.argmax()] == full.volume.max()
    with pytest.raises(ScanRejectedError, match=r"preprocess\.input=grey_matter"):
        run(grey, grid_affine(shape), registration="none")


def test_real_slabs_are_aligned_and_a_shift_of_4_mm_is_not(real_data, run):
    paths = sorted((real_data / "oasis1-slabs/scans").iterdir())[::5]
    slabs = [run(path, registration="none").volume for path in paths]
    mean = MeanScan(np.mean(slabs, axis=0), np.ones(3))
    assert {mean.rejection_reason(slab) for slab in slabs} == {""}
    for axis in (0, 2):
        assert all(
            "Align it" in mean.rejection_reason(np.roll(slab, 4, axis)) for slab in slabs[:8]
        )
