"""The hash by which a rolled-back model is known again."""

import json
import tarfile
from pathlib import Path

from neurocae.inference.model_files import Description
from neurocae.support.hashing import digest
from neurocae.tracking.version_tags import recipe

STUDY = Path(__file__).parents[1] / "releases/0.1.0/study.tar.xz"


def test_a_newer_setting_changes_the_recipe_only_once_it_is_used(tmp_path):
    with tarfile.open(STUDY) as archive:
        stored = json.load(archive.extractfile("out/models/ad_vs_nc/model.json"))
    (tmp_path / "model.json").write_text(json.dumps(stored))
    settings = stored["settings"]
    hashed = {key: settings[key] for key in settings.keys() - {"device", "promotion", "tasks"}}
    description = Description.load(tmp_path)
    assert recipe(description) == digest(stored["data_fingerprint"], hashed)  # As 0.1.0 made it.

    changes = [{}, {"confounds": ("age",)}, {"training": {"patience": 2}}]
    recipes = {
        recipe(description.model_copy(update={"settings": description.settings.changed(change)}))
        for change in changes
    }
    assert len(recipes) == len(changes)
