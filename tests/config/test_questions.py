"""The settings for a user's own question: targets and searches."""

import pytest

from neurocae.cohort.tasks import tasks_of
from neurocae.config import load_settings, stored_settings
from neurocae.config.listing import commented_yaml
from neurocae.support.errors import UserError


def settings_of(*overrides):
    return load_settings(overrides=overrides)


@pytest.mark.parametrize(
    ("overrides", "classes"),
    [
        (["targets.t.column=c", "targets.t.classes=1,0"], ("1", "0")),
        (["targets.T={column: c, classes: [yes, no]}"], ("yes", "no")),
        (["targets={t: {column: c, classes: [0.5, 0]}}"], ("0.5", "0")),
        (["targets.t.column=c"], ()),
    ],
)
def test_a_target_is_a_task_however_it_is_written(overrides, classes):
    assert tasks_of(settings_of(*overrides, "tasks=t"))["t"].classes == classes


def test_a_task_never_has_its_own_column_as_an_input():
    tasks = tasks_of(settings_of("targets.age.column=Age", "confounds=age", "covariates=AGE,mmse"))
    assert tasks["age"].inputs == ("column:mmse",)
    assert tasks["ad_vs_nc"].inputs == ("age", "column:mmse")


def test_targets_and_searches_survive_params_yaml_and_storage(tmp_path):
    settings = settings_of("targets.t.column=c", "search.optimiser=[sgd,adam]", "search.epochs=4")
    (file := tmp_path / "params.yaml").write_text(commented_yaml(settings))
    assert load_settings(params=file) == settings
    assert load_settings(params=file, preset="tiny").targets == settings.targets
    assert stored_settings(settings.model_dump(mode="json"), source="") == settings


def test_a_search_makes_every_combination_in_the_steps_own_section():
    settings = settings_of("search.learning_rate=[0.1,0.2]", "search.rotation=[0,5]")
    assert len(settings.candidates("transfer")) == 4
    last = settings.changed(settings.candidates("transfer")[-1])
    assert (last.transfer.learning_rate, last.augment.rotation) == (0.2, 5)
    assert last.finetune == settings.finetune


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["targets.t.colum=c"], "Did you mean targets.t.column"),
        (["targets.t=c"], "is a section"),
        (["targets.t.classes=a,b"], "targets.t.column is missing"),
        (["targets.t={column: c, classes: [a]}"], "2 to 20 different classes"),
        (["targets.t={column: c, classes: [a, A]}"], "2 to 20 different classes"),
        (["targets.a/b.column=c"], "letters"),
        (["targets.encoder.column=c"], "not encoder"),
        (["targets.t={column: c, transfer_from: t}"], "Choose transfer_from"),
        (["tasks=age"], "add it under targets"),
        (["search.batch_size=[1,4]"], "greater than or equal to 2"),
        (["search.batch_size=0,5"], "a list in brackets"),
        (["search.lr=[0.1]"], "Did you mean search.learning_rate"),
        (["search.width=[0.5]"], "no setting search.width"),
    ],
)
def test_a_mistake_is_named(overrides, words):
    with pytest.raises(UserError, match=words):
        settings_of(*overrides)
