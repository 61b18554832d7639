"""Every setting, with its default and meaning. `params.yaml` and the docs are made from this."""

from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    create_model,
    field_validator,
)

from neurocae.config.network_table import layer_name, network_name, networks_with
from neurocae.support.plurals import listed

TaskName = Literal[
    "ad_vs_nc", "pmci_vs_nc", "smci_vs_nc", "pmci_vs_ad", "smci_vs_ad", "pmci_vs_smci", "ad_mci_nc"
]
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


type Changes = dict[str, dict[str, Any]]
"""Section → setting → the value that replaces the run's."""


def _networks(flag: str) -> str:
    return listed(networks_with(flag))


class Section(BaseModel):
    """The base of every group of settings: frozen, and strict about unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _split_lists(cls, value: object, about: ValidationInfo) -> object:
        kind = cls.model_fields[str(about.field_name)].annotation
        if tuple not in map(get_origin, (kind, *get_args(kind))):
            return value
        if not isinstance(value, str):
            return [value] if isinstance(value, int | float) else value
        parts = [part.strip() for part in value.split(",")]
        if about.field_name not in ("shape", "labels") and any(part.isdigit() for part in parts):
            raise ValueError("That may be a decimal comma. Write points and brackets: [0, 0.5]")
        return parts


class Preprocess(Section):
    registration: Literal["affine", "diffeomorphic", "none"] = "diffeomorphic"
    """diffeomorphic or affine, to MNI space; none for scans that already share a grid."""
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


class Search(Section):
    dropout: tuple[Dropout, ...] = ()
    """Values of training.dropout that the inner folds choose among."""
    penalty: tuple[Penalty, ...] = ()
    """Values for both training.l1 and training.l2 that the inner folds choose among."""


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
    """What the out-of-fold AUC's whole interval, and the hold-out AUC, must lie above."""
    margin: float = Field(default=0.01, ge=0, le=1)
    """A loss of AUC, summed over promotions, that passes even where it is more than noise."""
    min_subjects: int = Field(default=5, ge=1)
    """Subjects that each class needs on the hold-out, and in common with the champion."""
    beat_demographics: bool = True
    """Require a higher out-of-fold AUC than age and sex give, on the subjects who have them."""


class Settings(Section):
    """All settings of a run."""

    name: str = Field(default="neurocae", pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")
    """Names the MLflow experiment, and each registered model as <name>-<task>."""
    seed: int = Field(default=0, ge=0)
    """Every random draw derives from it. It does not move the hold-out."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """auto takes CUDA where there is one, else the CPU."""
    tasks: tuple[TaskName, ...] | None = Field(default=None, min_length=1)
    """null runs ad_vs_nc and pmci_vs_smci, each where the cohort has its classes."""
    models: tuple[NetworkName, ...] = Field(default=("nae",), min_length=1)
    """Networks to train, yours as module.Class; the best by cross-validated AUC is registered."""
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

    def changed(self, changes: Changes) -> "Settings":
        """Return a validated copy with some values replaced."""
        old = {name: getattr(self, name) for name in changes}
        return self.model_copy(
            update={name: type(it)(**dict(it) | changes[name]) for name, it in old.items()}
        )

    def without_promotion(self) -> dict[str, Any]:
        """Dump all settings but `promotion`, which judges a run and does not affect it."""
        return self.model_dump(mode="json", exclude={"promotion"})

    def candidates(self) -> list[Training]:
        """List the grid that the inner folds choose from; empty where nothing is searched."""
        if self.cv.inner_folds < 2 or not (self.search.dropout or self.search.penalty):
            return []
        dropouts = [{"dropout": ratio} for ratio in self.search.dropout] or [{}]
        penalties = [{"l1": factor, "l2": factor} for factor in self.search.penalty] or [{}]
        return [self.training.model_copy(update=a | b) for a in dropouts for b in penalties]
