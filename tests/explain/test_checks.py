import math

import numpy as np
import pytest
import torch
from torch import nn

from neurocae.explain import checks
from neurocae.explain.check_verdicts import folds_verdict, randomisation_verdict
from neurocae.explain.class_maps import Fold, class_map
from neurocae.explain.methods import Explainer
from neurocae.imaging.stored import save_volume
from neurocae.networks.assembly import NetworkSpec

GRID = (12, 12, 12)
EVERYWHERE = np.ones(GRID, bool)
HERE, THERE = np.s_[1:4, 1:4, 1:4], np.s_[7:10, 7:10, 7:10]


def reading(place):
    """A classifier that looks at one place."""
    network, weights = nn.Sequential(nn.Flatten(), nn.Linear(12**3, 2)), torch.zeros(2, *GRID)
    weights[0][place] = 1
    network[1].weight.data, network[1].bias.data = weights.flatten(1), torch.zeros(2)
    return network


@pytest.fixture
def explain(tmp_path):
    """Every scan differs from the baseline by one bright patch, `HERE`."""
    volume = np.full(GRID, 0.01)
    volume[HERE] = 1
    save_volume(tmp_path / "scan.nii", volume, np.eye(4))

    def explain(method, networks, *, sample=4, scans=(3, 3)):
        folds = [
            Fold(
                Explainer(network, torch.zeros(2, *GRID), (14, 14, 14)),
                torch.device("cpu"),
                seed,
                [[tmp_path / "scan.nii"] * count],
            )
            for seed, (network, count) in enumerate(zip(networks, scans, strict=True))
        ]
        return class_map(method, folds, 0, brain=EVERYWHERE, sample=sample, advance=lambda n: None)

    return explain


def test_a_map_of_what_was_learnt_passes_and_a_map_of_the_image_fails(explain):
    networks = [reading(HERE)] * 2
    assert randomisation_verdict(explain("gradient", networks).random_likeness) == "passed"
    # Any weights light up the patch, as nothing else differs from the baseline.
    of_the_image = explain("integrated_gradients", networks)
    assert randomisation_verdict(of_the_image.random_likeness) == "failed"


def test_folds_that_look_at_different_places_disagree(explain):
    assert explain("gradient", [reading(HERE)] * 2).fold_agreement == pytest.approx(1)
    apart = explain("gradient", [reading(HERE), reading(THERE)])
    assert folds_verdict(apart.fold_agreement) == "disagree"


def test_the_sample_caps_only_the_costly_methods(explain):
    networks = [reading(HERE)] * 2
    assert explain("gradient", networks, sample=1).scans == 6
    assert explain("occlusion", networks, sample=4, scans=(1, 5)).scans == 4
    alone = explain("occlusion", networks, sample=1)
    assert (alone.scans, folds_verdict(alone.fold_agreement)) == (1, "undecided")


def test_an_empty_map_never_passes(explain):
    empty = explain("gradient", [reading(np.s_[:0])] * 2)
    assert randomisation_verdict(empty.random_likeness) == "undecided"
    assert folds_verdict(empty.fold_agreement) == "disagree"
    assert math.isnan(checks.fraction_within(empty.values, EVERYWHERE))


def test_the_background_does_not_make_unrelated_maps_correlate():
    brain = np.zeros(GRID, bool)
    brain[2:10, 2:10, 2:10] = True
    first, second = np.random.default_rng(0).random((2, *GRID)) * brain
    assert checks.absolute_correlation(first, second, EVERYWHERE) > 0.6
    assert abs(checks.absolute_correlation(first, second, brain)) < 0.15


def test_randomising_changes_every_weight_of_a_copy_and_fills_a_readout_of_zeros():
    network = NetworkSpec("icae", GRID, 0.1, True, ("AD", "NC")).build()
    scans = torch.ones(2, 1, *GRID)
    other = checks.randomised(network, scans, seed=0)
    assert other.readout.all() and not network.readout.any()
    for old, new in zip(network.parameters(), other.parameters(), strict=True):
        assert (old != new).all()
    assert torch.equal(checks.randomised(network, scans, seed=0).readout, other.readout)
