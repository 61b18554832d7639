"""The default map of one scan is that person's, and that model's."""

import shutil

import nibabel as nib
import numpy as np
import pytest
import torch

import neurocae
from neurocae.training.weights import Trained
from tests.cohorts import LESION, run, write_blob
from tests.questions import SCORE, question_cohort


@pytest.fixture(scope="module")
def model(trained):
    return neurocae.load_model(trained("good").folder)


def maps_of(model, scans, folder):
    starts = model.predict(scans, saliency=folder)["saliency"]
    return [nib.load(f"{start}-saliency-native.nii.gz").get_fdata() for start in starts]


def test_different_peoples_maps_differ(model, tmp_path):
    scans = [write_blob(tmp_path / f"{seed}.nii", seed=seed) for seed in range(500, 506)]
    maps = [values.ravel() for values in maps_of(model, scans, tmp_path / "maps")]
    assert np.corrcoef(maps)[np.triu_indices(len(maps), 1)].mean() < 0.7


@pytest.mark.parametrize("seed", [500, 501, 502])
def test_a_lesion_shows_on_the_persons_own_side(model, tmp_path, seed):
    """`tcae` takes both sides together, and has only ever seen the lesion on the left."""
    image = nib.load(write_blob(tmp_path / "well.nii", seed=seed))
    left = np.zeros(image.shape, bool)
    left[LESION] = True
    for name, lesion in {"left": left, "right": left[::-1]}.items():
        voxels = np.where(lesion, 0.4, 1) * image.get_fdata()
        nib.Nifti1Image(voxels, image.affine).to_filename(tmp_path / f"{name}.nii")
        (values,) = maps_of(model, tmp_path / f"{name}.nii", tmp_path / "maps")
        assert lesion.flat[values.argmax()]
        assert values[lesion].mean() > 3 * values[lesion[::-1]].mean()


def test_no_map_replaces_that_of_another_model_or_method(model, trained, tmp_path):
    other = shutil.copytree(trained("good").folder, tmp_path / "other")
    member = Trained.load(other / "fold-0.safetensors", torch.device("cpu"))
    member.network.readout.detach().mul_(2)
    member.save(other / "fold-0.safetensors")
    scan, maps = trained("good").scans[1], tmp_path / "maps"

    model.predict(scan, saliency=maps)
    (first,) = maps.iterdir()
    content = first.read_bytes()
    neurocae.load_model(other).predict(scan, saliency=maps)
    model.predict(scan, saliency=maps, methods="gradient")
    assert first.read_bytes() == content
    neurocae.load_model(trained("good").folder).predict(scan, saliency=maps)
    assert len(list(maps.glob("s001-*-saliency-native.nii.gz"))) == 3


@pytest.mark.slow
def test_a_regressions_map_is_negative_where_the_scan_lowers_the_prediction(workdir, tmp_path):
    """The training scans' lesion is a third darker on average, and darker means a lower score."""
    # Not a network of tissues: in so small a ball, matching histograms would copy the lesion.
    table = question_cohort(workdir / "data", subjects=30)
    out = run(table, workdir / "out", SCORE, "models=icae", "finetune.epochs=10")
    model = neurocae.load_model(out / "models/score")
    scans = [write_blob(tmp_path / f"{it}.nii", seed=500, darkening=it / 10) for it in (0, 7)]
    rows = model.predict(scans, saliency=tmp_path, methods=["personal", "occlusion"])
    for method in ("saliency", "occlusion"):
        well, ill = (
            nib.load(f"{it}-{method}-native.nii.gz").get_fdata() for it in rows["saliency"]
        )
        assert abs(ill).max() == 1 and ill[LESION].mean() < 0 < well[LESION].mean(), method
