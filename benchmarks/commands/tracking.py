"""What MLflow adds to the fits. As a program, it is `neurocae` with its fits timed."""

import atexit
import inspect
import sys
import time
from argparse import Namespace
from dataclasses import replace
from typing import Any

lazy from mlflow import MlflowClient

from benchmarks.commands.bench import Bench, Usage, print_row, set_options, under
from benchmarks.commands.steps import describe
lazy from neurocae.cli.app import main
lazy from neurocae.execution import runner
lazy from neurocae.execution.job import Job

_DEFAULT_FITS = set_options("preprocess.registration=none", "cv.folds=2", "tasks=ad_vs_nc")


def tracking(bench: Bench, options: Namespace) -> None:
    bench.write_cohort("cohort", options.tracked_subjects, options.grid)
    given = describe(options.tracked_subjects, options.grid)

    def measure(store: str, seed: int, env: dict[str, str]) -> None:
        command = "finetune", "cohort", "--out=out", *_DEFAULT_FITS, f"--set=seed={seed}"
        usage = replace(bench, env=env).run(sys.executable, "-m", __name__, *command)
        fitting, logging = map(float, usage.output.split())
        percent = 100 * logging / (fitting - logging)
        target = (
            f"{percent:.1f}% of {fitting - logging:.0f} s of training; {under(3, percent, '%')}"
        )
        print_row(f"MLflow's logging, {store}", given, Usage(logging), target)

    measure("SQLite", 0, {})
    with bench.server("neurocae", "ui", ready="/health") as address:
        measure("a server", 1, {"MLFLOW_TRACKING_URI": address})


def _time_the_fits() -> None:
    """On exit, print the seconds in fits, and those of them in MLflow's client."""
    totals = {"fitting": 0.0, "logging": 0.0}
    running: list[str] = []

    def timed(kind: str, function: Any, *arguments: Any, **options: Any) -> Any:
        running.append(kind)
        started = time.perf_counter()
        try:
            return function(*arguments, **options)
        finally:
            totals[running.pop()] += time.perf_counter() - started

    def in_fits(method: Any) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            if running == ["fitting"]:
                return timed("logging", method, *arguments, **options)
            return method(*arguments, **options)

        return call

    def run_job(job: Job, *arguments: Any, **options: Any) -> Any:
        if job.is_fit:
            return timed("fitting", untimed, job, *arguments, **options)
        return untimed(job, *arguments, **options)

    untimed, runner.run_job = runner.run_job, run_job
    for name, method in list(vars(MlflowClient).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(MlflowClient, name, in_fits(method))
    atexit.register(lambda: print(*totals.values()))


if __name__ == "__main__":
    _time_the_fits()
    main()
