"""A 3³ convolution with padding 1, 2³ max-pooling in ceil mode and ReLU, as one operator."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from neurocae.kernels.arrays import as_maps, channels_last, empty, scratch, suits_kernels
from neurocae.kernels.conv_pool_backward import kernel_gradients, map_gradients, vector_width
from neurocae.kernels.conv_pool_forward import GROUP, POOLED_RUN, forward
from neurocae.kernels.threads import spread


def conv_pool(maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    fits = maps.ndim == 5 and maps.shape[1] == weight.shape[1]  # If not, torch says what is wrong.
    if fits and suits_kernels(maps, weight, bias):
        return _ConvPool.apply(maps, weight, bias)
    # ReLU commutes with the maximum, and after it there is an eighth as much to do.
    convolved = functional.conv3d(maps, weight, bias, padding=1)
    return functional.max_pool3d(convolved, 2, ceil_mode=True).relu()


class _ConvPool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        scans, outputs = len(maps), len(weight)
        depth, height, width = ((side + 1) // 2 for side in maps.shape[2:])
        pooled = empty(scans, depth, height, width, outputs)
        winners = np.empty((scans, depth, height, outputs, width + -width % POOLED_RUN), np.uint8)
        groups = functional.pad(weight, [0] * 9 + [-outputs % GROUP]).unflatten(0, (-1, GROUP))
        kernels = groups.permute(0, 3, 4, 2, 5, 1).contiguous().numpy()
        offsets = bias.detach().contiguous().numpy()
        work = partial(forward, channels_last(maps), kernels, offsets, pooled, winners)
        spread(work, scans * depth)
        context.shape = maps.shape
        learns = any(context.needs_input_grad[1:])
        context.save_for_backward(maps if learns else None, weight, torch.from_numpy(winners))
        return as_maps(pooled)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, weight, winners = context.saved_tensors
        above = channels_last(gradient), winners.numpy()
        of_maps = _of_maps(context.shape, weight, *above) if context.needs_input_grad[0] else None
        return of_maps, *((None, None) if maps is None else _of_weights(maps, *above))


def _of_weights(maps: Tensor, gradient: np.ndarray, winners: np.ndarray) -> tuple[Tensor, Tensor]:
    scans, depth, _, _, outputs = gradient.shape
    channels = maps.shape[1]
    # A sum for each task, so that the result does not depend on which thread took which.
    sums = scratch(scans * depth, outputs, 10, vector_width(channels))
    spread(partial(kernel_gradients, channels_last(maps), gradient, winners, sums), len(sums))
    total = torch.from_numpy(sums).sum(0)
    kernels = total[:, :9, : 3 * channels].reshape(outputs, 3, 3, 3, channels)
    return kernels.movedim(-1, 1), total[:, 9, 0]


def _of_maps(
    shape: torch.Size, weight: Tensor, gradient: np.ndarray, winners: np.ndarray
) -> Tensor:
    scans, channels, *grid = shape
    kernels = scratch(len(weight), 9, vector_width(channels))
    kernels[..., : 3 * channels] = channels_last(weight).reshape(len(weight), 9, -1)
    result = torch.zeros(scans, *grid, channels).numpy()
    tasks = np.arange(scans * gradient.shape[1]).reshape(scans, -1)
    for apart in (tasks[:, 0::2].flatten(), tasks[:, 1::2].flatten()):
        spread(partial(map_gradients, result, gradient, winners, kernels, apart), len(apart))
    return as_maps(result)
