import pytest
import torch
from torch.nn import functional

from neurocae.networks.assembly import NetworkSpec
from neurocae.networks.decoder import UpConv
from neurocae.networks.layers import ConvPool, GaussianDropout
from neurocae.networks.standardisation import FeatureScaler, MeanImage


@pytest.mark.parametrize("standardise", [True, False])
@pytest.mark.parametrize(("name", "count"), [("cae", 1_446_294), ("icae", 371_562)])
def test_parameter_counts_at_the_papers_size(name, count, standardise):
    network = NetworkSpec(name, (120, 160, 120), 0.8, standardise, ("AD", "NC")).build()
    assert sum(weights.numel() for weights in network.parameters()) == count


@pytest.mark.parametrize("name", ["tcae", "cae", "icae"])
@pytest.mark.parametrize("grid", [(16, 16, 16), (21, 3, 18), (9, 1, 11)])
def test_any_grid_is_classified_and_reconstructed(name, grid):
    scans = torch.rand(2, 1, *grid)
    assert NetworkSpec(name, grid, 0.1, True, ("AD", "MCI", "NC")).build()(scans).shape == (2, 3)
    assert NetworkSpec(name, grid, 0.1, True).build()(scans).shape == scans.shape


def test_pooling_before_relu_equals_the_papers_order():
    layer, maps = ConvPool(2), torch.randn(2, 2, 7, 6, 5)
    plain = functional.conv3d(maps, layer.weight, layer.bias, padding=1).relu()
    torch.testing.assert_close(layer(maps), functional.max_pool3d(plain, 2, ceil_mode=True))


def test_folded_upsampling_equals_upsampling_then_convolving():
    layer, maps = UpConv(3, 2), torch.randn(2, 3, 4, 3, 5)
    large = functional.interpolate(maps, scale_factor=2)
    plain = functional.conv3d(large, layer.weight, layer.bias, padding=1)
    torch.testing.assert_close(layer(maps, (7, 6, 9)), plain[:, :, :7, :6, :9])


def test_gaussian_dropout_has_mean_one_and_the_stated_variance():
    torch.manual_seed(0)
    dropout, ones = GaussianDropout(0.8), torch.ones(4, 10, 20, 20, 20)
    assert dropout(ones).mean().item() == pytest.approx(1, abs=0.02)
    assert dropout(ones).var().item() == pytest.approx(0.8 / 0.2, rel=0.02)
    assert torch.equal(dropout.eval()(ones), ones)


def test_mean_image_is_measured_over_all_batches():
    scans, layer = torch.rand(7, 1, 3, 4, 5), MeanImage((3, 4, 5))
    layer.measure(scans.split(3))
    torch.testing.assert_close(layer(scans).mean(0), torch.zeros(1, 3, 4, 5), atol=1e-5, rtol=0)
    assert layer(scans).square().mean().item() == pytest.approx(1, rel=1e-4)


def test_outside_training_a_scans_features_do_not_depend_on_its_batch():
    features, scaler = torch.randn(6, 4), FeatureScaler(4).eval()
    scaler.measure([features])
    torch.testing.assert_close(scaler(features[:1]), scaler(features)[:1])
