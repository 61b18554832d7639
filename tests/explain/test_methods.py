from typing import get_args

import numpy as np
import pytest
import torch
from torch import nn

from neurocae.config.schema import SaliencyMethod
from neurocae.explain.attribution import (
    NoSpatialMapsError,
    first_blocks,
    grad_cam,
    margin,
    occlusion,
)
from neurocae.explain.checks import randomised
from neurocae.explain.methods import Explainer, summed
from neurocae.networks.assembly import NetworkSpec

MM = (1, 1, 1)
CLASSES = ("AD", "MCI", "NC")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def linear(weights):
    return lambda scans: (scans * weights).sum(dim=(2, 3, 4))


def random_network(name, grid):
    network = NetworkSpec(name, grid, 0.1, True, CLASSES, 0.0625).build().eval()
    return randomised(network, torch.rand(4, 1, *grid), seed=0)


def test_a_linear_models_gradient_map_is_the_size_of_the_target_classs_weights():
    weights = torch.randn(2, 4, 5, 6)
    explainer = Explainer(linear(weights), None, MM)
    values = explainer.attribute("gradient", torch.rand(3, 1, 4, 5, 6), 1, seed=0)
    np.testing.assert_allclose(summed("gradient", values), 3 * weights[1].abs(), rtol=1e-6)


def test_a_class_is_explained_against_the_mean_of_the_others():
    weights, means, scans = (
        torch.randn(3, 4, 5, 6),
        torch.rand(3, 4, 5, 6),
        torch.rand(2, 1, 4, 5, 6),
    )
    explainer = Explainer(linear(weights), means, MM)
    exact = (weights[1] - weights[::2].mean(0)) * (scans - means[::2].mean(0))
    torch.testing.assert_close(explainer.attribute("integrated_gradients", scans, 1, seed=0), exact)
    occluded = explainer.attribute("occlusion", scans, 1, seed=0)
    assert occluded.sum().item() == pytest.approx(exact.sum().item(), abs=1e-3)


def test_integrated_gradients_add_up_to_the_rise_of_a_real_networks_margin():
    grid = (12, 14, 10)
    network, scans = random_network("icae", grid), torch.rand(3, 1, *grid) * 3
    explainer = Explainer(network, torch.rand(3, *grid), MM, effort=8)
    rise = margin(network(scans), 0) - margin(network(explainer.baseline(0)[None, None]), 0)
    totals = explainer.attribute("integrated_gradients", scans, 0, seed=0).sum(dim=(1, 2, 3, 4))
    assert (totals - rise).abs().max() < 0.03 * rise.abs().max()


def test_occlusion_closes_in_on_the_voxel_that_decides_within_its_passes():
    passes = []

    def one_voxel(scans):
        passes.append(len(scans))
        return scans[:, 0, 5, 20, 11]

    scan, rng = torch.ones(1, 24, 32, 24), np.random.default_rng(0)
    values = occlusion(one_voxel, scan, torch.zeros(24, 32, 24), MM, passes=32, rng=rng)
    assert values[0, 5, 20, 11] > 0 and values.sum().item() == pytest.approx(1)
    assert (values != 0).float().mean() < 1 / 200
    assert sum(passes) == 33


@pytest.mark.parametrize("grid", [(48, 64, 48), (176, 10, 176), (9, 1, 11), (2, 1, 2)])
def test_the_first_blocks_cover_each_voxel_once(grid):
    covered = np.zeros(grid)
    for block in first_blocks(grid, MM, 12, np.random.default_rng(0)):
        assert covered[block].size
        covered[block] += 1
    assert (covered == 1).all()


def test_under_an_averaging_head_grad_cam_is_the_class_activation_map_less_the_baselines():
    encoder, weights, scans = nn.Conv3d(1, 4, 1), torch.randn(4), torch.rand(2, 1, 3, 4, 5)
    baseline = torch.rand(3, 4, 5)
    values = grad_cam(lambda x: encoder(x).mean(dim=(2, 3, 4)) @ weights, scans, baseline, encoder)
    rise = encoder(scans) - encoder(baseline[None])
    torch.testing.assert_close(values[:, 0], rise.movedim(1, -1) @ weights / 60)


def test_grad_cam_puts_a_cell_that_overhangs_a_slab_in_its_place():
    encoder, black = nn.AvgPool3d(8, ceil_mode=True), torch.zeros(8, 10, 8)
    values = grad_cam(
        lambda x: encoder(x)[:, 0, 0, 0, 0], torch.ones(1, 1, 8, 10, 8), black, encoder
    )
    assert values[0, 0, 0, :, 0].tolist() == [1] * 4 + [(15 - 2 * n) / 16 for n in range(6)]


def test_grad_cam_says_why_a_flat_encoding_has_no_map():
    encoder = nn.Flatten()
    with pytest.raises(NoSpatialMapsError, match="gives 24 values a scan"):
        grad_cam(
            lambda x: encoder(x).sum(1), torch.rand(1, 1, 2, 3, 4), torch.zeros(2, 3, 4), encoder
        )


@pytest.mark.parametrize(
    "name",
    [
        "cae",
        "icae",
        "hosseini",
        "rieke",
        "korolev",
        "dense_attention",
        "resnet50v2",
        "inception_resnet_v2",
    ],
)
def test_every_method_explains_every_architecture_on_a_slab(name):
    grid = (66, 3, 20)
    explainer = Explainer(random_network(name, grid), torch.rand(3, *grid), MM)
    scans = torch.rand(1, 1, *grid)
    for method in get_args(SaliencyMethod):
        values = explainer.attribute(method, scans, 2, seed=0)
        assert values.shape == scans.shape and values.isfinite().all() and values.any(), method


def test_a_sharpened_baseline_is_not_taken_for_all_grey_matter():
    grid = (12, 12, 12)
    network = NetworkSpec("tcae", grid, 0, False, ("AD", "NC"), spacing=(3, 3, 3)).build().eval()
    torch.nn.init.normal_(network.readout, 1, 0.1)
    network.readout.data[1] = 0
    tissues = torch.tensor([0.2, 0.5, 0.8])[torch.randint(3, (5, 1, *grid))]
    scan = (tissues[:1] + 0.03 * torch.randn(grid)).clamp(0, 1)
    means = tissues[1:].mean(0).add(0.01 * torch.randn(grid)).expand(2, *grid)
    blurred, sharp = (
        Explainer(network, means, (3, 3, 3), 8, sharpen)
        .attribute("integrated_gradients", scan, 0, seed=0)
        .sum()
        for sharpen in (False, True)
    )
    # This head counts what is not white matter, and an image of the same histogram has as much.
    assert sharp.abs() < 0.1 * blurred.abs()


def test_the_tissue_gradient_does_not_peak_where_the_training_scans_hardly_differ():
    grid = (12, 12, 12)
    network = NetworkSpec("tcae", grid, 0, True, ("AD", "NC"), spacing=(3, 3, 3)).build().eval()
    torch.nn.init.normal_(network.readout)
    explainer = Explainer(network, None, (3, 3, 3), reads_tissues=True)
    scan = torch.rand(1, 1, *grid)
    even = explainer.attribute("gradient", scan, 0, seed=0)
    network.scaler.variance[:5] = 1e-6
    assert even.any()
    torch.testing.assert_close(explainer.attribute("gradient", scan, 0, seed=0), even)
