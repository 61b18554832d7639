"""Which version a run makes, where its alias goes, and what it says of its data."""

import contextlib

import pytest

from neurocae.config.schema import Promotion
from neurocae.steps.promote import promote
from neurocae.steps.registry.rollback import rollback
from neurocae.steps.scans.sources import LocalScans, scans_from_tags
from neurocae.tracking.loading import load_model
from neurocae.tracking.registry import Registry
from neurocae.tracking.tags import REVISION_TAG
from tests.cohorts import blob_cohort, read_table, run
from tests.studies import StudyFolder

MODEL = "neurocae-ad_vs_nc"


@pytest.fixture
def table(workdir):
    return blob_cohort(workdir / "data", subjects=16, diagnoses=("NC", "AD"))


def test_sorting_the_table_registers_nothing_new(table, workdir):
    run(table, workdir / "out")
    read_table(table)[::-1].to_csv(table, index=False)
    run(table, workdir / "out")
    assert len(Registry().versions(MODEL)) == 1


def test_a_simulated_model_does_not_take_the_alias_from_a_real_one(table, workdir):
    run(table, workdir / "real")
    read_table(table).assign(simulated="yes").to_csv(table, index=False)
    run(table, workdir / "demo")
    assert (len(Registry().versions(MODEL)), Registry().aliases(MODEL)) == (2, {"challenger": "1"})


def test_a_dvc_experiment_is_a_challenger_only_once_it_is_run_for_real(table, workdir, monkeypatch):
    monkeypatch.setenv("DVC_EXP_NAME", "bold-idea")
    run(table, workdir / "out")
    (version,) = Registry().versions(MODEL)
    assert (version.tags["dvc_experiment"], Registry().aliases(MODEL)) == ("bold-idea", {})
    monkeypatch.delenv("DVC_EXP_NAME")
    run(table, workdir / "out")
    assert Registry().aliases(MODEL) == {"challenger": "1"}


def test_rolled_back_weights_do_not_return_with_a_new_column_in_the_table(table, workdir):
    for seed in (0, 1):
        run(table, workdir / "out", f"seed={seed}")
        promote("neurocae", "ad_vs_nc", Promotion(), force_reason="for the test")
    rollback("neurocae", "ad_vs_nc")
    read_table(table).assign(site="north").to_csv(table, index=False)
    run(table, workdir / "out", "seed=1")
    decision = promote("neurocae", "ad_vs_nc", Promotion())
    assert (decision.version, "version 2, now rolled back" in decision.reason) == ("3", True)


def test_a_moved_study_keeps_its_models_and_leaves_the_old_place_alone(table, workdir):
    (workdir / "old").mkdir()
    with contextlib.chdir(workdir / "old"):
        run(table, workdir / "old/out")
    with contextlib.chdir((workdir / "old").rename(workdir / "new")):
        assert load_model(f"models:/{MODEL}@challenger").description.task == "ad_vs_nc"
        run(table, workdir / "new/out", "seed=1")
    assert not (workdir / "old").exists()


def test_a_revision_is_named_only_while_the_data_matches_it_and_needs_no_push(workdir, monkeypatch):
    study = StudyFolder(workdir / "study", remote=workdir / "empty-remote")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", study.env["DVC_SITE_CACHE_DIR"])
    table = blob_cohort(study.folder / "data", subjects=4)
    study("dvc", "add", "data")
    commit, origin = study.commit(), LocalScans(table).origin
    assert origin[REVISION_TAG] == commit
    blob_cohort(study.folder / "data", subjects=6)
    assert REVISION_TAG not in LocalScans(table).origin
    assert len(scans_from_tags(origin, checkout=workdir / "again").cohort) == 4
