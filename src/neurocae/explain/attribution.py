"""Attribution methods: gradients, integrated gradients, Grad-CAM and occlusion."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.support.errors import UserError

type Score = Callable[[Tensor], Tensor]
"""Scans × 1 × grid → a number for each scan, which does not depend on the other scans."""

_BATCH_VOXELS = 2**22


def batch_size(scan: Tensor) -> int:
    """Choose a batch size for copies of a scan. On the CPU, a batch of 1 is much slower."""
    return min(32, max(2, _BATCH_VOXELS // scan.numel()))


def class_scores(outputs: Tensor) -> Tensor:
    """Give a logit for each of a task's `map_classes`: a regression's y counts as y and -y."""
    return torch.cat([outputs, -outputs], dim=1) if outputs.shape[1] == 1 else outputs


def margin(logits: Tensor, target: int) -> Tensor:
    """Subtract the other classes' mean logit from the target's, as a common shift has no effect."""
    return logits[:, target] - mean_of_others(logits.T, target)


def mean_of_others(by_class: Tensor, target: int) -> Tensor:
    """Average over the first axis, without the row `target`."""
    return by_class[[number for number in range(len(by_class)) if number != target]].mean(dim=0)


def gradient(score: Score, scans: Tensor) -> Tensor:
    """Compute the score's gradient with respect to the scans, as in Oh et al. 2019."""
    scans = scans.detach().requires_grad_()
    return torch.autograd.grad(score(scans).sum(), scans)[0]


def output_and_gradient(layer: nn.Module, score: Score, scans: Tensor) -> tuple[Tensor, Tensor]:
    """Give a layer's output, and the score's gradient with respect to it."""
    outputs: list[Tensor] = []

    def keep(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
        outputs.append(output.detach().requires_grad_())
        return outputs[-1]

    with layer.register_forward_hook(keep):
        total = score(scans).sum()
    return outputs[0].detach(), torch.autograd.grad(total, outputs[0])[0]


def gradient_at_tissues(network: nn.Module, score: Score, scans: Tensor) -> Tensor:
    """Compute the absolute gradient at the encoder's tissue maps, per standard deviation.

    Per unit of tissue, it would peak where scans hardly differ, as standardising magnifies those
    voxels.
    """

    def pass_gradient_unscaled(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return inputs[0] + (output - inputs[0]).detach()

    with ExitStack() as hooks:
        if isinstance(network.scaler, nn.Module):
            hooks.enter_context(network.scaler.register_forward_hook(pass_gradient_unscaled))
        _, values = output_and_gradient(network.get_submodule("encoder.tissues"), score, scans)
    return functional.interpolate(values.abs().sum(dim=1, keepdim=True), scans.shape[2:])


def integrated_gradients(score: Score, scan: Tensor, baseline: Tensor, *, steps: int) -> Tensor:
    """Compute integrated gradients (Sundararajan et al. 2017) for one scan (1 × grid)."""
    difference, total = scan - baseline, torch.zeros_like(scan)
    midpoints = (torch.arange(steps, device=scan.device) + 0.5) / steps
    for alphas in midpoints.view(-1, 1, 1, 1, 1).split(batch_size(scan)):
        total += gradient(score, baseline + alphas * difference).sum(dim=0)
    return total * difference / steps


class NoSpatialMapsError(UserError):
    """The encoder's output has no spatial dimensions, so Grad-CAM does not apply."""


def grad_cam(score: Score, scans: Tensor, baseline: Tensor, encoder: nn.Module) -> Tensor:
    """Compute signed Grad-CAM (Selvaraju et al. 2017) at the encoder's output, upsampled.

    Atrophy needs two changes. Gradients are not averaged over space (HiResCAM), as most heads here
    weight each location separately. And the baseline's activations are subtracted, or evidence by
    absence, such as lost tissue, could never show.
    """
    activations, weights = output_and_gradient(
        encoder, score, torch.cat([scans, baseline[None, None]])
    )
    if activations.dim() != 5 or activations.shape[2:].numel() == 1:
        raise NoSpatialMapsError(
            "Grad-CAM needs an encoder that ends in 3D maps, and this network's gives "
            f"{'×'.join(map(str, activations.shape[1:]))} values a scan. Use another method."
        )
    return _upsampled(
        (weights * (activations - activations[-1]))[:-1].sum(dim=1, keepdim=True), scans.shape[2:]
    )


def _upsampled(coarse: Tensor, grid: torch.Size) -> Tensor:
    extent = [
        _receptive_extent(side, cells) for side, cells in zip(grid, coarse.shape[2:], strict=True)
    ]
    fine = functional.interpolate(coarse, extent, mode="trilinear")
    return fine[..., : grid[0], : grid[1], : grid[2]]


def _receptive_extent(side: int, cells: int) -> int:
    """Give the voxels that the cells span, which can overhang: 10 slices make 2 cells of 8."""
    stride = 2 ** max(0, math.ceil(math.log2(side / cells)))
    return stride * cells if math.ceil(side / stride) == cells else side


type Block = tuple[slice, ...]

_ROUNDS = 5


@torch.no_grad()
def occlusion(
    score: Score,
    scan: Tensor,
    baseline: Tensor,
    spacing: Sequence[float],
    *,
    passes: int,
    rng: np.random.Generator,
) -> Tensor:
    """Compute occlusion sensitivity (Zeiler and Fergus 2014) for one scan (1 × grid).

    Each block is replaced by the baseline, and the drop in the score is divided among its voxels. A
    sliding window would take thousands of forward passes. To need only about `passes`, blocks start
    large, and only the most influential are halved repeatedly.
    """
    unoccluded = score(scan[None])

    def score_drops(blocks: list[Block]) -> list[tuple[float, Block]]:
        batches = _occluded_batches(scan, baseline, blocks)
        values = [drop for batch in batches for drop in (unoccluded - score(batch)).tolist()]
        return list(zip(values, blocks, strict=True))

    halved = max(1, passes // (3 * _ROUNDS))  # Two thirds of the passes go into halves.
    drops = score_drops(first_blocks(baseline.shape, spacing, passes - 2 * halved * _ROUNDS, rng))
    for _ in range(_ROUNDS):
        drops.sort(key=lambda pair: -abs(pair[0]))
        halves = [half for _, block in drops[:halved] for half in _halves(block, spacing)]
        drops = drops[halved:] + score_drops(halves)

    values = torch.zeros_like(scan)
    for drop, block in drops:
        values[0][block] = drop / baseline[block].numel()
    return values


def first_blocks(
    grid: Sequence[int], spacing: Sequence[float], count: int, rng: np.random.Generator
) -> list[Block]:
    """Tile the grid with about `count` near-cubes. Random offsets make a sum of maps finer."""
    extent, parts = np.multiply(grid, spacing), np.ones(3, int)
    while parts.prod() < min(count, math.prod(grid)):
        parts[np.argmax(extent / parts * (parts < grid))] += 1
    slices = []
    for side, number in zip(grid, parts, strict=True):
        cuts = (np.arange(1, number) + rng.uniform(-0.25, 0.25)) * side / number
        slices.append(_slices_between(0, *cuts.round().astype(int).tolist(), side))
    return list(product(*slices))


def _halves(block: Block, spacing: Sequence[float]) -> list[Block]:
    """Split a block across its longest side. A single voxel stays whole."""
    sides = np.array([part.stop - part.start for part in block])
    axis = int(np.argmax(sides * (sides > 1) * spacing))
    start, stop = block[axis].start, block[axis].stop
    parts = _slices_between(start, (start + stop) // 2, stop)
    return [(*block[:axis], part, *block[axis + 1 :]) for part in parts]


def _slices_between(*edges: int) -> list[slice]:
    return [slice(*pair) for pair in pairwise(sorted(set(edges)))]


def _occluded_batches(scan: Tensor, baseline: Tensor, blocks: list[Block]) -> Iterator[Tensor]:
    """Yield batches of copies of the scan, each with one block replaced by the baseline."""
    size = batch_size(scan)
    for start in range(0, len(blocks), size):
        group = blocks[start : start + size]
        copies = scan.repeat(len(group), 1, 1, 1, 1)
        for copy, block in zip(copies, group, strict=True):
            copy[0][block] = baseline[block]
        yield copies
