"""Months of scheduled retraining, on simulated heads. The tests go on from each other's state."""

import socket
import subprocess
from itertools import count

import pytest
from mlflow import MlflowClient

from neurocae.cohort.simulate import simulate_cohort
from neurocae.support.hashing import file_digest
from pipelines.definitions import Pipeline
from tests.cohorts import read_table
from tests.infra.pipeline_runs import ARITHMETIC, as_in_a_pod, run_in_image
from tests.infra.processes import clean_environment, free_port, running
from tests.studies import StudyFolder

MODEL = "monthly-ad_vs_nc"
SETTINGS = ["name=monthly", "preprocess.shape=[24,32,24]", "cv.folds=2", "finetune.epochs=3"]


class Deployment:
    """A study in git and DVC, the servers, and the image."""

    def __init__(self, folder, minio, mlflow_server, image):
        self.folder, self.image, self.s3 = folder, image, minio.client()
        self.bucket, self.port, self._runs = minio.make_bucket(), free_port(), count()
        self.env = minio.env | mlflow_server.env
        self.mlflow = MlflowClient(mlflow_server.url, mlflow_server.url)
        self.repository = f"git://127.0.0.1:{self.port}/study"
        remote = f"s3://{self.bucket}/dvc"
        self.study = StudyFolder(
            folder / "study", *SETTINGS, remote=remote, env=minio.env | ARITHMETIC
        )

    def enrol(self, subjects):
        simulate_cohort(self.study.folder / "data", subjects=subjects, seed=0)
        return self.study.publish()

    def run(self, pipeline=Pipeline.RETRAIN, *, env=None, arguments=None, **options):
        own = arguments or {"cache": f"s3://{self.bucket}/shared"}
        return run_in_image(
            pipeline,
            {"repository": self.repository, **own},
            image=self.image,
            env=as_in_a_pod(self.env | (env or {})),
            root=self.folder / f"run-{next(self._runs)}",
            **options,
        )

    def versions(self):
        return sorted(
            self.mlflow.search_model_versions(f"name = '{MODEL}'"), key=lambda v: v.version
        )

    def statuses(self):
        """Of the parent runs, oldest first."""
        runs = self.mlflow.search_runs(
            [self.mlflow.get_experiment_by_name("monthly").experiment_id]
        )
        return [run.info.status for run in runs[::-1] if "mlflow.parentRunId" not in run.data.tags]

    def keys(self, prefix):
        listing = self.s3.list_objects_v2(Bucket=self.bucket, Prefix=prefix)
        return [entry["Key"] for entry in listing["Contents"]]

    def dvc_key(self, name):
        md5 = file_digest(self.study.folder / name, algorithm="md5")
        return f"dvc/files/md5/{md5[:2]}/{md5[2:]}"


@pytest.fixture(scope="module")
def site(tmp_path_factory, minio, mlflow_server, image):
    folder = tmp_path_factory.mktemp("site")
    site = Deployment(folder, minio, mlflow_server, image)
    daemon = ["git", "daemon", "--listen=127.0.0.1", f"--port={site.port}", "--export-all"]
    with (
        pytest.MonkeyPatch.context() as patch,
        running(
            [*daemon, f"--base-path={folder}"],
            ready=lambda: not subprocess.run(["git", "ls-remote", site.repository]).returncode,
            log=folder / "git.log",
            env=clean_environment(),
        ),
    ):
        for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
            patch.setenv(name, site.env[name])
        yield site


@pytest.fixture(scope="module")
def first_month(site):
    commit = site.enrol(32)
    result = site.run()
    assert result.succeeded, result.log[-4000:]
    return commit, result


def test_month_one_trains_registers_and_gates(site, first_month):
    commit, result = first_month
    (version,) = site.versions()
    assert version.tags["neurocae.data_revision"] == commit
    assert version.tags["decision"] == "refused"  # The hold-out is too small.
    assert site.statuses() == ["FINISHED"]
    assert [result.tasks.count(name) for name in ("preprocess", "finetune", "promote")] == [2, 2, 1]
    assert result.file("report.html").stat().st_uid == 10001
    assert "Simulated data" in result.file("report/page").read_text()


def test_the_three_drivers_give_the_same_predictions(site, first_month):
    site.study("neurocae", "evaluate", "data/cohort.csv", "--out", site.folder / "direct")
    site.study("dvc", "repro", "evaluate")
    expected = (site.folder / "direct/predictions.csv").read_text()
    assert (site.study.folder / "out/predictions.csv").read_text() == expected
    assert first_month[1].file("predictions.csv").read_text() == expected


def test_month_two_has_a_new_commit_but_nothing_new_so_nothing_trains(site, first_month):
    (site.study.folder / "notes.md").write_text("No new scans this month.\n")
    site.study.commit()
    result = site.run()
    assert (result.succeeded, result.tasks) == (True, ["resolve"])
    assert (len(site.versions()), site.statuses()) == (1, ["FINISHED"])


@pytest.fixture(scope="module")
def third_commit(site, first_month):
    return site.enrol(40)


def assert_failed_clearly(site, result, message):
    assert not result.succeeded
    assert message in result.log, result.log[-3000:]
    assert "Traceback" not in result.log, result.log[-3000:]
    assert site.env["AWS_SECRET_ACCESS_KEY"] not in result.log
    assert len(site.versions()) == 1


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("data/scans/sim0-0040.nii.gz", "damaged"),
        ("data/scans/sim0-0040.nii.gz", "missing"),
        ("data/cohort.csv", "damaged"),
    ],
)
def test_a_bad_object_fails_the_run_and_registers_nothing(site, third_commit, name, fault):
    key = site.dvc_key(name)
    place = {"Bucket": site.bucket, "Key": key}
    stored = site.s3.get_object(**place)
    body, metadata, before = stored["Body"].read(), stored["Metadata"], site.statuses()
    try:
        if fault == "missing":
            site.s3.delete_object(**place)
        else:
            site.s3.put_object(**place, Body=body[:-1] + bytes([body[-1] ^ 1]), Metadata=metadata)
        result = site.run()
    finally:
        site.s3.put_object(**place, Body=body, Metadata=metadata)
    assert_failed_clearly(site, result, f"is {fault}")
    assert key in result.log
    assert site.statuses() == [*before, "FAILED"]


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("AWS_SECRET_ACCESS_KEY", "wrong", "Check AWS_ENDPOINT_URL"),
        ("AWS_ENDPOINT_URL", "closed port", "Check AWS_ENDPOINT_URL"),
        ("AWS_ENDPOINT_URL", "silent port", "Check AWS_ENDPOINT_URL"),
        ("MLFLOW_TRACKING_URI", "silent port", "Check MLFLOW_TRACKING_URI"),
        ("MLFLOW_TRACKING_PASSWORD", "wrong", "Check MLFLOW_TRACKING_URI"),
        ("MLFLOW_TRACKING_URI", "closed port", "Check MLFLOW_TRACKING_URI"),
    ],
)
def test_wrong_credentials_or_no_server_stop_the_first_task(
    site, third_commit, variable, value, message
):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = {"closed port": free_port(), "silent port": silent.getsockname()[1]}
        value = f"http://127.0.0.1:{ports[value]}" if value in ports else value
        result = site.run(env={variable: value})
    assert_failed_clearly(site, result, message)
    assert result.tasks == ["resolve"]


def test_month_three_preprocesses_only_new_scans_and_keeps_the_hold_out(
    site, first_month, third_commit
):
    def cached():
        listing = site.s3.list_objects_v2(Bucket=site.bucket, Prefix="shared/cache/scans/")
        return {
            e["Key"]: e["LastModified"] for e in listing["Contents"] if e["Key"].endswith(".nii")
        }

    # With last month's raw scans gone from the remote, only the cache can supply them.
    old = [site.dvc_key(f"data/scans/sim0-{number:04d}.nii.gz") for number in range(1, 33)]
    site.s3.delete_objects(Bucket=site.bucket, Delete={"Objects": [{"Key": key} for key in old]})
    before, result = cached(), site.run()
    assert result.succeeded, result.log[-4000:]
    assert len(cached()) == 40
    assert before.items() <= cached().items()
    timings = read_table(result.file("timings.csv")).set_index("step")
    assert timings["scans"]["preprocess"] == 40 - len(before) <= 8

    then, now = (read_table(run.file("splits.csv")) for run in (first_month[1], result))
    kept = now[now["subject"].isin(then["subject"])]
    assert list(kept["fold"] == "holdout") == list(then["fold"] == "holdout")
    assert [v.tags["neurocae.data_revision"] for v in site.versions()] == [
        first_month[0],
        third_commit,
    ]
    assert site.statuses()[-1] == "FINISHED"
    for number, key in enumerate(old, start=1):
        site.s3.upload_file(
            site.study.folder / f"data/scans/sim0-{number:04d}.nii.gz", site.bucket, key
        )


def test_the_first_version_alone_brings_back_its_data_and_metrics(site, first_month, third_commit):
    command = ["neurocae", "reproduce", f"models:/{MODEL}/1", "--out", "/tmp/again"]
    done = site.image.run(command, env=ARITHMETIC | site.env)
    assert done.returncode == 0, done.stderr
    assert "32 scans are usable" in done.stderr
    assert "are reproduced" in done.stderr


def test_batch_prediction_scores_every_row_as_the_hold_out_was_scored(site, first_month):
    commit, trained = first_month
    arguments = {"model": f"models:/{MODEL}/1", "revision": commit}
    result = site.run(Pipeline.PREDICT, arguments=arguments)
    assert result.succeeded, result.log[-4000:]
    scored = read_table(result.outputs["Output"].path).set_index("subject")
    assert list(scored.index) == [f"sim0-{number:04d}" for number in range(1, 33)]
    predictions = read_table(trained.file("predictions.csv"))
    held_out = predictions.query("task == 'ad_vs_nc' and model == 'nae' and split == 'holdout'")
    expected = held_out["p_AD"].astype(float).tolist()
    assert scored["p_AD"][held_out["subject"]].tolist() == pytest.approx(expected, abs=1e-4)
