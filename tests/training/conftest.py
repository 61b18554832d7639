import numpy as np
import pandas as pd
import pytest

from neurocae.imaging.stored import save_volume
from tests.training.fits import CLASSES


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("volumes"), np.random.default_rng(0)
    rows = []
    for number in range(40):
        volume = rng.normal(0.6, 0.05, (16, 16, 16))
        volume[2:6, 2:6, 2:6] -= 0.25 * (number % 2 == 0)
        save_volume(folder / f"{number}.nii", volume.clip(0, 1), np.eye(4))
        rows.append([f"s{number}", f"hash{number}", folder / f"{number}.nii", CLASSES[number % 2]])
    return pd.DataFrame(rows, columns=["subject", "content_hash", "volume", "label"])
