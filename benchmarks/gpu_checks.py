"""What has to hold on a GPU. Each check raises if it does not; the tests run them too."""

import tempfile
import traceback
from itertools import product
from pathlib import Path
from typing import get_args
from unittest import SkipTest
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from benchmarks.equality import differences
from benchmarks.workload import CLASSES, simulated_scans
from neurocae.config import Augment, Fit, load_settings
from neurocae.config.network_table import NETWORKS
from neurocae.config.schema import SaliencyMethod
from neurocae.explain.methods import Explainer, summed
from neurocae.training import volumes
from neurocae.training.augmentation import augment
from neurocae.training.device import choose_device
from neurocae.training.fitting import fit_network, open_volumes, score
from neurocae.training.loop import Callbacks
from neurocae.training.weights import Trained

GRID = (24, 33, 20)
_NETWORKS = ("nae", "tcae", "icae")


def outputs_and_gradients_equal_the_plain_networks(scans: pd.DataFrame, device: str) -> None:
    for autoencoder in (False, True):
        found = differences(GRID, autoencoder=autoencoder, device=device)
        assert max(found.values()) < 5e-3, found  # Rounding may change a pooling's winner.


def batches_equal_the_cpus(scans: pd.DataFrame, device: str) -> None:
    limits = Augment(rotation=10, shift=0.1, scale=0.2, flip=True)
    there, here = (
        volumes.Volumes(scans["volume"], torch.device(name)).batch(range(8))
        for name in (device, "cpu")
    )
    assert torch.equal(there.cpu(), here)
    there, here = (
        augment(b, seeds=range(8), spacing=(1, 1, 1), limits=limits) for b in (there, here)
    )
    torch.testing.assert_close(there.cpu(), here, atol=1e-4, rtol=0)


def no_step_waits_for_the_device(scans: pd.DataFrame, device: str) -> None:
    if device != "cuda":
        raise SkipTest("needs a CUDA device")
    seen = 0

    def forbid_waiting(count: int) -> None:
        """Raise on a sync from an epoch's first batch to its last. Losses are fetched later."""
        nonlocal seen
        seen += count
        torch.cuda.set_sync_debug_mode("error" if seen % len(scans) else "default")

    try:
        resident, streamed = 2**40, 0
        for free, network, classes in product((resident, streamed), _NETWORKS, (CLASSES, ())):
            with patch.object(volumes, "free_bytes", return_value=free):
                callbacks = Callbacks(on_scans=forbid_waiting)
                _fit(network, scans, classes, [f"device={device}", "augment.rotation=5"], callbacks)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def a_model_trained_there_scores_alike_on_the_cpu(scans: pd.DataFrame, device: str) -> None:
    for network in _NETWORKS:
        there, here = _trained_there_and_loaded_here(network, scans, device)
        logits = score(here, scans)
        np.testing.assert_allclose(score(there, scans), logits, atol=0.01, rtol=0.01)
        learnt = np.take(CLASSES, logits.argmax(axis=1)) == scans["label"]
        assert learnt.mean() > 0.9, f"{network} has not learnt its training scans."


def saliency_is_like_the_cpus(scans: pd.DataFrame, device: str) -> None:
    def explained(trained: Trained, method: SaliencyMethod) -> np.ndarray:
        network, place = trained.network, next(trained.network.parameters()).device
        images, tissues = open_volumes(scans, place), NETWORKS[name].reads_intensities
        explainer = Explainer(network, images.batch([2, 3])[:, 0], images.spacing, 1, tissues)
        return summed(method, explainer.attribute(method, images.batch([0]), 0, seed=0)).ravel()

    for name in _NETWORKS:
        there, here = _trained_there_and_loaded_here(name, scans, device)
        for method in get_args(SaliencyMethod):
            correlation = np.corrcoef(explained(there, method), explained(here, method))[0, 1]
            assert correlation > 0.95, (name, method, correlation)


CHECKS = (
    outputs_and_gradients_equal_the_plain_networks,
    batches_equal_the_cpus,
    no_step_waits_for_the_device,
    a_model_trained_there_scores_alike_on_the_cpu,
    saliency_is_like_the_cpus,
)


def run_checks(device: str) -> bool:
    choose_device(device)
    print(f"torch {torch.__version__}", torch.cuda.get_device_name() if device == "cuda" else "")
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        scans = simulated_scans(Path(folder), 40, GRID)
        for check in CHECKS:
            verdict = "ok"
            try:
                check(scans, device)
            except SkipTest as reason:
                verdict = f"skipped, {reason}"
            except Exception:  # The other checks and the timings are still worth having.
                passed, verdict = False, f"FAILED\n{traceback.format_exc()}"
            print(f"{check.__name__.replace('_', ' ')}: {verdict}", flush=True)
    return passed


def _trained_there_and_loaded_here(
    network: str, scans: pd.DataFrame, device: str
) -> tuple[Trained, Trained]:
    autoencoder = _fit(network, scans, (), [f"device={device}"], Callbacks())
    trained = _fit(network, scans, CLASSES, [f"device={device}"], Callbacks(), autoencoder)
    with tempfile.TemporaryDirectory() as folder:
        trained.save(Path(folder) / "weights.safetensors")
        return trained, Trained.load(Path(folder) / "weights.safetensors", torch.device("cpu"))


def _fit(
    network: str,
    scans: pd.DataFrame,
    classes: tuple[str, ...],
    overrides: list[str],
    callbacks: Callbacks,
    parent: Trained | None = None,
) -> Trained:
    return fit_network(
        network,
        scans,
        classes=classes,
        parent=parent,
        fit=Fit(epochs=8, learning_rate=3e-3),
        settings=load_settings(overrides=overrides),
        seed=0,
        callbacks=callbacks,
    )[0]
