"""Models of a number, and models that need columns, by every way of scoring."""

import base64
import contextlib
import io
from types import SimpleNamespace

import mlflow.pyfunc
import pandas as pd
import pytest
from typer.testing import CliRunner

import neurocae
from neurocae.cli.app import app
from neurocae.drivers.cluster import batch_prediction
from neurocae.inference.uploads import predict_uploads
from neurocae.support.errors import UserError
from tests.cohorts import command, read_table, run
from tests.inference.test_serving import post, serving
from tests.questions import AMYLOID, SCORE, question_cohort


def held_out(study, task):
    """The hold-out's rows of the table, with the scores that training gave them."""
    rows = read_table(study.out / "predictions.csv")
    rows = rows.query("model == 'nae' and split == 'holdout' and task == @task")
    cohort = pd.read_csv(study.table).merge(rows.filter(regex="^(subject|prediction|p_.*)$"))
    assert len(cohort) > 2
    return cohort.assign(path=[study.table.parent / path for path in cohort["path"]])


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)])


def printed(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_a_regression_gives_its_number(answered):
    cases, folder = held_out(answered, "score"), answered.out / "models/score"
    result = predict(folder, *cases["path"], "no.nii")
    assert result.stdout.startswith("path,status,reason,prediction,subject,session,trained_on\n")
    assert "Memory score" in result.stderr
    expected = pytest.approx([*cases["prediction"].astype(float), float("nan")], 1e-4, nan_ok=True)
    assert list(printed(result)["prediction"]) == expected
    model = neurocae.load_model(folder)
    assert list(model.predict([*cases["path"], "no.nii"])["prediction"]) == expected
    assert predict_uploads(model, [b"no scan"])["prediction"][0] is None


@pytest.fixture(scope="module")
def adjusted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adjusted")
    with contextlib.chdir(folder):
        table = question_cohort(folder / "data")
        columns = "covariates=Marker,noise", "confounds=age,sex"
        out = run(table, folder / "out", SCORE, *AMYLOID, *columns)
    study = SimpleNamespace(folder=folder, table=table, out=out, model=out / "models/score")
    study.cases = held_out(study, "score")
    study.expected = list(study.cases["prediction"].astype(float))
    study.columns = study.cases[["age", "sex", "marker", "noise"]]
    return study


@pytest.mark.slow
def test_columns_come_from_a_table_options_or_python(adjusted, tmp_path):
    cases = held_out(adjusted, "amyloid")
    cases.rename(columns={"sex": "Gender"}).to_csv(table := tmp_path / "new.csv")
    scores = printed(predict(adjusted.out / "models/amyloid", table))["p_positive"]
    assert list(scores) == pytest.approx(list(cases["p_positive"].astype(float)), abs=1e-4)

    model, first = neurocae.load_model(adjusted.model), adjusted.cases.iloc[0]
    found = model.predict(adjusted.cases["path"], columns=adjusted.columns)
    assert list(found["prediction"]) == pytest.approx(adjusted.expected, 1e-4)
    with pytest.raises(UserError, match="age, sex, Marker and noise"):
        model.predict(first["path"])

    options = [f"--column={name}={first[name]}" for name in ("sex", "marker", "noise")]
    result = predict(adjusted.model, first["path"], f"--age={first['age']}", *options)
    assert printed(result)["prediction"][0] == pytest.approx(adjusted.expected[0], 1e-4)
    assert "each scan's age." in str(predict(adjusted.model, first["path"], *options).exception)


@pytest.mark.slow
def test_the_server_takes_fields_and_the_query_string(adjusted, tmp_path):
    scan, fields = adjusted.cases["path"][0].read_bytes(), adjusted.columns.to_dict("records")[0]
    record = fields | {"scan": base64.b64encode(scan).decode()}
    records = [record, record | {"marker": None}, record | {"noise": "e2"}]
    with serving(tmp_path, adjusted.model) as (url, _):
        good, missing, new = post(url, json={"dataframe_records": records}).json()["predictions"]
        assert post(url, data=scan, params=fields).json()["predictions"] == [good]
        assert post(url, json={"inputs": record}, params={"age": 20}).json()["predictions"] == [
            good
        ]
        refused = post(url, data=scan, params={"age": 70})
    assert good["prediction"] == pytest.approx(adjusted.expected[0], 1e-4)
    assert missing["prediction"] is None and "Marker" in missing["reason"]
    assert new["status"] == "ok" and "'e2' is none of those" in new["reason"]
    assert refused.status_code == 400 and "sex, Marker and noise" in refused.json()["message"]


@pytest.mark.slow
def test_mlflow_and_the_batch_pipeline_take_the_columns(adjusted, tmp_path, monkeypatch):
    monkeypatch.chdir(adjusted.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{adjusted.folder}/mlflow.db")
    uri, paths = "models:/neurocae-score@challenger", adjusted.cases["path"]
    columns = adjusted.columns.rename(columns={"marker": "Marker"}).astype(str)
    found = mlflow.pyfunc.load_model(uri).predict(
        columns.assign(scan=[p.read_bytes() for p in paths])
    )
    assert list(found["prediction"]) == pytest.approx(adjusted.expected, 1e-4)

    data = adjusted.table.parent
    rows = adjusted.cases.assign(path=[path.relative_to(data) for path in paths])
    rows.loc[1, "marker"] = None
    rows.to_csv(data / "new.csv")
    identity = "-c", "user.name=a", "-c", "user.email=a@example.org"
    command("git", "init", "-b", "main", cwd=data)
    command("dvc", "init", cwd=data)
    command("git", "add", ".", cwd=data)
    command("git", *identity, "commit", "-m", "Scans", cwd=data)
    pinned, shards = str(tmp_path / "pinned"), [str(tmp_path / name) for name in "ab"]
    batch_prediction.pin(uri, str(data), "main", pinned)
    for shard, out in enumerate(shards):
        batch_prediction.predict_shard(pinned, "new.csv", shard=shard, shards=2, out=out)
    batch_prediction.gather(shards, str(tmp_path / "all.csv"))
    expected = [adjusted.expected[0], float("nan"), *adjusted.expected[2:]]
    found = pd.read_csv(tmp_path / "all.csv")
    assert list(found["prediction"]) == pytest.approx(expected, 1e-4, nan_ok=True)
