"""The gate, external validation and reproducing, for the user's own targets and for encoders."""

import shutil

import pytest

from neurocae import load_model, score_cohort
from neurocae.config import Promotion
from neurocae.drivers.local import run_steps
from neurocae.lifecycle.gate import promote
from neurocae.lifecycle.reproduce import reproduce_version
from neurocae.support.errors import UserError
from neurocae.support.files import read_json
from neurocae.tracking import decisions
from neurocae.tracking.registry import Registry
from tests.cohorts import read_table, run
from tests.questions import AMYLOID, SCORE, question_cohort

RULE = Promotion(min_subjects=3)


def gate(task, **options):
    return promote("neurocae", task, RULE, **options)


def listing():
    """The last row of each model in `neurocae models`."""
    return {
        name: dict(zip(decisions.version_columns(it), decisions.version_row(it, last), strict=True))
        for name, it in decisions.histories()
        for last in it.versions.values()
    }


def other_study(folder, subjects=16):
    table = question_cohort(folder, subjects=subjects, first=500)
    rows = read_table(table)
    return table, rows.assign(subject="other-" + rows["subject"])


def test_a_regression_and_own_classes_are_listed_and_pass_the_gate(answered, workdir):
    shutil.copy(answered.folder / "mlflow.db", workdir)
    metrics = read_json(answered.out / "metrics.json")
    assert gate("amyloid").promoted
    decision = gate("score")
    holdout, reported = decision.figures["holdout"], metrics["score"]["nae"]["holdout"]["mae"]
    assert decision.promoted
    assert (1 - holdout["challenger"]) * holdout["mae_of_mean"] == pytest.approx(
        reported["value"], rel=1e-3
    )
    rows = listing()
    assert float(rows["neurocae-score"]["hold-out MAE"]) == pytest.approx(reported["value"], 1e-3)
    assert "cv AUC" in rows["neurocae-amyloid"] and "cv AUC" not in rows["neurocae-score"]
    assert "**Hold-out MAE**" in Registry().resolve("models:/neurocae-score@champion").description


def test_a_regression_is_tested_on_a_table_with_only_its_own_column(answered, workdir):
    model, (table, rows) = answered.out / "models/score", other_study(workdir)
    rows = rows[["subject", "path", "age", "Memory score"]]
    rows.assign(**{"Memory score": "28"}).to_csv(table, index=False)
    with pytest.raises(UserError, match="at least two different values"):
        score_cohort(model, table, out="tested")
    rows.loc[0, "Memory score"] = None
    rows.to_csv(table, index=False)
    metrics = score_cohort(model, table, out="tested")
    predictions = read_table("tested/predictions.csv")
    errors = (predictions["label"] - predictions["prediction"]).abs()
    errors = errors.groupby(predictions["model"]).mean()
    assert set(errors.index) == {"nae", "demographics", "mean"}
    assert metrics["mae"]["value"] == pytest.approx(errors["nae"]) and errors.idxmin() == "nae"
    assert "1 scan with no memory score" in (workdir / "tested/report.html").read_text()


@pytest.mark.slow
def test_each_model_is_scored_with_its_own_columns_and_keeps_its_target(workdir):
    table = question_cohort(workdir / "data")
    rows = read_table(table).replace({"amyloid": {"positive": "+", "negative": "`<b>"}})
    rows["noise"] = rows["noise"].replace({"e3": "3", "e4": "4"}).mask(rows.index < 40, "other")
    rows.to_csv(table, index=False)
    classes = AMYLOID[0], 'targets.amyloid.classes=["+", "`<b>"]'
    first = run(table, workdir / "first", *classes, "covariates=[marker,noise]", "confounds=[age]")
    assert gate("amyloid").promoted
    assert "`` p_`<b> ``" in Registry().resolve("models:/neurocae-amyloid/1").description

    # Here `noise` looks like numbers, but the model knows it as categories.
    external, others = other_study(workdir / "other")
    others = others.replace({"amyloid": {"positive": "+", "negative": "`<b>"}}).assign(noise="3")
    others.drop(columns="marker").to_csv(external, index=False)
    with pytest.raises(UserError, match="needs age, marker and noise beside each scan"):
        score_cohort(first / "models/amyloid", external, out="tested")
    others.loc[0, "marker"] = None
    others.to_csv(external, index=False)
    score_cohort(first / "models/amyloid", external, out="tested")
    tested = read_table("tested/predictions.csv").groupby("model")["p_+"].agg(list)
    served = load_model(first / "models/amyloid").predict(external)["p_+"].dropna()
    assert tested["nae"] == pytest.approx(list(served), abs=1e-5) and "covariates" in tested

    held_out = read_table(first / "models/amyloid/holdout.csv")["subject"]
    rows.loc[rows["subject"] == held_out[0], "marker"] = None
    rows.to_csv(table, index=False)
    run(table, workdir / "out", *classes)
    figures = gate("amyloid").figures
    assert figures["left_out"] == {"who lack a covariate or a confound": 1}
    assert figures["holdout"]["champion"] > 0.9

    gate("amyloid", version="1", force_reason="set-up")
    run(table, workdir / "out", "targets.amyloid.column=marker")
    assert "marker as a number, but the champion predicts amyloid as + vs" in gate("amyloid").reason


@pytest.mark.slow
def test_an_encoder_is_promoted_by_force_and_what_starts_from_it_by_the_gate(workdir):
    encoder = run(
        question_cohort(workdir / "elsewhere", subjects=12, first=900),
        workdir / "encoder",
        "tasks=[]",
    )
    with pytest.raises(UserError, match="promote encoder --version 1 --force --reason"):
        gate("encoder")
    assert gate("encoder", force_reason="the first").promoted
    assert listing()["neurocae-encoder"]["decision"] == "forced"
    again = reproduce_version("models:/neurocae-encoder/1", workdir / "again", run_steps)
    assert (again.compared, again.largest_difference) == ("weights", 0)
    assert len(Registry().versions("neurocae-encoder")) == 1

    table = question_cohort(workdir / "data")  # The encoder's IDs, for other people.
    run(table, workdir / "out", SCORE, f"start_from={encoder / 'models/encoder'}")
    first = gate("score")
    assert first.promoted and not first.figures["left_out"]
    question_cohort(workdir / "data", subjects=90)
    run(table, workdir / "out", SCORE, "start_from=models:/neurocae-score@champion")
    second = gate("score").figures
    assert second["holdout_only"] and second["shared"]["subjects"] == {"all": 0}
    assert second["difference"]["value"] == pytest.approx(
        second["holdout"]["challenger"] - second["holdout"]["champion"]
    )
    again = reproduce_version("models:/neurocae-score/2", workdir / "again", run_steps)
    assert again.largest_difference == 0

    run(question_cohort(workdir / "elsewhere", subjects=14, first=900), encoder, "tasks=[]")
    with pytest.raises(UserError, match="Another model is there now"):
        reproduce_version("models:/neurocae-score/1", workdir / "again", run_steps)
    shutil.rmtree(encoder)
    with pytest.raises(UserError, match="cannot be reproduced without it"):
        reproduce_version("models:/neurocae-score/1", workdir / "again", run_steps)
