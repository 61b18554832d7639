"""A job, the folders and callbacks that it is given, and what it reports back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from neurocae.config.schema import Changes


@dataclass(frozen=True)
class Job:
    """One run of a step. `plan.json` stores these fields under these names."""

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
    def is_fit(self) -> bool:
        """Whether it trains a network in one fold."""
        return bool(self.model)

    @property
    def name(self) -> str:
        """For a fit, also its folder in the run folder."""
        if not self.is_fit:
            return self.step
        parts = self.step, self.task, self.arm, f"repeat-{self.repeat}-fold-{self.fold}"
        return "/".join(part for part in parts if part)


@dataclass(frozen=True)
class Work:
    """The folders and callbacks that the runner gives a step."""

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
    """The results of a job that are logged to MLflow."""

    metrics: dict[str, float] = field(default_factory=dict)
    curves: list[dict[str, float]] = field(default_factory=list)
    params: dict[str, str] = field(default_factory=dict)
    artifacts: list[str] = field(default_factory=list)
    """Files, relative to the run folder."""
    verdict: str = ""
    """For the run's description, in Markdown."""
