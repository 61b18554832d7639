from pathlib import Path

import pytest

from neurocae.config import Settings, load_settings
from neurocae.config.listing import commented_yaml
from neurocae.config.loading import PRESETS
from neurocae.drivers.dvc_stages import checkout_params, dvc_yaml
from neurocae.support.errors import UserError

CHECKOUT = Path(__file__).parents[2]


def from_file(tmp_path, content, **options):
    (tmp_path / "params.yaml").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return load_settings(params=tmp_path / "params.yaml", **options)


def test_the_file_overrides_the_preset_and_set_overrides_both(tmp_path, capsys):
    settings = from_file(tmp_path, "seed: 1\ncv: {folds: 4}", preset="demo", overrides=["seed=2"])
    assert (settings.preprocess.shape, settings.cv.folds, settings.seed) == ((48, 64, 48), 4, 2)
    assert "overrides --preset demo in cv.folds" in capsys.readouterr().err


@pytest.mark.parametrize("preset", [file.stem for file in PRESETS.iterdir()])
def test_a_preset_survives_being_written_as_params_yaml(tmp_path, preset):
    settings = load_settings(preset=preset)
    assert from_file(tmp_path, commented_yaml(settings)) == settings != Settings()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("cv.fold=3", "no setting cv.fold. Did you mean cv.folds?"),
        ("folds=3", "Did you mean cv.folds?"),
        ("fintune.epochs=3", "Did you mean finetune.epochs?"),
        ("cv=3", "cv is a section"),
        ("cv.folds=1", "--set cv.folds=1: cv.folds cannot be 1"),
        ("cv.holdout=.nan", "cv.holdout cannot be nan"),
        ("models=[vgg]", "Choose from nae, tcae, cae, icae, hosseini"),
        ("preprocess.shape=[48,64]", "preprocess.shape cannot be"),
        ("preprocess.orientation=RAL", "one each of"),
        ("name=../x", "name cannot be"),
        ("seed", "expected KEY=VALUE"),
        ("tasks=[", "not valid YAML"),
        ("seed=!!bool 3", "not valid YAML"),
        ("seed=!!map 3", "not valid YAML"),
        ("seed=2024-13-45", "seed cannot be '2024-13-45'"),
        ("finetune.epochs=1:30", "finetune.epochs cannot be '1:30'"),
        ("pretrain.epochs=yes", "pretrain.epochs cannot be 'True'"),
    ],
)
def test_a_mistake_names_the_key_and_the_fix(override, message):
    with pytest.raises(UserError) as error:
        load_settings(overrides=[override])
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("epochs", "pretrain.epochs or finetune.epochs or transfer.epochs"),
        ("training.epoch", "pretrain.epochs or finetune.epochs or transfer.epochs"),
        ("finetune.lr", "finetune.learning_rate"),
        ("fintune.learningrate", "finetune.learning_rate"),
        ("training.batch", "training.batch_size"),
        ("optimizer", "training.optimiser"),
        ("augmentation.flip", "augment.flip"),
        ("CV_FOLDS", "cv.folds"),
        ("model", "models"),
    ],
)
def test_a_slip_gets_the_near_keys(typed, meant):
    with pytest.raises(UserError) as error:
        load_settings(overrides=[f"{typed}=1"])
    assert str(error.value).endswith(f"Did you mean {meant}?")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("harmonise", "sections are name, seed"),
        ("warmup", "sections are name, seed"),
        ("harmonise.site", "sections are name, seed"),
        ("", "sections are name, seed"),
        ("preprocess.foo", "That section has registration, shape"),
        ("augment.noise", "That section has rotation, shift"),
    ],
)
def test_a_key_that_is_near_none_gets_the_choices_and_no_guess(typed, advice):
    with pytest.raises(UserError, match=advice) as error:
        load_settings(overrides=[f"{typed}=1"])
    assert "Did you mean" not in str(error.value)


@pytest.mark.parametrize(
    "content",
    [
        "finetune:\n  learning_rate: 1e-4\ntasks: AD_vs_NC\ncv:\n",
        "finetune.learning_rate: 0.0001\r\n\r\ntasks: [ad_vs_nc, ad_vs_nc]\r\n".encode("utf-8-sig"),
        "finetune:\n\xa0\xa0learning_rate:\xa01e-4\ntasks: ad_vs_nc",
        "finetune: {learning_rate: '0.0001'}\ntasks:\n- ad_vs_nc".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    settings = from_file(tmp_path, content)
    assert (settings.finetune.learning_rate, settings.tasks) == (1e-4, ("ad_vs_nc",))


def test_a_section_given_twice_is_refused_rather_than_half_read(tmp_path):
    with pytest.raises(UserError, match="line 3 gives cv again"):
        from_file(tmp_path, "cv:\n  folds: 3\ncv:\n  repeats: 2\n")
    with pytest.raises(UserError, match=r"cv\.folds is given twice"):
        from_file(tmp_path, "cv.folds: 3\ncv:\n  folds: 2\n")


@pytest.mark.parametrize("name", ["007", "2024", "2024-01-31"])
def test_digits_mean_what_they_say(tmp_path, name):
    settings = from_file(tmp_path, f"name: {name}\npreprocess: {{shape: [048, 064, 100]}}")
    assert (settings.name, settings.preprocess.shape) == (name, (48, 64, 100))


def test_aliases_within_reason(tmp_path):
    settings = from_file(
        tmp_path, "pretrain: &fit {epochs: 7}\nfinetune: *fit\ntransfer: {<<: *fit}"
    )
    assert {settings.pretrain.epochs, settings.finetune.epochs, settings.transfer.epochs} == {7}


def test_the_checkouts_generated_files_are_up_to_date():
    assert (CHECKOUT / "dvc.yaml").read_text() == dvc_yaml(checkout=True), "run `make generated`"
    assert (CHECKOUT / "params.yaml").read_text() == checkout_params(), "run `make generated`"
    assert load_settings(params=CHECKOUT / "params.yaml") == Settings()


@pytest.mark.parametrize(
    ("plain", "bracketed"),
    [
        ("saliency.methods=gradient", "saliency.methods=[gradient]"),
        ("search.dropout=0.5", "search.dropout=[0.5]"),
        ("search.dropout=0.1,0.5", "search.dropout=[0.1, 0.5]"),
        ("ablation.models=cae, icae", "ablation.models=[cae, icae]"),
        ("preprocess.shape=48,64,48", "preprocess.shape=[48, 64, 48]"),
    ],
)
def test_a_list_needs_no_brackets(plain, bracketed):
    assert load_settings(overrides=[plain]) == load_settings(overrides=[bracketed]) != Settings()


def test_a_decimal_comma_is_not_taken_for_a_list():
    with pytest.raises(UserError, match="decimal comma"):
        load_settings(overrides=["search.penalty=0,001"])
