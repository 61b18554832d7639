"""Multiplication by Gaussian noise that is never stored: the backward pass draws it again."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy import ndarray, uint64
from torch import Tensor

from neurocae.kernels.runtime import (
    aligned_empty,
    can_use_kernels,
    channels_last,
    kernel,
    parallel_for,
    subroutine,
    to_tensor,
)
from neurocae.kernels.simd import at

# A draw is 16 random bits, which pick one of the normal distribution's quantiles.
_LEVELS = 2**16
_QUANTILES = torch.special.ndtri((torch.arange(_LEVELS).double() + 0.5) / _LEVELS).float().numpy()
_BLOCK = 4096


def multiply_by_noise(maps: Tensor, std: float) -> Tensor:
    """Multiply each value by its own draw from N(1, std²). `torch.manual_seed` repeats it."""
    if can_use_kernels(maps):
        return _TimesNoise.apply(maps, std, int(torch.randint(2**62, ())))
    # Drawn in memory order: torch is several times slower filling a channels-last tensor.
    noise = maps.new_empty(maps.movedim(1, -1).shape).normal_(1, std)
    return maps * noise.movedim(-1, 1)


class _TimesNoise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, std: float, seed: int) -> Tensor:
        context.noise = std, seed
        values = channels_last(maps)
        result = aligned_empty(*values.shape)
        flat = values.reshape(-1), result.reshape(-1)
        work = partial(_multiply, *flat, _QUANTILES, np.float32(std), seed)
        parallel_for(
            lambda *run: work(np.empty(_BLOCK // 4, uint64), *run), -(-values.size // _BLOCK)
        )
        return to_tensor(result)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _TimesNoise.apply(gradient, *context.noise), None, None


@kernel
def _multiply(
    values: ndarray,
    result: ndarray,
    quantiles: ndarray,
    std: float,
    seed: int,
    words: ndarray,
    start: int,
    stop: int,
) -> None:
    word, draws, quantile = at(words, (0,)), at(words.view(np.uint16), (0,)), at(quantiles, (0,))
    for first in range(start * _BLOCK, stop * _BLOCK, _BLOCK):
        for index in range(_BLOCK // 4):
            word[index] = _split_mix(seed, first // 4 + index)
        source, target = at(values, (first,)), at(result, (first,))
        for index in range(min(_BLOCK, values.size - first)):
            target[index] = source[index] * (np.float32(1) + std * quantile[draws[index]])


@subroutine
def _split_mix(seed: int, counter: int) -> uint64:
    """The SplitMix64 generator's output at this place in its sequence."""
    bits = uint64(seed) + uint64(counter) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))
