import contextlib
import shutil
import sys
from types import SimpleNamespace

import pytest
import torch

from neurocae.cli.app import main
from neurocae.tracking.connection import connect
from tests.cohorts import QUICK, blob_cohort, set_options
from tests.faults.outcomes import outcome
from tests.faults.processes import Moments, steady

SETTINGS = [
    *QUICK,
    "models=tcae",  # Its pretraining has epochs, and so checkpoints, to be stopped between.
    "tasks=[pmci_vs_smci]",
    "cv.holdout=0",
    "pretrain.epochs=3",
    "finetune.epochs=2",
]


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """One run of every step. It is made in this process, so that later forks start warm."""
    folder, moments, threads = tmp_path_factory.mktemp("whole"), Moments(), torch.get_num_threads()
    table = blob_cohort(tmp_path_factory.mktemp("cohort"), subjects=16)
    options = [table, "--out=out", *set_options(*SETTINGS)]
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        connect()
        empty_store = shutil.copy("mlflow.db", table.parent)
        steady(patch)
        moments(patch)
        patch.setattr(sys, "argv", ["neurocae", "run", *map(str, options)])
        with pytest.raises(SystemExit, match="0"):
            main()
        torch.set_num_threads(threads)
        return SimpleNamespace(
            folder=folder,
            empty_store=empty_store,
            table=table,
            options=options,
            moments=moments.counts,
            outcome=outcome(),
        )


@pytest.fixture
def options(undisturbed, workdir):
    """Those of the undisturbed run, in a folder with an empty store, which is slow to make."""
    shutil.copy(undisturbed.empty_store, workdir)
    return undisturbed.options


@pytest.fixture
def finished_copy(undisturbed, workdir, options):
    shutil.copytree(undisturbed.folder, workdir, dirs_exist_ok=True)
