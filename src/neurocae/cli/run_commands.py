"""The commands that run steps: `run`, each single step, `demo` and `init`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from neurocae.cli.cohort_commands import simulate
from neurocae.cli.options import Overrides, Params, Preset, read_settings
from neurocae.execution.step_table import STEPS
from neurocae.support.errors import UserError
from neurocae.support.files import read_json
from neurocae.support.progress import say
lazy from neurocae.config import load_settings
lazy from neurocae.config.listing import initial_params
lazy from neurocae.drivers.dvc_stages import COHORT, dvc_yaml
lazy from neurocae.drivers.local import run_fold, run_steps
lazy from neurocae.execution import layout
lazy from neurocae.execution.run_folder import RunFolder
lazy from neurocae.execution.study import Study
lazy from neurocae.steps.preprocess import local_scans
lazy from neurocae.storage.versioned_data import make_study_folder


def command_until(step: str | None) -> Callable[..., None]:
    """The command that runs every step up to `step`, or all of them."""
    trains = step is None or STEPS[step].per_fold

    def command(
        cohort: Annotated[
            Path, typer.Argument(help="The cohort table, or an ADNI, OASIS or BIDS folder.")
        ],
        out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for all results.")],
        preset: Preset = None,
        params: Params = None,
        overrides: Overrides = None,
        fold: Annotated[
            int | None,
            typer.Option(
                metavar="K",
                help="Only train this outer fold, from 0, so that folds can run side by side.",
                hidden=not trains,
            ),
        ] = None,
    ) -> None:
        settings = read_settings(preset, params, overrides)
        if fold is not None:
            if not trains:
                raise UserError(f"--fold is for `run` and the steps that train, not for {step}.")
            run_fold(local_scans(cohort, out), out, settings, fold, until=step)
            return
        run_steps(local_scans(cohort, out), out, settings, until=step)
        if step in (None, "register"):
            _summarise(out)

    return command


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
    study = Study(RunFolder(out))
    simulated = " on simulated data" if study.simulated else ""
    for task in study.tasks:
        models, metric = read_json(out / layout.METRICS)[task.name], task.metric
        figures = [f"{name} {model['cv'][metric]['value']:.2f}" for name, model in models.items()]
        say(f"{task.name}, cross-validated {metric.upper()}{simulated}: {', '.join(figures)}")
    if study.tasks:
        say(f"The report is {out / layout.REPORT}. `neurocae ui` shows the runs.")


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
