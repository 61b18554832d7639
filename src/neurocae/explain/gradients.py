"""The gradient at the scan (Oh et al. 2019), and along the way to it (Sundararajan et al. 2017)."""

from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.explain.scores import Score, batch_size


def gradient(score: Score, scans: Tensor) -> Tensor:
    scans = scans.detach().requires_grad_()
    return torch.autograd.grad(score(scans).sum(), scans)[0]


def output_and_gradient(layer: nn.Module, score: Score, scans: Tensor) -> tuple[Tensor, Tensor]:
    """What a layer of the network gives, and the score's gradient there."""
    outputs: list[Tensor] = []

    def keep(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
        outputs.append(output.detach().requires_grad_())
        return outputs[-1]

    with layer.register_forward_hook(keep):
        total = score(scans).sum()
    return outputs[0].detach(), torch.autograd.grad(total, outputs[0])[0]


def gradient_at_tissues(network: nn.Module, score: Score, scans: Tensor) -> Tensor:
    """The gradient's size at the encoder's tissue maps, per typical difference between scans.

    Per unit of tissue, it would peak where scans hardly differ, as standardising magnifies those.
    """

    def pass_gradient_unscaled(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return inputs[0] + (output - inputs[0]).detach()

    with ExitStack() as hooks:
        if isinstance(network.scaler, nn.Module):
            hooks.enter_context(network.scaler.register_forward_hook(pass_gradient_unscaled))
        _, values = output_and_gradient(network.get_submodule("encoder.tissues"), score, scans)
    return functional.interpolate(values.abs().sum(dim=1, keepdim=True), scans.shape[2:])


def integrated_gradients(score: Score, scan: Tensor, baseline: Tensor, *, steps: int) -> Tensor:
    """Each voxel's part of the score's rise from the baseline to the scan (1 × grid)."""
    difference, total = scan - baseline, torch.zeros_like(scan)
    midpoints = (torch.arange(steps, device=scan.device) + 0.5) / steps
    for shares in midpoints.view(-1, 1, 1, 1, 1).split(batch_size(scan)):
        total += gradient(score, baseline + shares * difference).sum(dim=0)
    return total * difference / steps
