"""The normative autoencoder, on scans in which a broad variation hides a small lesion."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import ndimage

from neurocae.imaging.stored import save_volume
from neurocae.training.fitting import open_volumes
from tests.training.fits import CLASSES, CPU, fit, held_out_auc, same_weights

GREY = "preprocess.input=grey_matter"


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("nae"), np.random.default_rng(0), []
    patterns = ndimage.gaussian_filter(rng.normal(size=(3, 16, 16, 16)), (0, 4, 4, 4), mode="wrap")
    patterns = patterns / patterns.std() + 1
    for number in range(120):
        volume = 0.5 + 0.04 * np.tensordot(rng.normal(size=3), patterns, 1)
        volume += rng.normal(0, 0.02, volume.shape)
        volume[2:6, 2:6, 2:6] -= 0.04 * (number % 2 == 0)
        save_volume(folder / f"{number}.nii", volume.clip(0, 1), np.diag([3.0, 3, 3, 1]))
        rows.append([f"s{number}", f"hash{number}", folder / f"{number}.nii", CLASSES[number % 2]])
    return pd.DataFrame(rows, columns=["subject", "content_hash", "volume", "label"])


@pytest.fixture(scope="module")
def autoencoder(scans):
    return fit(scans[21:80:2], GREY, model="nae", classes=())[0]


def test_unlabelled_scans_uncover_the_lesion(scans, autoencoder):
    scratch, pretrained = (
        held_out_auc(fit(scans[:20], GREY, model="nae", parent=parent)[0], scans[80:])
        for parent in (None, autoencoder)
    )
    assert pretrained > 0.9 and pretrained > scratch + 0.1


def test_it_beats_the_mean_image_at_voxels_that_it_was_not_shown(scans, autoencoder):
    unseen, mean = open_volumes(scans[80:], CPU).batch(range(40)), autoencoder.network.decoder.mean
    shown = unseen.clone()
    shown[..., 12:] = mean[..., 12:]
    errors = [
        (guess - unseen)[..., 12:].square().mean()
        for guess in (autoencoder.network(shown).sigmoid(), mean)
    ]
    assert errors[0] < 0.5 * errors[1]


def test_tissue_maps_made_once_train_as_those_made_in_every_epoch(scans, autoencoder):
    once, every_epoch = (
        fit(scans[:20], GREY, *augment, model="nae", parent=autoencoder, epochs=2)[0].network
        for augment in ([], ["augment.brightness=1.0e-9"])
    )
    torch.testing.assert_close(once.state_dict(), every_epoch.state_dict(), atol=1e-4, rtol=1e-3)
    assert same_weights(once.encoder, autoencoder.network.encoder)
