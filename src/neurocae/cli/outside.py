"""`test`."""

from pathlib import Path
from typing import Annotated

import typer

from neurocae.cli.options import ModelSource
from neurocae.support.progress import say
lazy from neurocae.report.verdict import verdict
lazy from neurocae.steps.jobs import layout
lazy from neurocae.steps.outside.run import score_outside
lazy from neurocae.training.device import use_whole_machine


def test(
    model: ModelSource,
    cohort: Annotated[
        Path, typer.Argument(help="Another study's table, or its ADNI, OASIS or BIDS folder.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder of its own for the results.")],
) -> None:
    """Score a model on an outside cohort, with the same metrics and report."""
    use_whole_machine()
    for finding in verdict(score_outside(model, cohort, out)):
        say(str(finding))
    say(f"The report is {out / layout.REPORT}.")
