"""Networks on disk: safetensors, with the blueprint and the lineage as JSON in its header."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import TypeAdapter
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from neurocae.networks.assembly import Network, NetworkSpec
from neurocae.networks.own_source import is_own, source_digest
from neurocae.support.errors import UserError
from neurocae.support.files import atomic_file
from neurocae.support.formats import MODEL_FORMAT, require_format
from neurocae.training.lineage import Lineage


@dataclass(frozen=True)
class Trained:
    """A network never travels without its lineage."""

    network: Network
    lineage: Lineage

    def save(self, path: Path) -> None:
        header: dict[str, Any] = {
            "blueprint": asdict(self.network.blueprint),
            "lineage": self.lineage.to_json(),
        }
        header |= _own_source(self.network.blueprint)
        write_tensors(path, self.network.state_dict(), header)

    @classmethod
    def load(cls, path: Path, device: torch.device) -> Self:
        tensors, header = read_tensors(path)
        blueprint = TypeAdapter(NetworkSpec).validate_python(header["blueprint"])
        if header | _own_source(blueprint) != header:
            raise UserError(
                f"{path} was trained with other source code of {blueprint.architecture} than "
                "Python finds here. Install that version, or train again."
            )
        network = blueprint.build()
        network.load_state_dict(tensors)
        return cls(network.to(device).eval(), Lineage.from_json(header["lineage"]))


def _own_source(blueprint: NetworkSpec) -> dict[str, str]:
    """A user's module may change what it computes while its weights still fit."""
    name = blueprint.architecture
    return {"source": source_digest(name)} if is_own(name) else {}


def write_tensors(path: Path, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    # Copies, as safetensors refuses tied weights.
    plain = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    metadata = {"neurocae": json.dumps({"format": MODEL_FORMAT, **header})}
    with atomic_file(path) as temporary:
        temporary.write_bytes(save(plain, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["neurocae"])
        require_format(header, MODEL_FORMAT, source=path)
        return {name: file.get_tensor(name).clone() for name in file.keys()}, header  # noqa: SIM118
