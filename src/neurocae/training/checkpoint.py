"""Checkpoints between epochs, from which a fit resumes as if it had never stopped."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.optim import Optimizer

from neurocae.support.progress import say
from neurocae.training.weights import Trained, read_tensors, write_tensors

type History = list[dict[str, float]]

SAVE_EVERY_SECONDS = 5.0


class Checkpoint:
    """A file with the weights, the optimiser state and the history. `on_save` gets its path."""

    def __init__(self, path: Path, *, on_save: Callable[[Path], None] | None = None) -> None:
        self.path = path
        self._on_save = on_save
        self._saved = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved >= SAVE_EVERY_SECONDS

    def save(self, trained: Trained, optimiser: Optimizer, history: History) -> None:
        tensors = {f"network/{name}": value for name, value in trained.network.state_dict().items()}
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        write_tensors(
            self.path, tensors, {"history": history, "lineage": trained.lineage.to_json()}
        )
        if self._on_save:
            self._on_save(self.path)
        self._saved = time.monotonic()

    def restore(self, trained: Trained, optimiser: Optimizer) -> History:
        """Load the state, if there is one, and return the history of the finished epochs."""
        if not self.path.exists():
            return []
        try:
            tensors, header = read_tensors(self.path)
        except SafetensorError:
            say(f"{self.path} is damaged; this fit starts again.")
            return []
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = value
        trained.network.load_state_dict(groups.pop("network"))
        learnt = [weights for group in optimiser.param_groups for weights in group["params"]]
        state = {
            int(index): {
                name: _in_memory_format(v, like=learnt[int(index)]) for name, v in values.items()
            }
            for index, values in groups.items()
        }
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return list(header["history"])


def _in_memory_format(values: Tensor, *, like: Tensor) -> Tensor:
    """Copy the memory format, which decides torch's kernel and so may change the rounding."""
    return torch.empty_like(like).copy_(values) if values.shape == like.shape else values
