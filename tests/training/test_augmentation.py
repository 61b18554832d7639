import numpy as np
import pytest
import torch

from neurocae.config import Augment
from neurocae.training.augmentation import augment


def centres(batch):
    weights = batch[:, 0].numpy()
    places = np.indices(weights.shape[1:])
    return np.einsum("nxyz,axyz->na", weights, places) / weights.sum((1, 2, 3))[:, None]


def spot(grid, place, copies):
    batch = torch.zeros(copies, 1, *grid)
    batch[:, 0, *(slice(at - 1, at + 2) for at in place)] = 1
    return batch


def test_no_limits_change_nothing():
    batch = torch.rand(2, 1, 5, 6, 7)
    assert torch.equal(augment(batch, seeds=[1, 2], spacing=(1, 1, 1), limits=Augment()), batch)


def test_a_scans_change_follows_its_seed_not_its_batch():
    batch = torch.rand(3, 1, 8, 8, 8)
    limits = Augment(rotation=5, shift=0.1, contrast=0.1)
    together = augment(batch, seeds=[1, 2, 3], spacing=(1, 1, 1), limits=limits)
    alone = augment(batch[2:], seeds=[3], spacing=(1, 1, 1), limits=limits)
    assert torch.equal(together[2:], alone)
    assert not torch.equal(alone, batch[2:])


def test_shifts_fill_their_range_and_stay_in_it():
    limits = Augment(shift=0.1)
    moved = augment(
        spot((20, 30, 40), (10, 15, 20), 60), seeds=range(60), spacing=(1, 1, 1), limits=limits
    )
    largest = np.abs(centres(moved) - (10, 15, 20)).max(axis=0)
    assert np.all(largest <= np.array([2, 3, 4]) + 1e-3)
    assert np.all(largest > np.array([2, 3, 4]) * 0.85)


def test_rotation_is_rigid_in_millimetres_on_an_uneven_grid():
    spacing, middle = np.array([2.0, 1.0, 1.5]), np.array([10, 30, 15])
    limits = Augment(rotation=20)
    turned = augment(
        spot((21, 61, 31), (14, 38, 18), 8), seeds=range(8), spacing=spacing, limits=limits
    )
    offsets = (centres(turned) - middle) * spacing
    assert np.linalg.norm(offsets, axis=1) == pytest.approx(np.linalg.norm([8, 8, 4.5]), abs=0.15)
    assert offsets.std(axis=0).min() > 0.5


@pytest.mark.parametrize("grid", [(12, 16, 37), (17, 2, 9), (5, 1, 6)])
def test_the_cpus_warp_equals_the_one_that_a_gpu_takes(grid):
    torch.manual_seed(0)
    batch, limits = torch.rand(6, 1, *grid), Augment(rotation=30, shift=0.3, scale=0.3, flip=True)
    fused, on_a_grid = (
        augment(scans, seeds=range(6), spacing=(1, 2, 1.5), limits=limits)
        for scans in (batch, batch.double())
    )
    torch.testing.assert_close(fused, on_a_grid.float(), atol=2e-5, rtol=0)


@pytest.mark.parametrize("others", [{}, {"rotation": 10, "shift": 0.1}])
def test_flipping_mirrors_half_of_the_scans_left_to_right_and_changes_nothing_else(others):
    torch.manual_seed(0)
    batch = torch.rand(100, 1, 7, 6, 5)
    kept, flipped = (
        augment(batch, seeds=range(100), spacing=(1, 1, 1), limits=Augment(**others, flip=flip))
        for flip in (False, True)
    )
    same, mirrored = ((flipped - to).abs().amax((1, 2, 3, 4)) < 1e-5 for to in (kept, kept.flip(2)))
    assert torch.equal(same, ~mirrored)
    assert 40 <= mirrored.sum() <= 60
