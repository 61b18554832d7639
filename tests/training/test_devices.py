"""The path that a GPU takes. What needs no GPU is tried without one."""

from functools import partial

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from benchmarks.gpu_checks import CHECKS, GRID
from benchmarks.workload import simulated_scans
from neurocae.networks.assembly import NetworkSpec
from neurocae.training import device, fitting, loop
from neurocae.training.batching import MicroBatches
from neurocae.training.loop import Callbacks
from tests.training.fits import CLASSES, CPU, fit


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("check", CHECKS)
def test_on_cuda(check, tmp_path):
    device.choose_device("cuda")
    check(simulated_scans(tmp_path, 40, GRID), "cuda")


@pytest.mark.parametrize("model", ["icae", "tcae"])
@pytest.mark.parametrize("classes", [CLASSES, ()])
def test_no_value_is_fetched_before_an_epoch_ends(scans, monkeypatch, model, classes):
    """Tensors on the meta device have no values, so whatever would wait for a GPU raises."""
    monkeypatch.setattr(fitting, "choose_device", lambda setting: torch.device("meta"))
    monkeypatch.setattr(loop, "micro_batches_that_fit", lambda *_, gigabytes: MicroBatches(10))
    events = []
    callbacks = Callbacks(on_scans=events.append, on_epoch=lambda history: events.append("epoch"))
    with (
        register_optimizer_step_post_hook(lambda *_: events.append("step")),
        pytest.raises(RuntimeError, match=r"item.*meta"),
    ):
        fit(scans[:20], "training.batch_size=10", model=model, classes=classes, callbacks=callbacks)
    # The whole first epoch, to its last update of the weights, is queued before the first fetch.
    assert events == [10, "step", 10, "step"]


def torch_flags():
    return (
        torch.get_num_threads(),
        torch.backends.cudnn.deterministic,
        torch.backends.cudnn.allow_tf32,
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
        torch.utils.deterministic.fill_uninitialized_memory,
    )


def test_torchs_gpu_flags_are_deterministic_and_restored_even_after_an_error(monkeypatch, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    monkeypatch.setattr(device, "cores", lambda: 2)
    before = torch_flags()
    with pytest.raises(KeyError), device.deterministic_torch(torch.device("cuda")):
        assert torch_flags() == (2, True, False, True, True, False)
        raise KeyError
    assert torch_flags() == before


@pytest.mark.parametrize("fast", [True, False])
def test_only_the_convolutions_lose_precision_and_never_on_a_cpu(monkeypatch, fast):
    if fast:
        monkeypatch.setattr(device, "has_fast_bfloat16", lambda device: True)
    network, seen = NetworkSpec("rieke", (8, 8, 8), 0, True, CLASSES).build(), []
    for layer in (network.encoder[0][0], network.scaler, network.head):
        layer.register_forward_hook(lambda layer, inputs, output: seen.append(output.dtype))
    with device.mixed_precision(network, CPU):
        network(torch.rand(2, 1, 8, 8, 8)).sum().backward()
    network(torch.rand(2, 1, 8, 8, 8))
    assert seen == [torch.bfloat16 if fast else torch.float32] + [torch.float32] * 5
