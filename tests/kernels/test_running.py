"""Threads, other CPUs, and the cache of compiled code."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from numba.core import caching

from neurocae.kernels.conv_pool import conv_pool
from neurocae.kernels.local_max import local_max
from neurocae.kernels.noise import multiply_by_noise
from neurocae.kernels.runtime import kernel, parallel_for


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_results_do_not_depend_on_threads(three_threads):
    torch.manual_seed(0)
    maps, weight = torch.randn(2, 10, 21, 12, 20), torch.randn(10, 10, 3, 3, 3)

    def results(noise):
        inputs = maps.clone().requires_grad_()
        output = local_max(conv_pool(noise(inputs), weight, torch.zeros(10)))
        return output, *torch.autograd.grad(output, inputs, output)

    def seeded(values):
        torch.manual_seed(1)
        return multiply_by_noise(values, 1)

    with ThreadPoolExecutor(4) as requests:
        served = list(requests.map(results, [torch.clone] * 4))
    together = results(seeded)
    torch.set_num_threads(1)
    torch.testing.assert_close(together, results(seeded), rtol=0, atol=0)
    torch.testing.assert_close(served, [results(torch.clone)] * 4, rtol=0, atol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere torch may lack GNU's entry point")
def test_work_reaches_every_one_of_torchs_threads(three_threads):
    barrier, done = threading.Barrier(3, timeout=30), []

    def work(start, stop):
        barrier.wait()
        done.extend(range(start, stop))

    parallel_for(work, 3)
    assert sorted(done) == [0, 1, 2]


def test_an_interrupt_gets_through(three_threads):
    def work(start, stop):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parallel_for(work, 10)


def test_a_kernel_runs_where_no_folder_can_hold_its_code(monkeypatch):
    def refuse(locator):
        raise PermissionError

    def double(values):
        values[0] *= 2

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    values = torch.ones(1)
    kernel(double)(values.numpy())
    assert values.item() == 2


def test_the_fused_operator_is_exact_without_wide_vectors(tmp_path):
    program = (
        "from tests.kernels.test_conv_pool import test_the_fused_operator_is_exact as check;"
        "check(2, 10, 13, (7, 5, 33))"
    )
    narrow = {"NUMBA_CPU_NAME": "generic", "ATEN_CPU_CAPABILITY": "default"}
    environment = os.environ | narrow | {"NUMBA_CACHE_DIR": str(tmp_path)}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", program], env=environment, cwd=root, check=True)
    assert list(tmp_path.rglob("*.nbc"))
