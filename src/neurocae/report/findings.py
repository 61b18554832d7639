"""A finding of the verdict, and the wording of the numbers behind one."""

from collections.abc import Mapping
from dataclasses import dataclass

from neurocae.cohort.tasks import Task
from neurocae.report.formatting import number, signed, span

ROUNDING = 1e-9
UNCLEAR = "no clear difference"


@dataclass(frozen=True)
class Finding:
    """A claim, the numbers behind it, and whether it is shown as a warning."""

    claim: str
    evidence: str
    warning: bool

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}"


def interpret_difference(task: Task, low: float, high: float) -> str:
    """Say what the confidence interval of a difference in the task's metric shows."""
    least, most = sorted((task.merit(low), task.merit(high)))
    if least > ROUNDING:
        return "better"
    return "worse" if most < -ROUNDING else UNCLEAR


def with_interval(estimate: Mapping[str, float], decimals: int = 2, *, named: bool = False) -> str:
    """Write `0.90 (0.85–0.95)`. `named` says what the brackets hold."""
    limits = span(estimate["low"], estimate["high"], decimals)
    return f"{number(estimate['value'], decimals)} ({'95% CI ' if named else ''}{limits})"


def difference(value: float, low: float, high: float, decimals: int) -> str:
    return f"{signed(value, decimals)} ({signed(low, decimals)} to {signed(high, decimals)})"
