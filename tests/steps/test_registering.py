"""Which version a run makes, where its alias goes, and what it says of its data."""

import contextlib

import pytest

from neurocae.config.schema import Promotion
from neurocae.lifecycle.gate import promote
from neurocae.lifecycle.rollback import rollback
from neurocae.preprocessing.sources import LocalScans, scans_from_tags
from neurocae.storage.origin import REVISION_TAG
from neurocae.tracking.connection import tracking_uri
from neurocae.tracking.model_loading import load_model
from neurocae.tracking.registry import Registry
from neurocae.tracking.tags import PARENT_TAG
from tests.cohorts import blob_cohort, command, read_table, run
from tests.faults.outcomes import client, runs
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


def test_a_runs_name_says_what_has_changed_since_the_last(table, workdir):
    for overrides in ([], ["finetune.epochs=2"]):
        run(table, workdir / "out", *overrides, until="pretrain")
    blob_cohort(table.parent, subjects=18, diagnoses=("NC", "AD"))
    run(table, workdir / "out", "finetune.epochs=2", "seed=1", until="pretrain")
    names = [it.info.run_name for it in runs()]
    assert len(set(names)) == len(names)
    assert [it.info.run_name for it in runs()[::-1] if PARENT_TAG not in it.data.tags] == [
        "1: nae, 16 scans",
        "2: finetune.epochs=2",
        "3: seed=1, new data, 18 scans",
    ]


def test_a_version_and_its_page_outlive_its_run(table, workdir):
    run(table, workdir / "out")
    for it in runs():
        client().delete_run(it.info.run_id)
    store = {"MLFLOW_TRACKING_URI": tracking_uri()}
    command("mlflow", "gc", "--backend-store-uri", tracking_uri(), cwd=workdir, env=store)
    assert not list(workdir.glob("mlruns/**/report.html"))

    assert not promote("neurocae", "ad_vs_nc", Promotion()).promoted
    promote("neurocae", "ad_vs_nc", Promotion(), force_reason="for the test")
    rows = load_model(f"models:/{MODEL}@champion").predict(table.parent / "scans/s000.nii")
    assert rows["status"].item() == "ok"
    page = Registry().resolve(f"models:/{MODEL}/1").description
    counts = read_table("out/models/ad_vs_nc/out-of-fold.csv")["label"].value_counts()
    assert f"on {counts['AD']} AD and {counts['NC']} NC subjects" in page
    assert "card.html" in page and str(table) in page
    assert "for the test" in page and "refused" not in page


def test_the_link_of_ui_keeps_its_query(table, workdir, neurocae, monkeypatch):
    run(table, workdir / "out", until="pretrain")
    monkeypatch.setattr("os.execve", lambda *_: None)
    assert "/runs?workflowType=machine_learning" in neurocae("ui")[1]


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
