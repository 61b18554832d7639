"""A user's own module as the encoder, under one dense layer."""

import pkgutil
from collections.abc import Sequence

import torch
from torch import nn

from neurocae.networks.architecture import Architecture
from neurocae.networks.own_source import source_digest
from neurocae.support.errors import UserError


def own_architecture(name: str, grid: Sequence[int]) -> Architecture:
    source_digest(name)  # Raises unless the module is allowed, and there.
    try:
        module = pkgutil.resolve_name(":".join(name.rsplit(".", 1)))(tuple(grid))
        with torch.no_grad():
            code = module.eval()(torch.zeros(2, 1, *grid))
        features = code.reshape(2, *code.shape[1:]).flatten(1).shape[1]
    except Exception as error:
        raise UserError(
            f"The network {name} failed with {error!r}. It has to be an nn.Module that is made "
            f"from the grid, here {tuple(grid)}, and turns scans × 1 × grid into scans × features."
        ) from error
    return Architecture(
        encoder=lambda dropout: module.train(),
        features=lambda grid: features,
        head=lambda features, classes: nn.Sequential(nn.Linear(features, classes)),
    )
