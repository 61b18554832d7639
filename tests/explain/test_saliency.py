import numpy as np
import torch
from scipy import ndimage

from neurocae.explain.methods import Explainer, as_map, smoothed, summed
from neurocae.explain.regions import rank_regions
from neurocae.imaging.template import grid_affine


def test_a_linear_models_saliency_is_the_size_of_the_target_classs_weights():
    weights = torch.randn(2, 4, 5, 6)
    explainer = Explainer(lambda scans: (scans * weights).sum(dim=(2, 3, 4)), None, (1, 1, 1))
    total = summed(
        "gradient", explainer.attribute("gradient", torch.rand(3, 1, 4, 5, 6), 1, seed=0)
    )
    np.testing.assert_allclose(total, 3 * weights[1].abs(), rtol=1e-6)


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
    regions = rank_regions(np.exp(-((mm - (-28, -22, -13)) ** 2).sum(-1) / 100), affine)
    assert regions["region"][0] == "Hippocampus_L"
    assert regions["score"].is_monotonic_decreasing
    assert {"Thalamus_L", "Amygdala_R"} <= set(regions["region"])
