"""The DVC driver, in a folder made by `neurocae init`. The tests go on from each other's state."""

import json
import re

import pytest
from mlflow import MlflowClient

from neurocae.drivers.local import run_steps
from neurocae.lifecycle.reproduce import reproduce_version
from neurocae.support.errors import UserError
from tests.cohorts import QUICK, blob_cohort, command, read_table, run
from tests.studies import StudyFolder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dvc")
    study = StudyFolder(folder / "study", *QUICK, remote=folder / "remote")
    blob_cohort(study.folder / "data")
    study("dvc", "add", "data")  # In the order of init's hint: the first commit comes last.
    study("dvc", "repro")
    study("dvc", "push")
    study.commit()
    return study


def stages_run(result):
    return re.findall(r"Running stage '(\w+)'", result.stdout)


def aliases(study):
    store = f"sqlite:///{study.folder}/mlflow.db"
    model = MlflowClient(store, store).get_registered_model("neurocae-pmci_vs_smci")
    return {alias: str(version) for alias, version in model.aliases.items()}


def test_repro_gives_the_predictions_of_neurocae_run_and_then_only_checks_the_plan(study, finished):
    ours, theirs = (out / "predictions.csv" for out in (study.folder / "out", finished.out))
    assert ours.read_text() == theirs.read_text()
    assert stages_run(study("dvc", "repro")) == ["plan"]


def test_git_holds_no_patient_data_and_init_keeps_what_is_there(study):
    assert not [
        name
        for name in study("git", "ls-files").stdout.split()
        if "/" in name and ".dvc/" not in name
    ]
    assert "Kept params.yaml" in study("neurocae", "init").stderr
    assert study("git", "status", "--porcelain").stdout == ""


def test_repro_in_a_fresh_clone_rebuilds_the_scans_and_trains_nothing(study):
    clone = study.folder.parent / "clone"
    study("git", "clone", ".", clone)
    command("dvc", "pull", cwd=clone, env=study.env)
    assert stages_run(command("dvc", "repro", cwd=clone, env=study.env)) == ["plan"]
    for path in read_table(clone / "out/preprocessed/qc.csv")["path"]:
        ours, theirs = (top / "out/preprocessed" / path for top in (clone, study.folder))
        assert ours.read_bytes() == theirs.read_bytes()


def test_an_experiment_reruns_only_what_it_touches_and_its_metrics_can_be_compared(study):
    result = study("dvc", "exp", "run", "--set-param", "transfer.epochs=0")
    assert stages_run(result) == ["plan", "transfer", "evaluate", "saliency", "report", "register"]
    assert aliases(study) == {"challenger": "1"}
    diff = "dvc", "metrics", "diff", "--json"
    (summary,) = json.loads(study(*diff, "--all").stdout).values()
    assert "pmci_vs_smci.cv_auc_low" in summary and len(summary) < 25
    (changed,) = json.loads(study(*diff, "--targets", "out/metrics.json").stdout).values()
    assert {name.rsplit(".", 3)[0] for name in changed} == {"pmci_vs_smci.nae"}
    study("dvc", "plots", "show", "--out", study.folder.parent / "plots")
    assert "ad_vs_nc-roc.svg" in (study.folder.parent / "plots/index.html").read_text()


def test_a_version_is_reproduced_after_its_data_and_settings_have_changed(study):
    blob_cohort(study.folder / "data", subjects=8, effect=0)
    study.edit("params.yaml", "seed: 0", "seed: 5")
    study.publish()
    out = study.folder.parent / "again"
    result = study("neurocae", "reproduce", "models:/neurocae-pmci_vs_smci/1", "--out", out)
    assert "are reproduced" in result.stderr
    assert result.stdout.startswith("metric,registered,reproduced\nnae.cv.")
    assert "seed: 0" in (out / "plan/params.yaml").read_text()


def test_a_version_from_uncommitted_data_that_has_changed_is_not_passed_off_as_reproduced(workdir):
    table = blob_cohort(workdir / "data", subjects=16, diagnoses=("NC", "AD"))
    run(table, workdir / "out")
    table.write_text(table.read_text().replace("s000.nii,NC", "s000.nii,AD"))
    with pytest.raises(UserError, match="no longer gives the data"):
        reproduce_version("models:/neurocae-ad_vs_nc/1", workdir / "again", run_steps)
