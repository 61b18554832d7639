"""The sections of the settings that say how a network is trained."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    model_validator,
)

from neurocae.config.network_table import layer_name, networks_with
from neurocae.config.section import Section
from neurocae.support.plurals import listed

LayerName = Annotated[str, AfterValidator(layer_name)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Penalty = Annotated[float, Field(ge=0)]


def _networks(flag: str) -> str:
    return listed(networks_with(flag))


class Fit(Section):
    epochs: int = Field(ge=0)
    learning_rate: float = Field(gt=0)
    """The optimiser's step size; the peak, under the one-cycle schedule."""


class Pretrain(Fit):
    epochs: int = Field(default=2, ge=0)
    """Passes of the autoencoder over the fold's training scans; 0 trains from scratch."""
    learning_rate: float = Field(default=2e-3, gt=0)
    """The optimiser's step size; the peak, under the one-cycle schedule."""


class Finetune(Fit):
    epochs: int = Field(default=10, ge=1)
    """Passes of the classifier over the fold's labelled scans."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """The optimiser's step size; the peak, under the one-cycle schedule."""


class Transfer(Fit):
    epochs: int = Field(default=8, ge=0)
    """Passes over a transferred task's scans, from its source's network; 0 applies it unchanged."""
    learning_rate: float = Field(default=3e-4, gt=0)
    """The optimiser's step size; the peak, under the one-cycle schedule."""
    keep_head: bool = True
    """Start from the source's output layers too, not only from its convolutions."""


class Training(Section):
    batch_size: int = Field(default=10, ge=2)
    """Scans per step."""
    memory_gb: float = Field(default=6, gt=0)
    """Memory for a batch's feature maps; a larger batch is split into micro-batches."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """adam or sgd."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    """SGD's momentum, or Adam's first decay rate."""
    schedule: Literal["one_cycle", "constant"] = "one_cycle"
    """How the learning rate moves: one_cycle or constant."""
    beta2: float = Field(default=0.999, gt=0, lt=1)
    """Adam's second decay rate."""
    weight_decay: Penalty = 1e-5
    """The optimiser's weight decay."""
    dropout: Dropout = Field(
        default=0.1,
        description=f"Ratio p of the Gaussian dropout in {_networks('uses_dropout')}: "
        "a factor of N(1, p / (1 - p)).",
    )
    l1: Penalty = 1e-4
    """Factor on the sum of the classifier's absolute weights."""
    l2: Penalty = 1e-4
    """Factor on the sum of the classifier's squared weights."""
    standardise: bool = Field(
        default=True,
        description="Standardise the head's features and, except in "
        f"{_networks('reads_intensities')}, subtract the mean image.",
    )
    sparsity: Penalty = 3
    """Standard errors of evidence that a feature needs to keep its weight in the head."""
    class_weights: bool = True
    """Weigh classes in the loss so that a rare one counts as much as a common one."""
    as_published: bool = Field(
        default=True,
        description=f"Keep standardise and sparsity to {_networks('always_regularised')}; "
        "false applies them to all.",
    )
    width: float = Field(
        default=1,
        gt=0,
        le=1,
        description=f"Fraction of their published channels that {_networks('uses_width')} keep.",
    )
    patience: int = Field(default=0, ge=0)
    """Early stopping: epochs without a lower loss on inner subjects that end a fit; 0 is off."""
    head_epochs: int = Field(default=0, ge=0)
    """First epochs in which only the head learns, where the encoder is not random."""
    unfreeze: tuple[LayerName, ...] = ()
    """Layers that learn after them, such as resnet50v2/stages.3; all, in a network not named."""


_START = "What it starts from: imagenet (a download), a safetensors file in 2D or 3D, or null."
_WEIGHTS: dict[str, Any] = {
    name: (str | None, Field(default=None, description=_START))
    for name in networks_with("imagenet")
}


class Weights(create_model("Weights", __base__=Section, **_WEIGHTS)):  # type: ignore[misc]
    """One setting for each network in the table that has ImageNet weights."""


class Augment(Section):
    rotation: float = Field(default=0, ge=0, le=45)
    """Largest rotation about each axis, in degrees."""
    shift: float = Field(default=0, ge=0, le=0.5)
    """Largest shift along each axis, as a fraction of the grid."""
    scale: float = Field(default=0, ge=0, lt=1)
    """Largest change of size, as a fraction."""
    flip: bool = False
    """Mirror half of the scans left to right; regions are then reported for both sides together."""
    brightness: float = Field(default=0, ge=0, le=1)
    """Largest intensity added or taken away."""
    contrast: float = Field(default=0, ge=0, lt=1)
    """Largest change of contrast, as a fraction."""

    @property
    def changes_scans(self) -> bool:
        return any(self.model_dump().values())


VALIDATION_FOLDS = 5
"""Inner folds for combining with covariates. Early stopping watches the first of them."""

# These shape the network, which has to fit the one that it starts from.
_FIXED = ("width", "standardise", "as_published", "memory_gb", "unfreeze", "patience")
SEARCHABLE: dict[str, tuple[str, type[Section]]] = {
    name: (section, schema)
    for section, schema in (("fit", Finetune), ("training", Training), ("augment", Augment))
    for name in schema.model_fields
    if name not in _FIXED
}
"""Each setting that `search` takes, with its section. `fit` is finetune or transfer."""
_MOST_CANDIDATES = 1000


class Search(Section):
    """Lists of values to choose among. Beside these fields it takes any of `SEARCHABLE`."""

    model_config = ConfigDict(extra="allow")

    dropout: tuple[Dropout, ...] = ()
    """Values of training.dropout that the inner folds choose among."""
    penalty: tuple[Penalty, ...] = ()
    """Values for both training.l1 and training.l2 that the inner folds choose among."""
    learning_rate: tuple[Annotated[float, Field(gt=0)], ...] = ()
    """Learning rates to choose among. Add epochs, or keys of training and augment, likewise."""

    @model_validator(mode="before")
    @classmethod
    def _validate_other_settings(cls, given: dict[str, Any]) -> dict[str, Any]:
        values = dict(given)
        for name in given.keys() - cls.model_fields.keys():
            listing = given[name] if isinstance(given[name], list | tuple) else [given[name]]
            try:
                values[name] = [getattr(SEARCHABLE[name][1](**{name: it}), name) for it in listing]
            except ValidationError as error:
                raise ValueError(
                    f"Give search.{name} a list in brackets. {error.errors()[0]['msg']}"
                ) from None
        return values

    @model_validator(mode="after")
    def _is_small_enough(self) -> Self:
        if math.prod(map(len, self.lists().values())) > _MOST_CANDIDATES:
            raise ValueError(f"That makes over {_MOST_CANDIDATES} combinations")
        return self

    def lists(self) -> dict[str, Sequence[Any]]:
        """The settings that have values to choose among, in a fixed order."""
        declared = [(name, getattr(self, name)) for name in type(self).model_fields]
        others = sorted((self.model_extra or {}).items())
        return {name: values for name, values in [*declared, *others] if values}
