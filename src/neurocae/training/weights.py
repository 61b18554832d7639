"""Networks on disk: safetensors, with the network spec and the lineage as JSON in its header."""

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

from neurocae.config.network_table import is_custom
from neurocae.networks.assembly import Network, NetworkSpec
from neurocae.networks.traits import source_digest
from neurocae.support.errors import UserError
from neurocae.support.files import atomic_file
from neurocae.support.format_versions import MODEL_FORMAT, require_format
from neurocae.training.lineage import Lineage


@dataclass(frozen=True)
class Trained:
    """A trained network with its lineage. They are always saved and loaded together."""

    network: Network
    lineage: Lineage

    def save(self, path: Path) -> None:
        header: dict[str, Any] = {
            "blueprint": asdict(self.network.spec),  # The stored name of the spec.
            "lineage": self.lineage.to_json(),
        }
        header |= _custom_source(self.network.spec)
        write_tensors(path, self.network.state_dict(), header)

    @classmethod
    def load(cls, path: Path, device: torch.device) -> Self:
        tensors, header = read_tensors(path)
        spec = TypeAdapter(NetworkSpec).validate_python(header["blueprint"])
        if header | _custom_source(spec) != header:
            raise UserError(
                f"{path} was trained with other source code of {spec.architecture} than "
                "Python finds here. Install that version, or train again."
            )
        network = spec.build()
        network.load_state_dict(tensors)
        return cls(network.to(device).eval(), Lineage.from_json(header["lineage"]))


def _custom_source(spec: NetworkSpec) -> dict[str, str]:
    """Hash a custom network's source, which may change while its weights still fit."""
    name = spec.architecture
    return {"source": source_digest(name)} if is_custom(name) else {}


def write_tensors(path: Path, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    """Write a safetensors file atomically, with `header` as JSON in its metadata."""
    # Copies, as safetensors refuses tied weights.
    plain = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    metadata = {"neurocae": json.dumps({"format": MODEL_FORMAT, **header})}
    with atomic_file(path) as temporary:
        temporary.write_bytes(save(plain, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    header = read_header(path)
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name).clone() for name in file.keys()}, header  # noqa: SIM118


def read_header(path: Path) -> dict[str, Any]:
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["neurocae"])
    require_format(header, MODEL_FORMAT, source=path)
    return header
