"""The table of networks. Each entry says all that other code needs to know about one network.

To add a network, write its builder in a new file under `networks/`, and enter it in `NETWORKS`.
The table lives here because the settings are validated against it. It must not import torch, so
it names each builder as text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from neurocae.support.errors import UserError
from neurocae.support.plurals import listed

if TYPE_CHECKING:
    from neurocae.config.schema import Settings

# Sizes that a network's builder and its description in the report both need.
NAE_COMPONENTS = 8
NAE_SCALES = ((6.0, True), (12.0, False), (24.0, True))
"""For each smoothing that the head reads: its FWHM in mm, and whether hemispheres are averaged."""
TCAE_FWHM_MM = 6.0
TISSUE_LR_MULTIPLIER = 0.2

# The name goes into folders and MLflow metrics as it is.
_MODULE_AND_CLASS = re.compile(r"(?=.{3,100}$)[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", re.ASCII)


@dataclass(frozen=True)
class NetworkEntry:
    """One network. The defaults suit a plain CNN that is trained from scratch."""

    builder: str
    """`module:function` under `neurocae.networks`, from a `NetworkSpec` to an `Architecture`."""
    title: str
    """Its name in the report, to follow "We trained"."""
    colour: str | None = None
    """Its colour in every figure. Without one, the report derives one from the name."""
    describe: "Callable[[Settings], str] | None" = None
    """Writes further sentences for the report's methods section."""
    has_autoencoder: bool = False
    """It is pretrained without labels. Its `Architecture` has a `decoder`."""
    closed_form: bool = False
    """Its autoencoder is solved in one pass. Its `Architecture` has a `solve`."""
    uses_dropout: bool = False
    """It follows `training.dropout`, so `search.dropout` applies to it."""
    uses_width: bool = False
    """It follows `training.width`."""
    always_regularised: bool = False
    """`training.standardise` and `training.sparsity` apply even under `training.as_published`."""
    reads_intensities: bool = False
    """It makes tissue maps in `encoder.tissues`, so the mean image must not be subtracted."""
    averages_hemispheres: bool = False
    """It cannot tell left from right, so saliency is reported for both sides together."""
    learning_rate_multiplier: float = 1.0
    """Scales the learning rate of its classifiers."""
    channels_last: bool = True
    """Its weights are kept in the channels-last memory format, which convolves faster."""
    imagenet: str | None = None
    """The Hugging Face repository of its ImageNet weights. It adds the setting `weights.NAME`."""

    @property
    def entry_point(self) -> str:
        return f"neurocae.networks.{self.builder}"

    @property
    def key_parts(self) -> dict[str, Any]:
        """The fields that go into a fit's key. The builder's code is hashed instead of its name."""
        left_out = "builder", "title", "colour", "describe", "averages_hemispheres"
        return {field: value for field, value in vars(self).items() if field not in left_out}


def _describe_input(settings: "Settings") -> str:
    if settings.preprocess.input == "t1":
        return "maps of CSF and grey matter, classified by each scan's own intensity levels"
    return "the grey-matter map"


def _describe_nae(settings: "Settings") -> str:
    scales = [f"{fwhm:g} mm" for fwhm, _ in NAE_SCALES]
    joined = [f"{fwhm:g} mm" for fwhm, bilateral in NAE_SCALES if bilateral]
    residuals = start = ""
    if settings.pretrain.epochs:
        residuals = (
            f" In each fold, a linear autoencoder of up to {NAE_COMPONENTS} components was solved "
            "on all training scans, without their labels, and its residuals joined the maps."
        )
    if settings.training.standardise:
        start = " started from the classes' shrunken centroids, and"
    return (
        f"The normative autoencoder read {_describe_input(settings)}.{residuals} These were "
        f"smoothed to {listed(scales)} FWHM, with both hemispheres averaged at {listed(joined)}, "
        f"and read by a linear layer. In a classifier, that layer{start} learnt at "
        f"{TISSUE_LR_MULTIPLIER:.0%} of the base learning rate."
    )


def _describe_tcae(settings: "Settings") -> str:
    return (
        f"The tissue autoencoder read {_describe_input(settings)}. Two convolutions added a learnt "
        f"correction, and the result was smoothed to {TCAE_FWHM_MM:g} mm FWHM, averaged over both "
        "hemispheres and read by a linear layer. Its classifiers learnt at "
        f"{TISSUE_LR_MULTIPLIER:.0%} of the base learning rate, and its gradient map was taken at "
        "the tissue maps."
    )


NETWORKS = {
    "nae": NetworkEntry(
        "nae:build",
        "a normative autoencoder network",
        "#1f5fa8",
        describe=_describe_nae,
        has_autoencoder=True,
        closed_form=True,
        always_regularised=True,
        reads_intensities=True,
        learning_rate_multiplier=TISSUE_LR_MULTIPLIER,
        channels_last=False,
    ),
    "tcae": NetworkEntry(
        "tcae:build",
        "a tissue autoencoder network",
        "#5c8fd6",
        describe=_describe_tcae,
        has_autoencoder=True,
        uses_dropout=True,
        always_regularised=True,
        reads_intensities=True,
        averages_hemispheres=True,
        learning_rate_multiplier=TISSUE_LR_MULTIPLIER,
    ),
    "cae": NetworkEntry(
        "cae:build",
        "the convolutional autoencoder network of Oh et al. 2019",
        "#2e8b57",
        has_autoencoder=True,
        uses_dropout=True,
        always_regularised=True,
    ),
    "icae": NetworkEntry(
        "icae:build",
        "the inception convolutional autoencoder network of Oh et al. 2019",
        "#0e8fa8",
        has_autoencoder=True,
        uses_dropout=True,
        always_regularised=True,
    ),
    "hosseini": NetworkEntry(
        "hosseini:build",
        "a stacked convolutional autoencoder network",
        "#b03a48",
        has_autoencoder=True,
    ),
    "korolev": NetworkEntry("korolev:build", "a residual network", "#d4a017", uses_width=True),
    "rieke": NetworkEntry("rieke:build", "a four-stage convolutional network", "#8a6d1b"),
    "resnet50v2": NetworkEntry(
        "resnet50v2:build",
        "ResNet-50 v2",
        "#0b3c6f",
        uses_width=True,
        imagenet="timm/resnetv2_50.a1h_in1k",
    ),
    "inception_resnet_v2": NetworkEntry(
        "inception_resnet_v2:build",
        "Inception-ResNet-v2",
        "#c2479b",
        uses_width=True,
        imagenet="timm/inception_resnet_v2.tf_in1k",
    ),
    "dense_attention": NetworkEntry(
        "dense_attention:build", "a densely connected network with attention", "#6b8e23"
    ),
    "densenet121": NetworkEntry("monai_networks:densenet121", "MONAI's DenseNet-121", "#8d6e63"),
    "resnet18": NetworkEntry("monai_networks:resnet18", "MONAI's ResNet-18", "#455a64"),
}


def is_custom(name: str) -> bool:
    """Whether the name is a user's `module.Class`, and not one of the table's."""
    return "." in name


def network_entry(name: str) -> NetworkEntry:
    """Look up a network of the table, or make the entry of a custom one."""
    if is_custom(name):
        # A user's module may rely on the usual memory format, as `view` does.
        return NetworkEntry("custom:build", name, channels_last=False)
    if name not in NETWORKS:
        raise UserError(f"This version of neurocae has no network {name!r}. Upgrade it.")
    return NETWORKS[name]


def networks_with(flag: str) -> list[str]:
    """List the networks in whose entry this field is set."""
    return [name for name, entry in NETWORKS.items() if getattr(entry, flag)]


def network_name(name: str) -> str:
    """Validate a network's name in the settings."""
    if name not in NETWORKS and not _MODULE_AND_CLASS.fullmatch(name):
        raise ValueError(f"Choose from {', '.join(NETWORKS)}, or name your own as module.Class")
    return name


def layer_name(name: str) -> str:
    """Validate a `network/layer` in the settings."""
    network, _, layer = name.partition("/")
    if not layer:
        raise ValueError("Give each as network/layer, such as resnet50v2/stages.3")
    return f"{network_name(network)}/{layer}"
