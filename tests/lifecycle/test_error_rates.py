"""The gate's error rates, in a short run of the benchmark's simulation."""

import numpy as np
import pytest

from benchmarks.gate_error_rates import creep, pass_rate

pytestmark = pytest.mark.parametrize("mix", ["1:1", "1:1:1", "number"])


@pytest.mark.parametrize("subjects", [135, 400])
def test_an_equal_model_passes(subjects, mix):
    assert pass_rate(subjects, mix, 300, loss=0) >= 0.85


def test_a_model_that_is_worse_by_five_points_seldom_passes(mix):
    assert pass_rate(400, mix, 150, loss=0.05) <= 0.2


@pytest.mark.parametrize("subjects", [135, 400])
@pytest.mark.parametrize("compounding", [True, False])
def test_twelve_small_losses_do_not_add_up(subjects, mix, compounding):
    assert np.median(creep(subjects, mix, 30, compounding=compounding)) <= 0.05
