import gzip
import io
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from typer.testing import CliRunner

import neurocae
from neurocae.cli.app import app
from neurocae.cohort.simulate import simulate_cohort
from neurocae.config import Preprocess
from neurocae.imaging.normalise import normalise
from neurocae.imaging.template import grid_affine
from neurocae.inference import uploads
from neurocae.inference.model_files import Description
from neurocae.inference.uploads import predict_uploads
from neurocae.support.errors import UserError
from tests.cohorts import GRID, LESION, read_table, write_blob
from tests.registry import TASK


@pytest.fixture(scope="module")
def model(trained):
    return neurocae.load_model(trained("good").folder)


def save(path, voxels):
    nib.Nifti1Image(voxels.astype(np.float32), np.diag([4.0, 4, 4, 1])).to_filename(path)
    return path


def test_a_registered_model_repeats_its_holdout_predictions(registered, trained):
    study = trained("good")
    rows = read_table(study.out / "predictions.csv").query("model == 'nae' and split == 'holdout'")
    paths = [study.table.parent / "scans" / f"{subject}.nii" for subject in rows["subject"]]
    table = neurocae.load_model(f"models:/good-{TASK}@challenger").predict(paths)
    assert list(table["p_AD"]) == pytest.approx(list(rows["p_AD"]), abs=1e-5)


def test_new_scans_of_the_usual_kind_are_not_flagged(model, tmp_path):
    paths = [
        write_blob(tmp_path / f"{n}.nii", seed=500 + n, darkening=n % 2 * 0.6) for n in range(50)
    ]
    table = model.predict(paths)
    assert set(table["status"]) == {"ok"} and set(table["reason"]) == {""}


def test_a_scan_far_from_the_training_scans_is_scored_and_flagged(trained, tmp_path):
    voxels = nib.load(write_blob(tmp_path / "a.nii", seed=500)).get_fdata()
    noisy = save(tmp_path / "b.nii", voxels * np.random.default_rng(0).normal(1, 0.15, GRID))
    result = CliRunner().invoke(app, ["predict", str(trained("good").folder), str(noisy)])
    assert result.stdout.startswith("path,status,reason,prediction,p_AD,p_NC,subject,")
    row = pd.read_csv(io.StringIO(result.stdout)).iloc[0]
    assert row["status"] == "ok" and 0 < row["p_AD"] < 1 and "fine detail" in row["reason"]
    assert "Unlike the training scans" in result.stderr


def test_without_registration_an_unrelated_image_gets_no_score(model, tmp_path):
    noise = np.random.default_rng(0).random(GRID)
    blob = nib.load(write_blob(tmp_path / "blob.nii", seed=500)).get_fdata()
    images = {
        "noise": noise,
        "clouds": ndimage.gaussian_filter(noise, 2),
        "ramp": np.indices(GRID)[0],
        "box": np.pad(np.ones((8, 10, 6)), 4),
        "inverted": blob.max() - blob,
        "misplaced": np.roll(blob, 4, axis=0),
    }
    table = model.predict([save(tmp_path / f"{name}.nii", image) for name, image in images.items()])
    assert set(table["status"]) == {"rejected"} and table["p_AD"].isna().all()
    assert table["reason"][1:].str.contains("does not resemble").all()


def test_other_preprocessing_code_is_reported(trained, tmp_path, capsys):
    folder = shutil.copytree(trained("good").folder, tmp_path / "model")
    capsys.readouterr()
    neurocae.load_model(folder)
    assert capsys.readouterr().err == ""
    Description.load(folder).model_copy(update={"preprocessing_code": "older"}).save(folder)
    neurocae.load_model(folder)
    assert "preprocessing code or libraries differ" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["model.json", "reference.json", "fold-0.safetensors", "signatures.safetensors"]
)
def test_a_damaged_model_is_one_message(trained, tmp_path, name):
    folder = shutil.copytree(trained("good").folder, tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    with pytest.raises(UserError, match="damaged"):
        neurocae.load_model(folder)


def test_saliency_finds_the_lesion(trained, tmp_path):
    scan = write_blob(tmp_path / "scan.nii", seed=500, darkening=0.6)
    arguments = ["predict", trained("good").folder, scan, "--saliency", tmp_path / "maps"]
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    values = nib.load(next(tmp_path.glob("maps/scan-*-saliency-native.nii.gz"))).get_fdata()
    assert values.shape == GRID and values[LESION].mean() > 1.4 * values.mean()


def test_an_unregistered_scans_map_has_the_axes_of_its_file(trained, tmp_path):
    image = nib.load(write_blob(tmp_path / "scan.nii", seed=500, darkening=0.6))
    turned = image.as_reoriented([[2, -1], [0, 1], [1, -1]])
    turned.to_filename(tmp_path / "turned.nii")
    model = neurocae.load_model(trained("good").folder)
    model.predict([tmp_path / "scan.nii", tmp_path / "turned.nii"], saliency=tmp_path / "maps")
    plain, found = map(nib.load, sorted(tmp_path.glob("maps/*")))
    assert found.shape == turned.shape and np.allclose(found.affine, turned.affine)
    np.testing.assert_array_equal(nib.as_closest_canonical(found).get_fdata(), plain.get_fdata())


def test_another_voxel_size_is_flagged_without_registration_too(trained, tmp_path):
    image = nib.load(write_blob(tmp_path / "scan.nii", seed=500))
    nib.Nifti1Image(image.dataobj, np.diag([8, 8, 8, 1])).to_filename(tmp_path / "coarse.nii")
    table = neurocae.load_model(trained("good").folder).predict(tmp_path / "coarse.nii")
    assert "voxel size 8 against 4 to 4" in table["reason"].item()


def test_each_method_that_is_asked_for_writes_a_map_of_the_lesion(trained, tmp_path):
    scan = write_blob(tmp_path / "scan.nii", seed=500, darkening=0.6)
    methods = ["integrated_gradients", "grad_cam", "occlusion"]
    arguments = ["predict", trained("good").folder, scan, "--saliency", tmp_path / "maps"]
    arguments += [f"--method={name}" for name in methods]
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    maps = {file.name.split("-")[2]: nib.load(file).get_fdata() for file in tmp_path.glob("maps/*")}
    assert maps.keys() == set(methods)
    for values in maps.values():
        assert values.shape == GRID and values[LESION].mean() > 1.4 * values.mean()


def test_a_method_that_is_unavailable_is_refused_before_any_scan_is_read(trained, tmp_path):
    folder = shutil.copytree(trained("good").folder, tmp_path / "model")
    (folder / "class-means.safetensors").unlink()
    model, maps = neurocae.load_model(folder), tmp_path / "maps"
    for options, message in [
        ({"methods": "occlusion"}, "Add --saliency"),
        ({"methods": "lime", "saliency": maps}, "no saliency method 'lime'. Use gradient"),
        ({"methods": "occlusion", "saliency": maps}, "class-means.safetensors is missing"),
        ({"saliency": maps}, "every method but the gradient"),
    ]:
        with pytest.raises(UserError, match=message):
            model.predict("no-such-scan.nii", **options)


def test_saliency_goes_on_the_template_and_back_on_the_raw_scan(trained, tmp_path):
    """The blobs' networks, given a registration to their grid, stand in for a model of heads."""
    folder = shutil.copytree(trained("good").folder, tmp_path / "model")
    description, preprocess = Description.load(folder), Preprocess(shape=GRID, brain_mask=False)
    settings = description.settings.model_copy(update={"preprocess": preprocess})
    description.model_copy(update={"settings": settings}).save(folder)
    table = simulate_cohort(tmp_path / "heads", subjects=1, seed=0, effect=1, voxel_mm=4)
    raw = table.parent / read_table(table)["path"][0]

    neurocae.load_model(folder).predict(raw, saliency=tmp_path / "maps", methods="gradient")
    (mni,), (native,) = (
        (tmp_path / "maps").glob(f"*-{space}.nii.gz") for space in ("mni", "native")
    )
    regions = read_table(str(mni).replace("mni.nii.gz", "regions.csv"))
    assert list(regions) == ["region", "score"] and "Hippocampus_L" in set(regions["region"])
    mni, native = nib.load(mni), nib.load(native)
    assert mni.shape == GRID and np.allclose(mni.affine, grid_affine(GRID))
    assert native.shape == nib.load(raw).shape and np.allclose(native.affine, nib.load(raw).affine)

    def centre(image):
        return nib.affines.apply_affine(
            image.affine, ndimage.center_of_mass(image.get_fdata() ** 4)
        )

    moved = nib.affines.apply_affine(normalise(raw, preprocess).transform.to_scanner, centre(mni))
    assert np.linalg.norm(moved - centre(native)) < 4


def test_uploads_are_bounded_and_name_no_file(model, trained, monkeypatch):
    path = trained("good").scans[0]
    scan = path.read_bytes()
    header = nib.Nifti1Header()
    header.set_data_shape((500, 500, 500))
    mgh = nib.MGHImage(nib.load(path).get_fdata(dtype="f4"), nib.load(path).affine).to_bytes()
    monkeypatch.setattr(uploads, "_MAX_UNPACKED", 100_000)
    cases = [
        (scan, ""),
        (gzip.compress(scan), ""),
        (gzip.compress(mgh), ""),
        (str(path), "not as a path"),
        (str(path).encode(), "not a NIfTI"),
        (header.binaryblock + bytes(200), "too large"),
        (mgh[:4] + np.array([500, 500, 500, 1], ">i4").tobytes() + mgh[20:], "too large"),
        (gzip.compress(scan + bytes(100_000)), "too large"),
        (gzip.compress(scan)[:-50], "damaged"),
        (bytes(128) + b"DICM" + bytes(500), "cannot be uploaded"),
        (b"", "empty"),
    ]
    table = predict_uploads(model, [content for content, _ in cases])
    for (_, words), row in zip(cases, table.itertuples(), strict=True):
        assert words in row.reason and (row.p_AD is None) == bool(words)
    assert list(table) == ["status", "reason", "prediction", "p_AD", "p_NC", "trained_on"]


def test_a_registered_model_keeps_its_baselines_once_its_download_is_gone(
    registered, trained, tmp_path
):
    scan, maps = trained("good").scans[0], tmp_path / "maps"
    model = neurocae.load_model(f"models:/good-{TASK}@challenger")
    model.predict(scan, saliency=maps, methods="grad_cam")
    assert nib.load(next(maps.glob("*-grad_cam-native.nii.gz"))).get_fdata().max() == 1
