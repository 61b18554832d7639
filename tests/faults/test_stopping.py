"""`kill -9`, Ctrl-C and SIGTERM, and then the same command."""

import os
import random
import shutil
import signal
import threading
from itertools import cycle
from pathlib import Path

import pytest
from alembic.operations import Operations
from mlflow import MlflowClient
from sqlalchemy.engine.default import DefaultDialect

from neurocae.cli import run_commands
from neurocae.drivers import local
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.step_table import STEPS
from neurocae.execution.study import Study
from neurocae.preprocessing import cache_filling
from neurocae.tracking.model_loading import load_model
from neurocae.tracking.runs import Run
from neurocae.training.optimiser import Optimiser
from tests.faults.outcomes import client, fits, outcome, runs, statuses, versions
from tests.faults.processes import Moments, before, forked, kill

SEED = int(os.environ.get("NEUROCAE_FAULT_SEED", "0"))


def to_the_group(number):
    """As a terminal or a scheduler does: the workers get it too."""
    return lambda *_, **__: os.killpg(0, number)


def signalled(step, moment, number):
    def fault(patch):
        # A signal may take a moment to arrive, and the run must not end before it does.
        before(patch, run_commands, "_summarise", lambda *_: threading.Event().wait())
        Moments(step, moment, to_the_group(number))(patch)

    return fault


def moment_in(step, undisturbed, chance):
    """A fit's is in the first fold, which leaves the next step something to be stopped in."""
    return chance.randint(
        1, undisturbed.moments[step] // (2 if step in STEPS and STEPS[step].per_fold else 1)
    )


def test_a_kill_in_every_step_changes_nothing_in_the_end(undisturbed, options):
    chance, trained = random.Random(SEED), {}
    for step in STEPS:
        moment = moment_in(step, undisturbed, chance)
        ending = forked("run", *options, fault=Moments(step, moment))
        assert ending.told(-signal.SIGKILL), (step, moment, ending)
        assert trained.items() <= fits().items()
        trained = fits()
    assert forked("run", *options).told(0)
    assert outcome() == undisturbed.outcome
    assert trained == fits()


def test_kills_between_two_requests_leave_one_run_and_one_whole_version(undisturbed, options):
    def killed_before(owner, name, when=lambda *_, **__: True):
        def fault(patch):
            before(patch, owner, name, lambda *a, **o: when(*a, **o) and kill())

        assert forked("run", *options, fault=fault).told(-signal.SIGKILL)

    killed_before(Run, "__init__")
    assert len(runs()) == 1
    killed_before(Run, "log", lambda run, params=(), **_: "fold" in params)
    assert len(runs()) == 2
    killed_before(
        shutil, "copyfile", lambda _, to, **__: "mlruns" in str(to) and "fold-1" in str(to)
    )
    killed_before(MlflowClient, "create_model_version")
    assert not versions()
    killed_before(MlflowClient, "set_registered_model_alias")
    assert len(versions()) == 1
    assert forked("run", *options).told(0)
    assert outcome() == undisturbed.outcome
    assert load_model("models:/neurocae-pmci_vs_smci@challenger").description.task == "pmci_vs_smci"


def test_a_kill_while_the_store_is_made_leaves_none_that_cannot_be_opened(workdir):
    def half_way(patch):
        before(patch, Operations, "add_column", kill)

    assert forked("models", fault=half_way).told(-signal.SIGKILL)
    assert forked("models").told(0, "No model is registered")
    assert not list(workdir.glob(".partial-*"))


def test_a_killed_run_that_is_never_resumed_does_not_stay_running(options):
    def in_a_fit(patch):
        before(patch, Optimiser, "step", kill)

    forked("run", *options, fault=in_a_fit)
    abandoned = {run.info.run_id for run in runs()}
    assert statuses() == {"RUNNING"}
    assert forked("pretrain", *options, "--set=seed=1").told(0)
    assert [client().get_run(run).info.status for run in abandoned] == ["KILLED"] * 2


def test_a_worker_in_the_middle_of_a_scan_ends_with_its_parent(options):
    def orphaned(*_, **__):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])  # As deaf as in a C library.
        kill()
        threading.Event().wait()

    ending = forked(
        "run", *options, fault=lambda p: before(p, cache_filling, "normalise", orphaned)
    )
    assert ending.told(-signal.SIGKILL)


def test_ctrl_c_and_sigterm_end_every_step_cleanly(undisturbed, options):
    chance = random.Random(SEED + 1)
    for step, number in zip(
        STEPS, cycle([signal.SIGINT, signal.SIGTERM][:: chance.choice([1, -1])])
    ):
        moment = moment_in(step, undisturbed, chance)
        ending = forked("run", *options, fault=signalled(step, moment, number))
        assert ending.told(128 + number, "Stopped. Finished work is kept"), (step, moment, ending)
        assert "RUNNING" not in statuses()
        assert not list(Path().rglob(".partial-*"))
    assert forked("run", *options).told(0, "0 of 6 fits are still to do")
    assert outcome() == undisturbed.outcome


def test_a_stopped_fit_goes_on_from_its_checkpoint(undisturbed, options):
    def after_two_epochs(patch):
        def stop(run, curves):
            if len(curves) == 2:
                to_the_group(signal.SIGTERM)()

        before(patch, Run, "log_curves", stop)

    assert forked("pretrain", *options, fault=after_two_epochs).told(143)
    assert statuses() == {"KILLED"}
    assert forked("pretrain", *options).told(0)
    job = Study(RunFolder(Path("out"))).jobs[0]
    assert RunFolder(Path("out")).manifest(job.name).scans == job.scans / 3


def test_ctrl_c_lets_a_transaction_of_the_store_end(options):
    def in_a_commit(patch):
        def interrupt(*_):
            patch.undo()
            signal.raise_signal(signal.SIGINT)
            print("Committing.")

        before(patch, DefaultDialect, "do_commit", interrupt)

    assert forked("run", *options, fault=in_a_commit).told(130, "Committing.", "Stopped.")


@pytest.mark.parametrize("place", ["finaliser", "library"])
def test_ctrl_c_is_neither_lost_nor_mistaken_for_an_error(options, place):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def interrupted(*_):
        if place == "finaliser":
            Finalised()
            threading.Event().wait()
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt as error:
            signal.raise_signal(signal.SIGTERM)  # A second signal, while tidying up.
            raise ImportError("initialization failed") from error

    ending = forked("run", *options, fault=lambda p: before(p, local, "check_cohort", interrupted))
    assert ending.told(130, "Stopped"), ending
