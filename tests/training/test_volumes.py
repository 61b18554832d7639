import weakref

import numpy as np
import pytest
import torch

from neurocae.imaging.stored import load_volume, save_volume
from neurocae.training import volumes
from neurocae.training.volumes import Volumes
from tests.training.fits import CPU


@pytest.fixture
def paths(tmp_path):
    files = [tmp_path / f"{number}.nii" for number in range(3)]
    for number, file in enumerate(files):
        save_volume(file, np.random.default_rng(number).random((5, 3, 18)), np.eye(4))
    return files


def test_a_batch_holds_exactly_what_prediction_loads(paths):
    expected = torch.from_numpy(np.stack([load_volume(paths[index]) for index in (2, 0, 2)]))
    assert torch.equal(Volumes(paths, CPU).batch([2, 0, 2]), expected[:, None])
    assert torch.equal(next(Volumes(paths, CPU).stream([[2, 0, 2]])), expected[:, None])


@pytest.mark.parametrize("resident", [True, False])
def test_a_cohort_is_held_if_it_fits_and_else_streamed(paths, monkeypatch, resident):
    monkeypatch.setattr(volumes, "RESIDENT_BYTES_ON_CPU", (299 + resident) * 2 * 5 * 3 * 18)
    cohort, reads, held = Volumes(paths * 100, CPU), [], []

    def read(index, original=cohort._read):
        levels = original(index)
        reads.append(weakref.ref(levels))
        return levels

    monkeypatch.setattr(cohort, "_read", read)
    for _ in range(2):
        for _ in cohort.stream([index, index + 1] for index in range(0, 300, 2)):
            held.append(sum(levels() is not None for levels in list(reads)))
    assert len(reads) == (300 if resident else 600)
    assert max(held) == 300 if resident else max(held) < 12


def test_a_scan_on_another_grid_is_refused(paths):
    save_volume(paths[1], np.zeros((5, 3, 9)), np.eye(4))
    with pytest.raises(ValueError, match="shape"):
        list(Volumes(paths, CPU).batches())
