"""Every setting, with its default and meaning. `params.yaml` and the docs are made from this."""

from itertools import product
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
    field_validator,
)

from neurocae.config.network_table import network_name
from neurocae.config.section import Section
from neurocae.config.targets import BUILT_IN_TARGETS, Heading, Target, TargetName
from neurocae.config.training_schema import (
    SEARCHABLE,
    Augment,
    Finetune,
    Pretrain,
    Search,
    Training,
    Transfer,
    Weights,
)

NetworkName = Annotated[str, AfterValidator(network_name)]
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


type Changes = dict[str, Any]
"""Values that replace the run's, nested as in `params.yaml`."""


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
        return dict(sorted(targets.items()))  # YAML writers reorder them, which must not matter.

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
