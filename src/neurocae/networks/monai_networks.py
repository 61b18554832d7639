"""MONAI's stock 3D networks, each less its last layer."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from torch import Tensor, nn

from neurocae.networks.architecture import Architecture
from neurocae.networks.layers import ImageNetRange, global_average
from neurocae.networks.tissue_maps import block_means


def _densenet121(dropout: float) -> nn.Module:
    stock = _stock("DenseNet121")(spatial_dims=3, in_channels=1, out_channels=1)
    for name, transition in stock.features.named_children():
        if name.startswith("transition"):
            transition.pool = _Halving()
    return nn.Sequential(ImageNetRange(), stock.features, nn.ReLU())


def _resnet18(dropout: float) -> nn.Module:
    # MONAI's first layer keeps the full grid by default, which takes eight times the memory.
    stock = _stock("resnet18")(n_input_channels=1, conv1_t_stride=2, feed_forward=False)
    names = "conv1", "bn1", "act", "maxpool", "layer1", "layer2", "layer3", "layer4"
    encoder = nn.Sequential(ImageNetRange())
    for name in names:
        encoder.add_module(name, stock.get_submodule(name))
    return encoder


def _stock(name: str) -> Callable[..., Any]:
    """monai takes seconds to import, which other networks need not wait for."""
    return getattr(import_module("monai.networks.nets"), name)


class _Halving(nn.Module):
    """In place of DenseNet's pooling, which fails on a side of one voxel, as a slab soon has."""

    def forward(self, maps: Tensor) -> Tensor:
        return block_means(maps, (2, 2, 2))


def _pooled(encoder: Callable[[float], nn.Module], channels: int) -> Architecture:
    return Architecture(
        encoder=encoder,
        summarise=global_average,
        features=lambda grid: channels,
        head=lambda features, classes: nn.Sequential(nn.Linear(features, classes)),
    )


DENSENET121 = _pooled(_densenet121, 1024)
RESNET18 = _pooled(_resnet18, 512)
