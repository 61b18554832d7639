"""How far the product's outputs and gradients lie from the plain network's."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from benchmarks.plain_network import PlainAutoencoder, PlainClassifier
from neurocae.networks.assembly import NetworkSpec


def differences(grid: Sequence[int], *, autoencoder: bool, device: str = "cpu") -> dict[str, float]:
    """Compute the relative error, by norm, of the output and of each gradient."""
    torch.manual_seed(0)
    classes = () if autoencoder else ("AD", "NC")
    ours = NetworkSpec("icae", tuple(grid), 0, False, classes).build()
    plain = PlainAutoencoder(0) if autoencoder else PlainClassifier(grid, 0)
    with torch.no_grad():
        for weights, twin in zip(ours.parameters(), plain.parameters(), strict=True):
            # Some weights start at zero, which would hide the gradients below them.
            twin.copy_(weights.add_(0.02 * torch.randn(weights.shape)))
    scans = torch.rand(2, 1, *grid)
    direction = torch.randn(scans.shape if autoencoder else (2, 2))

    def results(network: nn.Module, device: str) -> list[Tensor]:
        inputs = scans.to(device, copy=True).requires_grad_()
        output = network.to(device)(inputs)
        wanted = [inputs, *network.parameters()]
        return [output.detach(), *torch.autograd.grad(output, wanted, direction.to(device))]

    names = ["output", "scans", *(name for name, _ in ours.named_parameters())]
    pairs = zip(names, results(ours, device), results(plain, "cpu"), strict=True)
    return {
        name: float((got.cpu() - expected).norm() / expected.norm())
        for name, got, expected in pairs
    }
