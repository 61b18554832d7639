"""Choosing the device, and setting torch's threads, determinism and precision for it."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from neurocae.support.errors import UserError
from neurocae.support.machine import cores, keep_freed_memory

_NONDETERMINISM_WARNING = ".*does not have a deterministic implementation"
_FLAGS_LOCK = threading.RLock()


def find_device(setting: str) -> torch.device:
    """Resolve the `device` setting. Nothing in the process changes."""
    if setting == "cuda" and not torch.cuda.is_available():
        raise UserError("device=cuda, but torch finds no CUDA device. Use --set device=cpu.")
    return torch.device("cpu" if setting == "cpu" or not torch.cuda.is_available() else "cuda")


def choose_device(setting: str) -> torch.device:
    """Find the device, and set the process up for fast, deterministic work on it, for good."""
    device = find_device(setting)
    use_whole_machine()
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        _CudaFlags().apply()
        warnings.filterwarnings("ignore", _NONDETERMINISM_WARNING)
    return device


def use_whole_machine() -> None:
    """Use all cores and keep freed memory. Only for our own processes: it cannot be undone."""
    torch.set_num_threads(cores())
    keep_freed_memory()


@contextmanager
def deterministic_torch(device: torch.device) -> Iterator[None]:
    """Make torch deterministic inside a caller's program, and restore its settings afterwards."""
    with ExitStack() as undo:
        # In a container, torch starts with the whole node's cores. Fewer are the caller's choice.
        if (threads := torch.get_num_threads()) > cores():
            undo.callback(torch.set_num_threads, threads)
            torch.set_num_threads(cores())
        if device.type == "cuda":
            # Or a second thread would take our flags for the caller's, and restore those.
            undo.enter_context(_FLAGS_LOCK)
            undo.callback(_CudaFlags.current().apply)
            _CudaFlags().apply()
            undo.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", _NONDETERMINISM_WARNING)
            warnings.filterwarnings("ignore", ".*CUBLAS_WORKSPACE_CONFIG")
        yield


@dataclass(frozen=True)
class _CudaFlags:
    """torch's process-wide flags. The defaults make results on a GPU repeat."""

    cudnn_deterministic: bool = True
    allow_tf32: bool = False  # Or scores would differ from a CPU's.
    deterministic: bool = True
    warn_only: bool = True  # The gradient of 3D pooling has no deterministic form.
    fill_memory: bool = False

    @classmethod
    def current(cls) -> Self:
        return cls(
            torch.backends.cudnn.deterministic,
            torch.backends.cudnn.allow_tf32,
            torch.are_deterministic_algorithms_enabled(),
            torch.is_deterministic_algorithms_warn_only_enabled(),
            torch.utils.deterministic.fill_uninitialized_memory,  # type: ignore[attr-defined]
        )

    def apply(self) -> None:
        torch.backends.cudnn.deterministic = self.cudnn_deterministic
        torch.backends.cudnn.allow_tf32 = self.allow_tf32
        torch.use_deterministic_algorithms(self.deterministic, warn_only=self.warn_only)
        torch.utils.deterministic.fill_uninitialized_memory = self.fill_memory  # type: ignore[attr-defined]


def free_bytes(gpu: torch.device) -> int:
    """Count free GPU memory, including torch's cache, such as the previous fit's scans."""
    idle = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return torch.cuda.mem_get_info(gpu)[0] + idle


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    """Copy to the device, without waiting for the work that is queued there."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether to use bfloat16. Never on a CPU: most lack it, so results would vary by machine."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def mixed_precision(network: nn.Module, device: torch.device) -> Iterator[None]:
    """Run the encoder and the decoder in bfloat16, where that is fast.

    They return float32, as standardisation, the scores and the loss depend on small differences.
    """
    autocast = ExitStack()

    def enter(module: nn.Module, inputs: object) -> None:
        autocast.enter_context(torch.autocast(device.type, torch.bfloat16))

    def leave(module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        autocast.close()
        return output.float()

    with autocast, ExitStack() as hooks:
        for name, module in network.named_children():
            if name in ("encoder", "decoder") and has_fast_bfloat16(device):
                hooks.enter_context(module.register_forward_pre_hook(enter))
                hooks.enter_context(module.register_forward_hook(leave))
        yield
