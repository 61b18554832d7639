"""A release's models give the probabilities that they gave then."""

import json
import shutil

import pytest

import neurocae
from neurocae.config import Settings, load_settings, migration
from neurocae.config.loading import flatten
from neurocae.imaging.stored import load_volume
from neurocae.support.errors import UserError

KINDS = ["tcae", "icae", "batch-norm", "three-classes"]


@pytest.mark.parametrize("kind", KINDS)
def test_from_the_scan_as_the_release_normalised_it(release, kind):
    model, rows = neurocae.load_model(release.folder / "models" / kind), release.recorded[kind]
    recorded = rows[[f"p_{name}" for name in model.description.classes]].to_numpy()
    volumes = [load_volume(release.folder / path) for path in rows["normalised"]]
    for volume, expected in zip(volumes, recorded, strict=True):
        result = model.result(volume)
        assert [result[f"p_{it}"] for it in model.description.classes] == pytest.approx(
            expected, abs=1e-3
        )
    assert recorded[:, 0].std() > 0.01  # Or a model that ignored its scan would pass.


@pytest.mark.parametrize("kind", KINDS)
def test_from_the_raw_scan(release, kind):
    model, rows = neurocae.load_model(release.folder / "models" / kind), release.recorded[kind]
    table = model.predict([release.folder / path for path in rows["path"]])
    assert table["status"].tolist() == ["ok"] * len(rows)
    assert table.filter(like="p_").to_numpy() == pytest.approx(
        rows[table.filter(like="p_").columns].to_numpy(), abs=0.05
    )


def test_every_setting_that_has_come_or_gone_has_a_migration(release):
    stored = json.loads((release.folder / "models/tcae/model.json").read_text())["settings"]
    then = {migration.current_key(key) for key, _ in flatten(stored)} - {None}
    now = {key for key, _ in flatten(Settings().model_dump())}
    assert then - now == set(), "Enter these under RENAMED or REMOVED in config/migration.py."
    assert now - then <= migration.ADDED.keys(), "Enter the new ones under ADDED there."


@pytest.fixture
def edited(release, tmp_path):
    """`edited(change)` is the release's model, after `change` to its stored settings."""

    def load(change):
        folder = shutil.copytree(release.folder / "models/tcae", tmp_path / "model")
        content = json.loads((folder / "model.json").read_text())
        change(content["settings"])
        (folder / "model.json").write_text(json.dumps(content))
        return neurocae.load_model(folder).description.settings

    return load


def test_a_renamed_a_removed_and_an_added_setting_are_migrated(edited, monkeypatch, capsys):
    monkeypatch.setitem(migration.RENAMED, "grid", "preprocess.grid")
    monkeypatch.setitem(migration.RENAMED, "preprocess.grid", "preprocess.shape")
    monkeypatch.setattr(migration, "REMOVED", migration.REMOVED | {"preprocess.smooth"})
    monkeypatch.setitem(migration.ADDED, "cv.repeats", 7)

    def as_of_old(settings):
        settings["grid"] = settings["preprocess"].pop("shape")
        settings["preprocess"]["smooth"] = True
        del settings["cv"]["repeats"]

    settings = edited(as_of_old)
    assert (settings.preprocess.shape, settings.cv.repeats) == ((24, 32, 24), 7)
    assert "does not know" not in capsys.readouterr().err
    given = load_settings(overrides=["grid=[8,9,10]", "preprocess.smooth=true"])
    assert (given.preprocess.shape, given.cv.repeats) == ((8, 9, 10), 1)


def test_an_unknown_setting_of_training_is_named_and_stops_nothing(edited, capsys):
    assert edited(lambda settings: settings["training"].update(warm_up=3)).cv.folds == 2
    assert "training.warm_up" in capsys.readouterr().err


def test_an_unknown_setting_of_preprocessing_asks_for_an_upgrade(edited):
    with pytest.raises(UserError, match=r"preprocess\.denoise.*Upgrade neurocae"):
        edited(lambda settings: settings["preprocess"].update(denoise=True))
