"""Where the arithmetic runs."""

import os

import torch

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
    return torch.device("cuda")
