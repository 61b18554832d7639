"""`init` and `reproduce`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from neurocae.cli.options import Overrides, Preset
from neurocae.support.progress import say
lazy from neurocae.config.listing import initial_params
lazy from neurocae.steps.drivers.dvc_stages import COHORT, dvc_yaml
lazy from neurocae.steps.registry import reproduce as step
lazy from neurocae.storage.study_folder import make_study_folder
lazy from neurocae.support.spreadsheets import to_csv


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path(),
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Make a study folder for git and DVC: params.yaml, dvc.yaml and .dvcignore."""
    params = initial_params(preset, overrides or ())
    for name in make_study_folder(folder, {"params.yaml": params, "dvc.yaml": dvc_yaml()}):
        say(f"Kept {folder / name} as it is.")
        if name == "params.yaml" and (preset or overrides):
            say("--preset and --set apply only to a new one: delete it, and run this again.")
    say(
        f"The study is in {folder}. Put the scans under data/ and their table at {COHORT} "
        "(or try `neurocae simulate data`), then run `dvc add data` and `dvc repro` there, and "
        "commit with git."
    )


def reproduce(
    model: Annotated[str, typer.Argument(help="models:/NAME/VERSION or models:/NAME@ALIAS.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the new run.")],
    tolerance: Annotated[
        float, typer.Option(min=0, help="The largest difference in a metric that counts as none.")
    ] = 1e-6,
) -> None:
    """Fetch a registered version's data and settings, train again, and compare the metrics."""
    result = step.reproduce(model, out)
    sys.stdout.write(to_csv(result.table))
    if result.largest_difference <= tolerance:
        say(f"The metrics of {model} are reproduced.")
        return
    say(
        f"The metrics differ by up to {result.largest_difference:.3g}. Runs repeat exactly with "
        "the same code, CPU model and number of threads (OMP_NUM_THREADS)."
    )
    raise typer.Exit(1)
