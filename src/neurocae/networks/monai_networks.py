"""MONAI's stock 3D networks, each without its last layer."""

from importlib import import_module
from typing import Any

from torch import Tensor, nn

from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.layers import ImageNetRange, global_average
from neurocae.networks.tissue_maps import block_means


def _densenet121() -> nn.Module:
    stock = _stock_networks().DenseNet121(spatial_dims=3, in_channels=1, out_channels=1)
    for name, transition in stock.features.named_children():
        if name.startswith("transition"):
            transition.pool = _Halving()
    return nn.Sequential(ImageNetRange(), stock.features, nn.ReLU())


def _resnet18() -> nn.Module:
    # MONAI's first layer keeps the full grid by default, which takes eight times the memory.
    stock = _stock_networks().resnet18(n_input_channels=1, conv1_t_stride=2, feed_forward=False)
    names = "conv1", "bn1", "act", "maxpool", "layer1", "layer2", "layer3", "layer4"
    encoder = nn.Sequential(ImageNetRange())
    for name in names:
        encoder.add_module(name, stock.get_submodule(name))
    return encoder


def _stock_networks() -> Any:
    """Import monai only now, as that takes seconds."""
    return import_module("monai.networks.nets")


class _Halving(nn.Module):
    """Replaces DenseNet's pooling, which fails on a side of one voxel, as a slab soon has."""

    def forward(self, maps: Tensor) -> Tensor:
        return block_means(maps, (2, 2, 2))


def densenet121(spec: NetworkSpec) -> Architecture:
    return Architecture(encoder=_densenet121, summarise=global_average, features=1024)


def resnet18(spec: NetworkSpec) -> Architecture:
    return Architecture(encoder=_resnet18, summarise=global_average, features=512)
