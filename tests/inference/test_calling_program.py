"""A program that loads a model and predicts keeps its own settings."""

import os
import random
import sys
import warnings
from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from threadpoolctl import threadpool_info
from typer.testing import CliRunner

import neurocae
from neurocae.cli.app import app
from neurocae.training import device
from tests.cohorts import command
from tests.training.test_devices import torch_flags


@pytest.fixture
def tunings(monkeypatch, request):
    """A program with 3 threads on 2 cores. The list grows whenever the allocator is changed."""
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    calls = []
    monkeypatch.setattr(device, "cores", lambda: 2)
    monkeypatch.setattr(device, "keep_freed_memory", lambda: calls.append(True))
    return calls


def state():
    return {
        "torch": (*torch_flags(), torch.is_grad_enabled(), torch.get_default_dtype()),
        "threads": sitk.ProcessObject.GetGlobalDefaultNumberOfThreads(),
        "pools": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
        "random": (torch.get_rng_state().tolist(), np.random.get_state()[2], random.getstate()),
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
    }


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_loading_and_predicting_change_nothing(trained, tunings, tmp_path, mode):
    study = trained("good")
    tunings.clear()  # Training may have taken place just now.
    with mode():
        before = state()
        model = neurocae.load_model(study.folder)
        table = model.predict(study.scans[1], saliency=tmp_path, methods=["personal", "occlusion"])
        assert state() == before
    assert not tunings and table["status"].item() == "ok" and len(list(tmp_path.iterdir())) == 2


def test_the_first_load_in_a_program_draws_no_random_number(trained, tmp_path):
    program = (
        "import random, sys, neurocae; random.seed(0); "
        "neurocae.load_model(sys.argv[1]); print(random.random())"
    )
    done = command(sys.executable, "-c", program, trained("good").folder, cwd=tmp_path)
    assert float(done.stdout) == random.Random(0).random()


def test_the_command_takes_the_whole_machine(trained, tunings):
    study = trained("good")
    CliRunner().invoke(app, ["predict", str(study.folder), str(study.scans[0])])
    assert tunings and torch.get_num_threads() == 2
