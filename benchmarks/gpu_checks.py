"""What has to hold on a GPU. Each check raises if it does not; the tests run them too."""

import tempfile
import traceback
from pathlib import Path
from unittest import SkipTest
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from benchmarks.equality import differences
from benchmarks.workload import CLASSES, simulated_scans
from neurocae.config import Augment, Fit, load_settings
from neurocae.training import volumes
from neurocae.training.augmentation import augment
from neurocae.training.device import choose_device
from neurocae.training.fitting import fit_network, score
from neurocae.training.loop import Watch
from neurocae.training.weights import Trained

GRID = (24, 33, 20)


def outputs_and_gradients_equal_the_plain_networks(scans: pd.DataFrame, device: str) -> None:
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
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
        """From an epoch's first batch to its last. Its losses are fetched after that."""
        nonlocal seen
        seen += count
        torch.cuda.set_sync_debug_mode("error" if seen % len(scans) else "default")

    try:
        for room in (2**30, 0):  # Resident, then streamed.
            with patch.object(volumes, "free_bytes", return_value=room):
                for classes in (CLASSES, ()):
                    _fit(scans, device, classes, Watch(on_scans=forbid_waiting))
    finally:
        torch.cuda.set_sync_debug_mode("default")


def a_model_trained_there_scores_alike_on_the_cpu(scans: pd.DataFrame, device: str) -> None:
    trained = _fit(scans, device, CLASSES, Watch(), parent=_fit(scans, device, (), Watch()))
    with tempfile.TemporaryDirectory() as folder:
        trained.save(Path(folder) / "weights.safetensors")
        loaded = Trained.load(Path(folder) / "weights.safetensors", torch.device("cpu"))
    logits = score(loaded, scans)
    np.testing.assert_allclose(score(trained, scans), logits, atol=0.05, rtol=0.02)
    learnt = np.take(CLASSES, logits.argmax(axis=1)) == scans["label"]
    assert learnt.mean() > 0.9, "It has not learnt its training scans."


CHECKS = (
    outputs_and_gradients_equal_the_plain_networks,
    batches_equal_the_cpus,
    no_step_waits_for_the_device,
    a_model_trained_there_scores_alike_on_the_cpu,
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


def _fit(
    scans: pd.DataFrame,
    device: str,
    classes: tuple[str, ...],
    watch: Watch,
    parent: Trained | None = None,
) -> Trained:
    settings = load_settings(overrides=[f"device={device}"])
    return fit_network(
        settings.models[0],
        scans,
        classes=classes,
        parent=parent,
        fit=Fit(epochs=4, learning_rate=3e-3),
        settings=settings,
        seed=0,
        watch=watch,
    )[0]
