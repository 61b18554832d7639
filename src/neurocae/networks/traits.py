"""What follows from a network's table entry and the settings. It does not import torch."""

import os
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from neurocae.config import Settings, Training
from neurocae.config.network_table import is_custom, network_entry
from neurocae.support.errors import UserError
from neurocae.support.hashing import digest, file_digest

# Adam moves every weight by about the learning rate, so the more features a head reads, the further
# one step moves its scores. Above this many, its rate is scaled down.
FEATURES_AT_FULL_RATE = 10_000

ALLOWED = "NEUROCAE_ALLOW_NETWORKS"
"""The environment variable that lists the custom networks that may be imported."""


def pretrains(name: str, settings: Settings) -> bool:
    has_autoencoder = network_entry(name).has_autoencoder
    return has_autoencoder and settings.pretrain.epochs > 0 and not settings.start_from


def pretraining_passes(name: str, settings: Settings) -> int:
    """Count the passes over the scans. A closed-form autoencoder needs one."""
    epochs = settings.pretrain.epochs
    return min(1, epochs) if network_entry(name).closed_form else epochs


def tells_sides_apart(name: str, settings: Settings) -> bool:
    """Whether its saliency can differ between the left and the right hemisphere."""
    return not network_entry(name).averages_hemispheres and not settings.augment.flip


def training_settings(name: str, training: Training) -> Training:
    """Return the settings as they apply to this network, which may be trained as published."""
    if network_entry(name).always_regularised or not training.as_published:
        return training
    return training.model_copy(update={"standardise": False, "sparsity": 0})


def given_weights(name: str, settings: Settings) -> str | None:
    """Return the setting `weights.NAME`, where there is one."""
    return dict(settings.weights).get(name)


def weights_source(name: str, settings: Settings) -> Path | str | None:
    """Return the file or the Hugging Face repository that the network starts from."""
    chosen = given_weights(name, settings)
    if chosen is None:
        return None
    if settings.training.width != 1 and chosen == "imagenet":
        raise UserError(
            f"ImageNet weights fit only training.width=1. Set that, or weights.{name}=null."
        )
    if chosen == "imagenet":
        return network_entry(name).imagenet
    if not (file := Path(chosen).expanduser()).is_file():
        raise UserError(
            f"weights.{name}: there is no file {file}. Give a safetensors file, imagenet or null."
        )
    return file


def external_input_digests(name: str, settings: Settings) -> list[str]:
    """Hash what a fit depends on besides its scans, the step's settings and this package."""
    if is_custom(name):
        return [source_digest(name)]
    source = weights_source(name, settings)
    if isinstance(source, Path):
        return [_weights_digest(source.resolve(), source.stat().st_ctime_ns)]
    return [digest(source)] if source else []


@cache
def _weights_digest(file: Path, changed: int) -> str:
    """Cache the hash: every job needs it, and the file has hundreds of megabytes."""
    return file_digest(file)


def source_digest(name: str) -> str:
    """Hash a custom network's module, or its whole package, without running any of it."""
    # A model folder names its network, and importing a module runs it. So consent has to come
    # from somewhere that no folder can write to.
    if name not in os.environ.get(ALLOWED, "").replace(",", " ").split():
        raise UserError(
            f"The network {name} is not part of neurocae, and importing it runs its code. "
            f"If you trust it, set the environment variable {ALLOWED}={name}."
        )
    top, *inner, _ = name.split(".")
    spec = outermost = find_spec(top)
    for part in inner:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    if not (outermost and spec and spec.has_location):
        raise UserError(
            f"The network {name} needs the module {name.rpartition('.')[0]}, which Python cannot "
            "find. Install it, or add its folder to PYTHONPATH."
        )
    sources = {
        file.relative_to(folder).as_posix(): file
        for folder in outermost.submodule_search_locations or ()
        for file in Path(folder).rglob("*.py")
    } or {top: Path(str(spec.origin))}
    return digest({place: file_digest(file) for place, file in sources.items()})
