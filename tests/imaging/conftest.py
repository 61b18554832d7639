import itertools

import nibabel as nib
import numpy as np
import pytest

from benchmarks.real_heads.ixi import LabelledHead
from neurocae.cohort.phantom import simulate_head
from neurocae.config.schema import Preprocess
from neurocae.imaging.normalise import normalise

WHOLE_HEADS = {"shape": (48, 64, 48), "registration": "affine", "brain_mask": False}


@pytest.fixture(scope="session")
def head():
    return simulate_head(seed=1)


@pytest.fixture(scope="session")
def ixi(real_data):
    return LabelledHead.load(min((real_data / "ixi/t1").iterdir()))


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Normalise a file, an image, or voxels with their affine."""
    folder, numbers = tmp_path_factory.mktemp("scans"), itertools.count()

    def run(source, affine=None, **settings):
        if affine is not None:
            source = nib.Nifti1Image(np.asarray(source, dtype=np.float32), affine)
        if isinstance(source, nib.Nifti1Image):
            image, source = source, folder / f"{next(numbers)}.nii"
            image.to_filename(source)
        return normalise(source, Preprocess(**WHOLE_HEADS | settings))

    return run


@pytest.fixture(scope="session")
def plain(run, head):
    return run(head.image)
