from functools import partial

import numpy as np
import pytest
import torch

from neurocae.networks.assembly import NetworkSpec, reconstruction_loss
from neurocae.networks.smoothing import Smoothing
from neurocae.networks.tcae import block_loss
from neurocae.networks.tissue_maps import TissueMaps
from neurocae.support.errors import UserError

both_sides = partial(Smoothing, fwhm=6, bilateral=True, subsampled=False)


def layered(csf, grey, white):
    """Four planes of each tissue."""
    planes = torch.tensor([csf, grey, white]).repeat_interleave(4)
    return planes[:, None, None].expand(1, 1, 12, 4, 4).contiguous()


@pytest.mark.parametrize("levels", [(0.2, 0.5, 0.8), (0.1, 0.45, 0.75), (0.3, 0.66, 0.95)])
def test_tissues_are_found_whatever_the_scanners_contrast(levels):
    layer, scan = TissueMaps((12, 4, 4), (1, 1, 1)), layered(*levels)
    torch.testing.assert_close(layer.levels(scan), torch.tensor([levels]))
    expected = torch.tensor([[1.0, 1, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0]])
    torch.testing.assert_close(layer(scan)[0, :, :, 0, 0], expected, atol=0.03, rtol=0)


def test_the_scalp_does_not_move_the_levels():
    scan = torch.full((1, 1, 60, 4, 4), 1.0)
    scan[:, :, 6:54] = layered(0.2, 0.5, 0.8).repeat(1, 1, 4, 1, 1)
    levels = TissueMaps((60, 4, 4), (3, 3, 3)).levels(scan)
    torch.testing.assert_close(levels, torch.tensor([[0.2, 0.5, 0.8]]))


def test_a_blank_scan_gives_finite_maps():
    assert TissueMaps((4, 4, 4), (1, 1, 1))(torch.zeros(1, 1, 4, 4, 4)).isfinite().all()


@pytest.mark.parametrize("side", [16, 20])
def test_a_map_and_its_mirror_image_give_the_same_features(side):
    summary = both_sides((side, 8, 8), (1.5, 1.5, 1.5), stride=(4, 4, 4))
    maps = torch.rand(2, 2, side // 4, 2, 2)
    torch.testing.assert_close(summary(maps), summary(maps.flip(2)))
    assert not torch.allclose(summary(maps), summary(maps.flip(3)))
    assert summary(maps).shape == (2, 2 * summary.positions)


def test_smoothing_has_its_width_in_millimetres():
    summary, spike = both_sides((1, 41, 1), (1, 0.5, 1), stride=(1, 1, 1)), torch.zeros(41)
    spike[20] = 1
    profile = summary(spike.view(1, 1, 1, 41, 1))[0].numpy()
    np.testing.assert_allclose(profile[[14, 26]] / profile[20], 0.5, atol=0.01)


def test_a_given_grey_matter_map_is_not_classified_again():
    spec = NetworkSpec("tcae", (4, 4, 4), 0, True, ("AD", "NC"), grey_matter=True)
    maps = spec.build().encoder.tissues(torch.full((1, 1, 4, 4, 4), 0.9))
    torch.testing.assert_close(maps[0, 1], torch.full((2, 2, 2), 0.9))


@pytest.mark.parametrize(
    ("grid", "spacing"), [((9, 5, 37), (1, 1, 1)), ((7, 1, 8), (0.7, 1, 3)), ((4, 5, 6), (4, 4, 4))]
)
def test_the_kernel_gives_the_maps_of_torchs_operators(grid, spacing):
    torch.manual_seed(0)
    layer, scans = TissueMaps(grid, spacing), torch.rand(3, 1, *grid)
    with_gradient = layer(scans.clone().requires_grad_())
    assert with_gradient.requires_grad
    torch.testing.assert_close(layer(scans), with_gradient, atol=5e-6, rtol=0)


@pytest.mark.parametrize("name", ["tcae", "icae"])
def test_an_untrained_head_favours_no_class(name):
    network = NetworkSpec(name, (8, 8, 8), 0, True, ("AD", "NC")).build()
    assert not network(torch.rand(2, 1, 8, 8, 8)).any()


def test_voxel_sizes_that_cannot_be_millimetres_are_refused():
    with pytest.raises(UserError, match=r"voxels of 0\.001 mm"):
        NetworkSpec("tcae", (8, 8, 8), 0, True, spacing=(0.001,) * 3).build()


@pytest.mark.parametrize(
    ("grid", "spacing"),
    [((12, 10, 8), (1.2, 1.2, 1.2)), ((13, 1, 11), (0.8, 1, 3)), ((7, 9, 5), (3, 3, 3))],
)
def test_the_loss_by_blocks_is_the_loss_by_voxels(grid, spacing):
    torch.manual_seed(0)
    network = NetworkSpec("tcae", grid, 0, True, spacing=spacing).build()
    torch.nn.init.normal_(network.decoder.to_blocks.weight, 0, 0.1)
    scans, found = torch.rand(3, 1, *grid), []
    for compute in (block_loss, reconstruction_loss):
        loss = compute(network, scans)
        found.append((loss, *torch.autograd.grad(loss, list(network.parameters()))))
    torch.testing.assert_close(*found)
