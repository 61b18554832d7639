"""`run`, the commands of single steps, `simulate` and `demo`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from neurocae.cli.options import Overrides, Params, Preset, read_settings
from neurocae.support.errors import UserError
from neurocae.support.files import read_json
from neurocae.support.progress import say
lazy from neurocae.cohort.phantom import PLANTED_STRUCTURES
lazy from neurocae.cohort.planted_cohort import HealthyHead, plant_cohort
lazy from neurocae.cohort.planting import Disease
lazy from neurocae.cohort.simulate import simulate_cohort
lazy from neurocae.config import load_settings
lazy from neurocae.inference.listing import list_scans
lazy from neurocae.steps.drivers.local import local_scans, run_steps
lazy from neurocae.steps.jobs import layout

STEP_HELP = {
    "preprocess": "Normalise the scans and check their quality.",
    "plan": "Split the subjects, list the jobs and estimate their time.",
    "pretrain": "Train each fold's autoencoder.",
    "finetune": "Train each fold's classifiers.",
    "transfer": "Train pMCI vs sMCI from the AD vs NC classifiers.",
    "evaluate": "Write predictions and metrics, beside the reference models'.",
    "saliency": "Write saliency maps and rank their regions.",
    "report": "Write report.html.",
    "register": "Register each task's best network as the challenger.",
}
DEMO_SUBJECTS = 120
PLANTED_LOSS = 0.15


def command_until(step: str) -> Callable[..., None]:
    def command(
        cohort: Annotated[
            Path, typer.Argument(help="The cohort table, or an ADNI, OASIS or BIDS folder.")
        ],
        out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for all results.")],
        preset: Preset = None,
        params: Params = None,
        overrides: Overrides = None,
    ) -> None:
        settings = read_settings(preset, params, overrides)
        run_steps(local_scans(cohort, out), out, settings, until=step)
        if step == "register":
            _summarise(out)

    return command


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


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path("demo"),
    overrides: Overrides = None,
) -> None:
    """Simulate a small cohort, then run every step on it."""
    settings = load_settings(preset="demo", overrides=overrides or ())
    simulate(folder / "data")
    out = folder / "out"
    run_steps(local_scans(folder / "data", out), out, settings)
    _summarise(out)


def _summarise(out: Path) -> None:
    simulated = " on simulated data" * read_json(out / layout.PLAN)["simulated"]
    for task, models in read_json(out / layout.METRICS).items():
        figures = [f"{name} {model['cv']['auc']['value']:.2f}" for name, model in models.items()]
        say(f"{task}, cross-validated AUC{simulated}: {', '.join(figures)}")
    say(f"The report is {out / layout.REPORT}. `neurocae ui` shows the runs.")
