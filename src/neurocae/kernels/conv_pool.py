"""A 3³ convolution with padding 1, 2³ max-pooling in ceil mode and ReLU, as one operator."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from neurocae.kernels.conv_pool_backward import kernel_gradients, map_gradients, vector_width
from neurocae.kernels.conv_pool_forward import GROUP, POOLED_RUN, forward
from neurocae.kernels.runtime import (
    aligned_empty,
    aligned_zeros,
    can_use_kernels,
    channels_last,
    parallel_for,
    to_tensor,
)


def conv_pool(maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Apply the fused operator, or torch's own operators where the kernels do not apply."""
    fits = maps.ndim == 5 and maps.shape[1] == weight.shape[1]  # If not, torch says what is wrong.
    if fits and can_use_kernels(maps, weight, bias):
        return _ConvPool.apply(maps, weight, bias)
    # ReLU commutes with the maximum, and after it there is an eighth as much to do.
    convolved = functional.conv3d(maps, weight, bias, padding=1)
    return functional.max_pool3d(convolved, 2, ceil_mode=True).relu()


class _ConvPool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        scans, outputs = len(maps), len(weight)
        depth, height, width = ((side + 1) // 2 for side in maps.shape[2:])
        pooled = aligned_empty(scans, depth, height, width, outputs)
        argmax = np.empty((scans, depth, height, outputs, width + -width % POOLED_RUN), np.uint8)
        groups = functional.pad(weight, [0] * 9 + [-outputs % GROUP]).unflatten(0, (-1, GROUP))
        kernels = groups.permute(0, 3, 4, 2, 5, 1).contiguous().numpy()
        offsets = bias.detach().contiguous().numpy()
        work = partial(forward, channels_last(maps), kernels, offsets, pooled, argmax)
        parallel_for(work, scans * depth)
        context.shape = maps.shape
        trains_weights = any(context.needs_input_grad[1:])
        context.save_for_backward(
            maps if trains_weights else None, weight, torch.from_numpy(argmax)
        )
        return to_tensor(pooled)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, weight, argmax = context.saved_tensors
        upstream = channels_last(gradient), argmax.numpy()
        input_gradient = (
            _input_gradient(context.shape, weight, *upstream)
            if context.needs_input_grad[0]
            else None
        )
        return input_gradient, *(
            (None, None) if maps is None else _weight_gradients(maps, *upstream)
        )


def _weight_gradients(
    maps: Tensor, gradient: np.ndarray, argmax: np.ndarray
) -> tuple[Tensor, Tensor]:
    scans, depth, _, _, outputs = gradient.shape
    channels = maps.shape[1]
    # A sum for each task, so that the result does not depend on which thread took which.
    sums = aligned_zeros(scans * depth, outputs, 10, vector_width(channels))
    parallel_for(partial(kernel_gradients, channels_last(maps), gradient, argmax, sums), len(sums))
    total = torch.from_numpy(sums).sum(0)
    kernels = total[:, :9, : 3 * channels].reshape(outputs, 3, 3, 3, channels)
    return kernels.movedim(-1, 1), total[:, 9, 0]


def _input_gradient(
    shape: torch.Size, weight: Tensor, gradient: np.ndarray, argmax: np.ndarray
) -> Tensor:
    scans, channels, *grid = shape
    kernels = aligned_zeros(len(weight), 9, vector_width(channels))
    kernels[..., : 3 * channels] = channels_last(weight).reshape(len(weight), 9, -1)
    result = torch.zeros(scans, *grid, channels).numpy()
    tasks = np.arange(scans * gradient.shape[1]).reshape(scans, -1)
    for disjoint in (tasks[:, 0::2].flatten(), tasks[:, 1::2].flatten()):
        parallel_for(
            partial(map_gradients, result, gradient, argmax, kernels, disjoint), len(disjoint)
        )
    return to_tensor(result)
