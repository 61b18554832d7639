"""The commands that make a cohort: `import` and `simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from neurocae.cohort.label_rules import LabelRules
from neurocae.support.errors import UserError
from neurocae.support.progress import say
lazy from neurocae.cohort.importers import import_study, save_import
lazy from neurocae.cohort.importers.tool_images import is_in_mni
lazy from neurocae.cohort.phantom import PLANTED_STRUCTURES
lazy from neurocae.cohort.planting import Disease, HealthyHead, plant_cohort
lazy from neurocae.cohort.simulate import simulate_cohort
lazy from neurocae.inference.scan_listing import list_scans

DEMO_SUBJECTS = 120
PLANTED_LOSS = 0.15


def import_(
    source: Annotated[
        Path,
        typer.Argument(help="ADNI, OASIS, BIDS, CAPS, fMRIPrep, CAT12 or any folder of scans."),
    ],
    out: Annotated[Path, typer.Option(help="The cohort table to write or update.")] = Path(
        "cohort.csv"
    ),
    table: Annotated[
        list[Path] | None,
        typer.Option(help="A table of subjects; repeatable. Default: those in or beside SOURCE."),
    ] = None,
    horizon: Annotated[
        float, typer.Option(help="Months within which MCI must become dementia to be pMCI.")
    ] = LabelRules.horizon,
    window: Annotated[
        float, typer.Option(help="Days allowed between a scan and its diagnosis.")
    ] = LabelRules.window,
    min_age: Annotated[
        float, typer.Option(help="OASIS subjects under this age stay unlabelled.")
    ] = LabelRules.min_age,
    mni: Annotated[
        Literal["t1", "grey_matter"] | None,
        typer.Option(help="Take these images in MNI space, from CAPS, fMRIPrep or CAT12 output."),
    ] = None,
) -> None:
    """Join a study's scans to their diagnoses and other columns, and write the cohort table."""
    rules = {"horizon": horizon, "window": window, "min_age": min_age}
    imported = import_study(source, table or (), mni=mni, **rules)
    if mni and not all(is_in_mni(Path(path), mni) for path in imported.cohort["path"]):
        raise UserError(
            f"--mni {mni} fits no image that CAPS, fMRIPrep or CAT12 has written in {source}, or "
            "a table's paths name others. Leave the option out."
        )
    saved, changes = save_import(imported, out)
    say("\n".join([*saved.summary(), *changes, f"Wrote {out}."]))


def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where cohort.csv and scans/ go.")],
    subjects: Annotated[
        int | None,
        typer.Option(min=1, max=100_000, help=f"Default: {DEMO_SUBJECTS}, or all of --heads."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    effect: Annotated[
        float, typer.Option(min=0, max=2, help="Size of the planted atrophy; 0 is no disease.")
    ] = 1.0,
    voxel: Annotated[float, typer.Option(min=1, max=4, help="Voxel size in mm.")] = 3.0,
    heads: Annotated[
        Path | None,
        typer.Option(help="A folder or a table of healthy T1 scans, to plant disease in half of."),
    ] = None,
    region: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="With --heads: an AAL3 region such as Angular_L, or cortex; repeatable. "
            "Default: Hippocampus and Amygdala.",
        ),
    ] = None,
    loss: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            help="With --heads: the fraction of grey matter that turns to CSF. "
            f"Default: {PLANTED_LOSS} times --effect.",
        ),
    ] = None,
) -> None:
    """Make a simulated cohort, with atrophy planted in made-up heads or in your own."""
    if heads is None:
        if region or loss is not None:
            raise UserError("--region and --loss are for your own heads. Add --heads FOLDER.")
        subjects = subjects or DEMO_SUBJECTS
        table = simulate_cohort(folder, subjects=subjects, seed=seed, effect=effect, voxel_mm=voxel)
        say(f"Wrote {subjects} simulated subjects: {table}")
        return
    if folder.resolve().is_relative_to(heads.resolve()):
        raise UserError(f"{folder} lies among the heads in {heads}. Choose another folder.")
    loss = PLANTED_LOSS * effect if loss is None else loss
    disease = Disease(tuple(region or PLANTED_STRUCTURES), loss)
    healthy = [
        HealthyHead(scan.subject_id or scan.name, scan.path, scan.orientation)
        for scan in list_scans([heads])
        if not scan.rejection
    ]
    cohort = plant_cohort(folder, healthy[:subjects], disease, seed=seed)
    say(f"Wrote {len(cohort)} real heads, half with a simulated disease: {folder / 'cohort.csv'}")
