"""A unit of work, what it is handed, and what it reports back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neurocae.config import Settings

STEPS = (
    "preprocess",
    "plan",
    "pretrain",
    "finetune",
    "transfer",
    "evaluate",
    "saliency",
    "report",
    "register",
)
FITS = ("pretrain", "finetune", "transfer")

type Changes = dict[str, dict[str, Any]]
"""Section → setting → the value that replaces the run's."""


def changed(settings: Settings, changes: Changes) -> Settings:
    sections = {name: getattr(settings, name) for name in changes}
    return settings.model_copy(
        update={name: type(old)(**dict(old) | changes[name]) for name, old in sections.items()}
    )


@dataclass(frozen=True)
class Job:
    step: str
    key: str
    """A hash of all that the result depends on: content, settings, code and the inputs' keys."""
    inputs: list[str] = field(default_factory=list)
    """Names of the jobs whose output it reads."""
    task: str = ""
    model: str = ""
    repeat: int = 0
    fold: int = 0
    scans: int = 0
    """How many scans a fit will train on, counting every epoch."""
    inner_fits: int = 0
    """How many more networks its search trains."""
    arm: str = ""
    """The network's name, with a suffix where an experiment fits it differently."""
    changes: Changes = field(default_factory=dict)
    scores: list[str] = field(default_factory=list)
    """The arms whose predictions it gives."""
    labels: int | None = None
    """The most subjects whose labels a classifier may learn from."""

    @property
    def name(self) -> str:
        """For a fit, also its folder in the run folder."""
        if self.step not in FITS:
            return self.step
        parts = self.step, self.task, self.arm, f"repeat-{self.repeat}-fold-{self.fold}"
        return "/".join(part for part in parts if part)


@dataclass(frozen=True)
class Work:
    """What the runner lends a step."""

    out: Path
    """An empty folder, laid out like the run folder, into which it moves when the step is done."""
    checkpoints: Path
    """A folder that outlives an interruption."""
    on_checkpoint: Callable[[Path], None]
    on_scans: Callable[[int], None]
    on_epoch: Callable[[list[dict[str, float]]], None]

    def written(self) -> list[str]:
        """The files so far, by their names in the run folder."""
        files = sorted(file for file in self.out.rglob("*") if file.is_file())
        return [file.relative_to(self.out).as_posix() for file in files]


@dataclass(frozen=True)
class Outcome:
    """What a step wants tracked."""

    metrics: dict[str, float] = field(default_factory=dict)
    curves: list[dict[str, float]] = field(default_factory=list)
    params: dict[str, str] = field(default_factory=dict)
    artifacts: list[str] = field(default_factory=list)
    """Files, relative to the run folder."""
    verdict: str = ""
    """For the run's description, in Markdown."""
