"""Every setting, with its default and meaning. `params.yaml` and the docs are made from this."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from neurocae.config.network_table import layer_name, network_name, networks_with
from neurocae.config.section import Section
from neurocae.config.targets import BUILT_IN_TARGETS, Heading, Target, TargetName
from neurocae.support.plurals import listed

NetworkName = Annotated[str, AfterValidator(network_name)]
LayerName = Annotated[str, AfterValidator(layer_name)]
Experiment = Literal[
    "pretraining",
    "label_curve",
    "transfer",
    "source_accuracy",
    "regularisation",
    "penalty_sweep",
    "shrinkage",
    "feature_maps",
    "reconstructions",
]
SaliencyMethod = Literal["gradient", "integrated_gradients", "grad_cam", "occlusion"]
Side = Annotated[int, Field(ge=8, le=512)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Penalty = Annotated[float, Field(ge=0)]


type Changes = dict[str, Any]
"""Values that replace the run's, nested as in `params.yaml`."""


def _networks(flag: str) -> str:
    return listed(networks_with(flag))


class Preprocess(Section):
    registration: Literal["affine", "diffeomorphic", "mni", "none"] = "diffeomorphic"
    """diffeomorphic or affine, to MNI space; mni if scans are in it; none if they share a grid."""
    shape: tuple[Side, Side, Side] = (120, 160, 120)
    """Voxels of the grid that registered scans are resampled to."""
    input: Literal["t1", "grey_matter"] = "t1"
    """What the models see: t1, or grey_matter, a Jacobian-modulated grey-matter map."""
    brain_mask: bool = True
    """Show the models only the brain; false keeps scalp, face and neck, as the paper does."""
    orientation: str | None = None
    """Where the voxel axes point, such as RAS or ASL, for scans whose header does not say."""

    @field_validator("orientation")
    @classmethod
    def _check_orientation(cls, codes: str | None) -> str | None:
        return None if codes is None else axis_codes(codes)


def axis_codes(text: str) -> str:
    """Upper-case `text`, having checked that it gives each voxel axis a direction of its own."""
    codes = text.upper()
    if len(codes) != 3 or not all(set(codes) & set(axis) for axis in ("LR", "AP", "SI")):
        raise ValueError("give three letters, one each of L/R, A/P and S/I, such as RAS")
    return codes


class CrossValidation(Section):
    folds: int = Field(default=5, ge=2)
    """Outer folds, by subject."""
    repeats: int = Field(default=1, ge=1)
    """How often the folds are drawn anew."""
    inner_folds: int = Field(default=5, ge=0)
    """Inner folds that choose among the values under `search`; under 2, nothing is searched."""
    holdout: float = Field(default=0.2, ge=0, lt=1)
    """Fraction of subjects that nothing is fitted on, chosen by a hash of the ID."""
    group_by: Heading | None = None
    """A column, such as site or family, whose subjects stay together in a fold or the hold-out."""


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
    """Passes over the pMCI and sMCI scans, from the AD vs NC classifier; 0 applies it unchanged."""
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


class Ablation(Section):
    models: tuple[NetworkName, ...] | None = Field(default=None, min_length=1)
    """Which of `models` label_curve, regularisation and penalty_sweep take; null takes all."""
    labels: tuple[Annotated[int, Field(ge=6)], ...] = Field(default=(10, 20, 40, 80), min_length=1)
    """Numbers of labelled training subjects that label_curve tries, besides all of them."""
    penalties: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        default=(1e-5, 1e-4, 1e-3, 1e-2), min_length=1
    )
    """Factors that penalty_sweep tries for L1, for L2 and for both."""


class Saliency(Section):
    methods: tuple[SaliencyMethod, ...] = Field(
        default=("gradient", "integrated_gradients", "grad_cam", "occlusion"), min_length=1
    )
    """Any of gradient, integrated_gradients, grad_cam, occlusion; the first gives regions.csv."""
    scans: int = Field(default=10, ge=1)
    """Scans of each class that the costly methods and the checks take, spread over the folds."""


class Shrinkage(Section):
    supervoxels: int = Field(default=200, ge=2)
    """About how many segments the shrinkage experiment cuts a scan into; each costs one pass."""
    threshold: float = Field(default=0.8, gt=0, le=1)
    """Fraction of the map's peak from which a voxel is marked."""


class Promotion(Section):
    min_auc: float = Field(default=0.5, ge=0, lt=1)
    """What the out-of-fold AUC's whole interval, and the hold-out AUC, must lie above.
    A regression has to beat predicting the mean instead."""
    margin: float = Field(default=0.01, ge=0, le=1)
    """A loss of AUC or skill, summed over promotions, that passes even if more than noise."""
    min_subjects: int = Field(default=5, ge=1)
    """Subjects that each class needs on the hold-out, and in common with the champion.
    A regression needs twice as many."""
    beat_demographics: bool = True
    """Require a better out-of-fold score than age and sex give, on the subjects who have them."""


class Settings(Section):
    """All settings of a run."""

    name: str = Field(default="neurocae", pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")
    """Names the MLflow experiment, and each registered model as <name>-<task>."""
    seed: int = Field(default=0, ge=0)
    """Every random draw derives from it. It does not move the hold-out."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """auto takes CUDA where there is one, else the CPU."""
    targets: dict[TargetName, Target] = Field(default={})
    """Tasks of your own, as NAME: {column: …, classes: […]}; without classes, a number."""
    tasks: tuple[str, ...] | None = None
    """null runs the targets, and ad_vs_nc and pmci_vs_smci where it can; [] only pretrains."""
    covariates: tuple[Heading, ...] = ()
    """Columns of the cohort table that the models use beside the scan, such as mmse or apoe."""
    confounds: tuple[Heading, ...] = ()
    """Columns, such as age, sex or site, that are regressed out of the features in each fold."""
    start_from: str | None = Field(default=None, min_length=1)
    """An encoder or a model to start from, with its preprocessing: models:/… or a folder."""
    models: tuple[NetworkName, ...] = Field(default=("nae",), min_length=1)
    """Networks to train, yours as module.Class; the best in cross-validation is registered."""
    experiments: tuple[Experiment, ...] = ()
    """The paper's experiments to add, such as pretraining or shrinkage: see docs/papers.md."""
    preprocess: Preprocess = Preprocess()
    cv: CrossValidation = CrossValidation()
    pretrain: Pretrain = Pretrain()
    finetune: Finetune = Finetune()
    transfer: Transfer = Transfer()
    training: Training = Training()
    weights: Weights = Weights()
    search: Search = Search()
    augment: Augment = Augment()
    ablation: Ablation = Ablation()
    saliency: Saliency = Saliency()
    shrinkage: Shrinkage = Shrinkage()
    promotion: Promotion = Promotion()

    @field_validator("tasks", "models", "experiments", mode="before")
    @classmethod
    def _deduplicate_names(cls, names: object) -> object:
        if isinstance(names, str):
            names = names.split(",")
        if isinstance(names, list | tuple):
            given = (str(name).strip() for name in names)
            # The case of a module.Class matters.
            return list(dict.fromkeys(name if "." in name else name.lower() for name in given))
        return names

    @field_validator("targets")
    @classmethod
    def _sources_exist(cls, targets: dict[str, Target]) -> dict[str, Target]:
        known = BUILT_IN_TARGETS | targets
        sources = [name for name, target in known.items() if not target.transfer_from]
        if any(it.transfer_from not in (None, *sources) for it in known.values()):
            raise ValueError(f"Choose transfer_from from {', '.join(sources)}")
        return targets

    @field_validator("tasks")
    @classmethod
    def _tasks_exist(cls, tasks: tuple[str, ...] | None, about: ValidationInfo) -> Any:
        known = BUILT_IN_TARGETS | about.data.get("targets", {})
        if "targets" in about.data and not known.keys() >= set(tasks or ()):
            raise ValueError(f"Choose from {', '.join(known)}, or add it under targets")
        return tasks

    def changed(self, changes: Changes) -> "Settings":
        """Return a copy with some values replaced. Those in a section are validated."""
        update = dict(changes)
        for name, values in changes.items():
            if isinstance(section := getattr(self, name), Section):
                update[name] = type(section)(**dict(section) | values)
        return self.model_copy(update=update)

    def without_promotion(self) -> dict[str, Any]:
        """Dump all settings but `promotion`, which judges a run and does not affect it."""
        return self.model_dump(mode="json", exclude={"promotion"})

    def candidates(self, step: str = "finetune") -> list[Changes]:
        """List the grid that the inner folds choose from; empty where nothing is searched."""
        lists = self.search.lists()
        if self.cv.inner_folds < 2 or not lists:
            return []
        grid = []
        for values in product(*lists.values()):
            changes: Changes = {}
            for searched, value in zip(lists, values, strict=True):
                for name in ("l1", "l2") if searched == "penalty" else (searched,):
                    section = SEARCHABLE[name][0]
                    changes.setdefault(step if section == "fit" else section, {})[name] = value
            grid.append(changes)
        return grid

    @classmethod
    def optional_keys(cls, key: str) -> list[str]:
        """List the valid keys beside `key` that exist only once they are set."""
        section, _, rest = key.partition(".")
        if section == "targets":
            name = rest.partition(".")[0] or "NAME"
            return [f"targets.{name}.{field}" for field in Target.model_fields]
        return [f"search.{name}" for name in SEARCHABLE] if section == "search" else []
