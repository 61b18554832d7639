"""What `predict` has learnt since a release works with that release's models."""

import nibabel as nib
import numpy as np
import pytest

import neurocae


@pytest.mark.parametrize("kind", ["tcae", "batch-norm", "three-classes"])
def test_each_person_gets_a_map_of_their_own(release, kind, tmp_path):
    model = neurocae.load_model(release.folder / "models" / kind)
    scans = [release.folder / path for path in release.recorded[kind]["path"][:2]]
    starts = model.predict(scans, saliency=tmp_path)["saliency"]
    space = "native" if model.description.settings.preprocess.registration == "none" else "mni"
    maps = [nib.load(f"{start}-saliency-{space}.nii.gz").get_fdata().ravel() for start in starts]
    assert [values.max() for values in maps] == [1, 1]
    assert np.corrcoef(maps)[0, 1] < 0.9
