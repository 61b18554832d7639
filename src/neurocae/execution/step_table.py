"""The table of steps. The commands, `dvc.yaml` and the plan are all made from it.

A step's code is the function of its name in `neurocae/steps/<name>.py`. This file imports none of
them, so that `--help` is quick and a finished job costs no imports.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

lazy import pandas as pd

from neurocae.execution import layout
lazy from neurocae.config import Settings
lazy from neurocae.execution.registration import publish, report_context
lazy from neurocae.execution.study import Study
lazy from neurocae.tracking.runs import Run

# Aliases, because a dataclass would evaluate these annotations and so import the modules.
type KeyParts = Callable[[Settings, pd.DataFrame], tuple[Any, ...]]
type Hook[Result] = Callable[[Study, Run], Result]


@dataclass(frozen=True)
class Step:
    name: str
    help: str
    """The command's line in `neurocae --help`."""
    outputs: tuple[str, ...]
    """Its files and folders in the run folder. DVC's next stage watches the first."""
    per_fold: bool = False
    """Whether it fits networks in each fold, as `fold_fits.py` plans. Others have a single job."""
    needs: tuple[str, ...] = ()
    """The earlier steps, after `plan`, whose outputs a single job reads."""
    needs_labels: bool = True
    """False gives it a job also in a study that only pretrains an encoder."""
    reads: KeyParts | None = None
    """Picks the settings and scan columns that go into its job's key. By default all do."""
    context: Hook[dict[str, Any]] | None = None
    """Gives keyword arguments that come from MLflow, and so are not known to the plan."""
    after: Hook[None] | None = None
    """Is called after the job, even when that was finished already."""

    @property
    def module(self) -> str:
        return f"neurocae.steps.{self.name}"


def _evaluate_reads(settings: Settings, scans: pd.DataFrame) -> tuple[Any, ...]:
    # The labels, covariates and confounds are in the keys of the fits.
    return settings.models, settings.seed, scans[["subject", "key", "diagnosis", "age", "sex"]]


def _saliency_reads(settings: Settings, scans: pd.DataFrame) -> tuple[Any, ...]:
    drawn = sorted({"shrinkage", "feature_maps", "reconstructions"} & set(settings.experiments))
    shrinkage = settings.shrinkage.model_dump() if "shrinkage" in drawn else None
    return settings.saliency.model_dump(), drawn, shrinkage, bool(scans["simulated"].any())


_IN_ORDER = (
    Step("preprocess", "Normalise the scans and check their quality.", ("preprocessed",)),
    Step(
        "plan",
        "Split the subjects, list the jobs and estimate their time.",
        ("plan", layout.SPLITS),
    ),
    Step(
        "pretrain",
        "Train each fold's autoencoder or, on a cohort without labels, one encoder.",
        ("pretrain",),
        per_fold=True,
    ),
    Step("finetune", "Train each fold's network for each task.", ("finetune",), per_fold=True),
    Step(
        "transfer",
        "Train a task from another's networks, as pMCI vs sMCI from AD vs NC.",
        ("transfer",),
        per_fold=True,
    ),
    Step(
        "evaluate",
        "Write predictions and metrics, beside the baselines'.",
        (layout.EVALUATION, layout.PREDICTIONS, layout.METRICS),
        needs=("finetune", "transfer"),
        reads=_evaluate_reads,
    ),
    Step(
        "saliency",
        "Write saliency maps and rank their regions.",
        ("saliency",),
        needs=("pretrain", "finetune", "transfer", "evaluate"),
        reads=_saliency_reads,
    ),
    Step(
        "report",
        "Write report.html.",
        (layout.REPORT, layout.TIMINGS, "figures", "tables"),
        needs=("pretrain", "finetune", "transfer", "evaluate", "saliency"),
        context=lambda study, run: report_context(study, run),
    ),
    Step(
        "register",
        "Register each task's best network as the challenger.",
        ("models",),
        needs=("pretrain", "finetune", "transfer", "evaluate", "report"),
        needs_labels=False,
        after=lambda study, run: publish(study, run),
    ),
)

STEPS = {step.name: step for step in _IN_ORDER}
"""In the order in which they run."""


def steps_until(last: str | None) -> list[Step]:
    """The steps up to and including `last`; all of them for None."""
    steps = list(STEPS.values())
    return steps[: list(STEPS).index(last) + 1] if last else steps


def planned_steps() -> list[Step]:
    """The steps whose jobs `plan` lists: all that come after it."""
    return steps_until(None)[len(steps_until("plan")) :]
