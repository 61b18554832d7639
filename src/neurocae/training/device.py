"""Where the arithmetic runs, and in what precision."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from neurocae.support.errors import UserError
from neurocae.support.machine import cores, keep_freed_memory


def choose_device(setting: str) -> torch.device:
    """Resolve the `device` setting, and set torch up for repeatable work on it."""
    if setting == "cuda" and not torch.cuda.is_available():
        raise UserError("device=cuda, but torch finds no CUDA device. Use --set device=cpu.")
    torch.set_num_threads(cores())
    keep_freed_memory()
    if setting == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False  # Or scores would differ from a CPU's.
    # Where torch has no repeatable form, as of the gradient of 3D pooling, nobody can mend it.
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    warnings.filterwarnings("ignore", ".*does not have a deterministic implementation")
    return torch.device("cuda")


def free_bytes(gpu: torch.device) -> int:
    """With what torch holds for reuse, such as the scans of the fit before."""
    idle = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return torch.cuda.mem_get_info(gpu)[0] + idle


def send(values: np.ndarray, device: torch.device) -> Tensor:
    """To the device, without waiting for the work that is queued there."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Never a CPU: most lack it, and results would differ between those that do and the rest."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def mixed_precision(network: nn.Module, device: torch.device) -> Iterator[None]:
    """Meanwhile the encoder and the decoder compute in bfloat16, where that is fast.

    They hand on float32, as the standardisation, the scores and the loss live on small differences.
    """
    autocast = ExitStack()

    def enter(part: nn.Module, inputs: object) -> None:
        autocast.enter_context(torch.autocast(device.type, torch.bfloat16))

    def leave(part: nn.Module, inputs: object, output: Tensor) -> Tensor:
        autocast.close()
        return output.float()

    with autocast, ExitStack() as hooks:
        for name, part in network.named_children():
            if name in ("encoder", "decoder") and has_fast_bfloat16(device):
                hooks.enter_context(part.register_forward_pre_hook(enter))
                hooks.enter_context(part.register_forward_hook(leave))
        yield
