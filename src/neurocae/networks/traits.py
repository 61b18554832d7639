"""What planning and the report need to know of a network, without importing torch."""

from functools import cache
from pathlib import Path

from neurocae.config import Settings, Training
from neurocae.networks.own_source import is_own, source_digest
from neurocae.support.errors import UserError
from neurocae.support.hashing import digest, file_digest

# Adam moves every weight by about the learning rate, so the more features a head reads, the further
# one step moves its scores. Above this many, its rate is scaled down.
FEATURES_AT_FULL_RATE = 10_000
NAE_COMPONENTS = 8
NAE_SCALES = ((6.0, True), (12.0, False), (24.0, True))
"""The FWHM in millimetres of each smoothing that its head reads, and whether it joins the sides."""
TCAE_FWHM_MM = 6.0
TCAE_PACE = 0.2
"""The share of the set learning rate at which its classifiers learn."""

# The other networks keep the regularisation that they were published with.
_TUNABLE = ("nae", "tcae", "cae", "icae")
_IMAGENET = {
    "resnet50v2": "timm/resnetv2_50.a1h_in1k",
    "inception_resnet_v2": "timm/inception_resnet_v2.tf_in1k",
}


def has_autoencoder(name: str) -> bool:
    return name in (*_TUNABLE, "hosseini")


def pretrains(name: str, settings: Settings) -> bool:
    return has_autoencoder(name) and settings.pretrain.epochs > 0


def pretraining_passes(name: str, settings: Settings) -> int:
    """`nae` is solved in one."""
    return min(1, settings.pretrain.epochs) if name == "nae" else settings.pretrain.epochs


def follows_width_setting(name: str) -> bool:
    return name in ("korolev", "resnet50v2", "inception_resnet_v2")


def follows_dropout_setting(name: str) -> bool:
    return name in _TUNABLE and name != "nae"


def tells_sides_apart(name: str, settings: Settings) -> bool:
    return name != "tcae" and not settings.augment.flip


def reads_intensities(name: str) -> bool:
    """Whether it needs the scan itself, and not its difference from the mean scan."""
    return name in ("nae", "tcae")


def training_of(name: str, training: Training) -> Training:
    """The settings as they apply to this network."""
    if name in _TUNABLE or not training.as_published:
        return training
    return training.model_copy(update={"standardise": False, "sparsity": 0})


def given_weights(name: str, settings: Settings) -> str | None:
    """The network's entry under `weights`, where it has one."""
    return dict(settings.weights).get(name)


def weights_source(name: str, settings: Settings) -> Path | str | None:
    """The file, or the repository on the Hugging Face hub, that the network starts from."""
    chosen = given_weights(name, settings)
    if chosen is None:
        return None
    if settings.training.width != 1 and chosen == "imagenet":
        raise UserError(
            f"ImageNet weights fit only training.width=1. Set that, or weights.{name}=null."
        )
    if chosen == "imagenet":
        return _IMAGENET[name]
    if not (file := Path(chosen).expanduser()).is_file():
        raise UserError(
            f"weights.{name}: there is no file {file}. Give a safetensors file, imagenet or null."
        )
    return file


def outside_inputs(name: str, settings: Settings) -> list[str]:
    """Hashes of what a fit depends on besides its scans, the step's settings and this package."""
    if is_own(name):
        return [source_digest(name)]
    source = weights_source(name, settings)
    if isinstance(source, Path):
        return [_weights_digest(source.resolve(), source.stat().st_ctime_ns)]
    return [digest(source)] if source else []


@cache
def _weights_digest(file: Path, changed: int) -> str:
    """Every job asks, and the file has hundreds of megabytes."""
    return file_digest(file)
