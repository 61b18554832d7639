import numpy as np
import pytest
from scipy import ndimage

from neurocae.cohort.phantom import planted_region
from neurocae.explain.methods import as_map, smoothed
from neurocae.explain.regions import rank_regions
from neurocae.imaging.template import grid_affine, load_atlas


def test_the_filter_is_9_voxels_on_the_papers_grid_and_3_on_the_demos():
    point = np.zeros((21, 21, 21))
    point[10, 10, 10] = 5
    for spacing, width in [((1.5, 1.35, 1.5), 9), ((3.75, 3.375, 3.75), 3)]:
        smooth = as_map(smoothed(point, spacing))
        assert (smooth.max(), (smooth > 0.5).sum()) == (1, width**3)
        np.testing.assert_allclose(ndimage.center_of_mass(smooth), 10)


def test_a_spot_in_the_left_hippocampus_ranks_it_first():
    shape = (48, 64, 48)
    affine = grid_affine(shape)
    mm = np.moveaxis(np.indices(shape), 0, -1) @ affine[:3, :3] + affine[:3, 3]
    spot = np.exp(-((mm - (-28, -22, -13)) ** 2).sum(-1) / 100)
    regions = rank_regions(spot, affine)
    assert regions["region"][0] == "Hippocampus_L"
    assert regions["score"].is_monotonic_decreasing
    assert {"Thalamus_L", "Amygdala_R"} <= set(regions["region"])

    together = rank_regions(spot, affine, sides=False)
    assert together["region"][0] == "Hippocampus"
    assert together["score"][0] == pytest.approx(regions["score"][0] / 2, rel=0.15)
    assert not together["region"].str.contains("_[LR]$").any()


@pytest.mark.parametrize("shape", [(24, 32, 24), (120, 160, 120)])
def test_the_planted_region_keeps_its_volume_and_its_place_on_any_grid(shape):
    affine = grid_affine(shape)
    region = planted_region(shape, affine)
    cubic_mm = load_atlas().mask("Hippocampus", "Amygdala").sum()
    assert region.sum() * np.linalg.det(affine) == pytest.approx(cubic_mm)
    top = rank_regions(region, affine, sides=False)["region"][:2]
    assert set(top) == {"Hippocampus", "Amygdala"}
