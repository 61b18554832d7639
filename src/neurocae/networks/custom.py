"""A custom network: a user's module as the encoder, under one dense layer."""

import pkgutil

import torch

from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.traits import source_digest
from neurocae.support.errors import UserError


def build(spec: NetworkSpec) -> Architecture:
    name, grid = spec.architecture, spec.grid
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
    return Architecture(encoder=module.train, features=features)
