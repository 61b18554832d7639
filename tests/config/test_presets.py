"""A preset beats what `init` listed in params.yaml, and loses to what the user edited."""

from pathlib import Path

import pytest
import yaml

from neurocae.config import load_settings, migration
from neurocae.config.listing import initial_params
from neurocae.config.loading import PRESETS, flatten
from tests.releases.freeze import STUDY

NAMES = sorted(file.stem for file in PRESETS.iterdir())
FROZEN = Path(__file__).parents[1] / "releases/0.1.0/params.yaml"


@pytest.fixture
def read(tmp_path):
    def settings(text, preset, *overrides, encoding="utf-8"):
        (tmp_path / "params.yaml").write_bytes(text.encode(encoding))
        return load_settings(preset=preset, params=tmp_path / "params.yaml", overrides=overrides)

    return settings


def edited(text, old, new):
    assert text.count(old) == 1
    return text.replace(old, new)


def as_first_release_wrote(preset=None, **edits):
    values = dict(flatten(migration.DEFAULTS["0.1.0"]))
    values |= dict(flatten(migration.PRESETS["0.1.0"].get(preset, {})))
    return yaml.safe_dump(values | {key.replace("__", "."): edits[key] for key in edits})


@pytest.mark.parametrize("written_with", [None, *NAMES])
def test_an_untouched_file_changes_no_preset(read, written_with, capsys):
    for text in (initial_params(written_with), as_first_release_wrote(written_with)):
        for preset in NAMES:
            assert read(text, preset) == load_settings(preset=preset)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_an_edit_wins_even_where_it_goes_back_to_the_default(read, encoding, end, capsys):
    text = edited(initial_params("tiny"), " folds: 2", " folds: 5").replace("\n", end)
    expected = load_settings(preset="demo", overrides=["cv.folds=5", "seed=2"])
    assert read(text, "demo", "seed=2", encoding=encoding) == expected
    assert "overrides --preset demo in cv.folds." in capsys.readouterr().err


def test_what_init_was_given_with_set_wins_even_if_it_is_the_default(read):
    assert read(initial_params(None, ["cv.folds=5", "seed=0"]), "demo").cv.folds == 5


def test_every_line_of_a_typed_file_wins(read):
    assert read("cv: {folds: 5}", "demo").cv.folds == 5


def test_another_spelling_is_no_edit(read):
    text = edited(initial_params(), "holdout: 0.2", "holdout: 2e-1")
    text = edited(text, "[120, 160, 120]", "120,160,120")
    assert read(text, "demo") == load_settings(preset="demo")


def test_a_file_that_has_lost_its_comments_is_still_known(read):
    text = yaml.safe_dump(yaml.safe_load(initial_params()) | {"seed": 3})
    assert read(text, "paper") == load_settings(preset="paper", overrides=["seed=3"])


@pytest.mark.parametrize("preset", NAMES)
def test_the_first_releases_file_counts_in_just_what_was_set(read, preset):
    assert read(FROZEN.read_text(), preset) == load_settings(preset=preset, overrides=STUDY)


def test_an_edit_to_the_first_releases_preset_wins(read):
    assert read(as_first_release_wrote("demo", cv__folds=5), "demo").cv.folds == 5
    assert read(as_first_release_wrote("paper", cv__repeats=1), "paper").cv.repeats == 1


def test_a_default_that_has_changed_since(read, monkeypatch):
    """As if 0.1.0 had defaulted to rieke."""
    monkeypatch.setitem(migration.DEFAULTS["0.1.0"], "models", ["rieke"])
    rao, today = load_settings(preset="rao"), load_settings().models
    assert read(as_first_release_wrote(), "rao") == rao
    assert read(as_first_release_wrote(), "demo").models == today
    assert read(as_first_release_wrote(), None).models == ("rieke",)
    assert read(as_first_release_wrote(models=list(today)), "rao").models == today
    newer = edited(initial_params(), f"models: [{', '.join(today)}]", "models: [rieke]")
    assert read(newer, "rao").models == ("rieke",)


def test_every_frozen_release_has_its_defaults_and_presets_entered():
    for params in FROZEN.parents[1].glob("*/params.yaml"):
        listed = dict(flatten(yaml.safe_load(params.read_text())))
        assert dict(flatten(migration.DEFAULTS[params.parent.name])).keys() == listed.keys()
        assert migration.PRESETS[params.parent.name]
