"""`neurocae import`: from a study's download to a cohort table."""

from pathlib import Path
from typing import Annotated

import typer

from neurocae.cohort.label_rules import Rules
from neurocae.support.progress import say
lazy from neurocae.cohort.importers import import_study, save_import


def import_(
    source: Annotated[
        Path, typer.Argument(help="An ADNI, OASIS, BIDS or CAPS folder, or any folder of scans.")
    ],
    out: Annotated[Path, typer.Option(help="The cohort table to write or update.")] = Path(
        "cohort.csv"
    ),
    table: Annotated[
        list[Path] | None,
        typer.Option(help="A table of diagnoses; repeatable. Default: those in or beside SOURCE."),
    ] = None,
    horizon: Annotated[
        float, typer.Option(help="Months within which MCI must become dementia to be pMCI.")
    ] = Rules.horizon,
    window: Annotated[
        float, typer.Option(help="Days allowed between a scan and its diagnosis.")
    ] = Rules.window,
    min_age: Annotated[
        float, typer.Option(help="OASIS subjects under this age stay unlabelled.")
    ] = Rules.min_age,
) -> None:
    """Join a study's scans to their diagnoses, and write the cohort table."""
    imported = import_study(source, table or (), horizon=horizon, window=window, min_age=min_age)
    saved, changes = save_import(imported, out)
    say("\n".join([*saved.summary(), *changes, f"Wrote {out}."]))
