"""A fit outlives its pod: the real image, stopped by a signal, goes on from MinIO."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from neurocae.drivers.cluster import preparing
from neurocae.execution.run_folder import RunFolder
from tests.cohorts import QUICK, blob_cohort
from tests.infra.pipeline_runs import ARITHMETIC, as_in_a_pod
from tests.infra.processes import clean_environment
from tests.studies import StudyFolder

FIT, EPOCHS = "finetune/ad_vs_nc/tcae/repeat-0-fold-0", 40
# As the component's body, but it checkpoints each epoch, and can wait after the third.
TASK = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_DFL)  # As in a new pod, whatever the test's worker has.
signal.pthread_sigmask(signal.SIG_SETMASK, [])
from neurocae.drivers.cluster.running import run_step
from neurocae.training import checkpoint

def save(self, trained, optimiser, history, plain=checkpoint.Checkpoint.save):
    plain(self, trained, optimiser, history)
    if len(history) == 3 and sys.argv[3:]:
        print(os.getpid(), flush=True)
        for _ in range(900):  # One long sleep would miss a signal that goes to another thread.
            time.sleep(0.1)

checkpoint.SAVE_EVERY_SECONDS, checkpoint.Checkpoint.save = 0, save
run_step("finetune", [sys.argv[1]], sys.argv[2], group=0)
"""


@pytest.fixture(scope="module")
def start(tmp_path_factory, minio, mlflow_server, image):
    """`start(name, *more)` starts the task on an emptied cache of checkpoints, or with `kept`."""
    folder, bucket, s3 = tmp_path_factory.mktemp("eviction"), minio.make_bucket(), minio.client()
    settings = "name=evicted", "models=tcae", "pretrain.epochs=0", f"finetune.epochs={EPOCHS}"
    study = StudyFolder(folder / "study", *QUICK, *settings, remote=folder / "remote")
    blob_cohort(study.folder / "data", subjects=24, diagnoses=("NC", "AD"))
    study.publish()
    (shared := folder / "shared").mkdir()
    env = minio.env | mlflow_server.env
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(shared)
        patch.setattr("signal.signal", lambda *_: None)
        for name, value in env.items():
            patch.setenv(name, value)
        place = str(study.folder), "main", "data/cohort.csv", [], f"s3://{bucket}"
        preparing.fetch(preparing.resolve(*place, images="", skip_if_done=False), 1, "manifest")
        preparing.preprocess_shard("manifest", 0, "shard")
        preparing.judge_scans("manifest", ["shard"], "verdicts", "page")
        preparing.make_plan("verdicts", "plan")
    subprocess.run(["chmod", "-R", "a+rwX", shared], check=True)

    def start(name, *more, kept=False):
        listing = s3.list_objects_v2(Bucket=bucket, Prefix="cache/work/").get("Contents", [])
        for entry in () if kept else listing:
            s3.delete_object(Bucket=bucket, Key=entry["Key"])
        task = ["python3", "-c", TASK, str(shared / "plan"), str(shared / name), *more]
        command = image.command(task, env=ARITHMETIC | as_in_a_pod(env), mounts=[shared])
        pod = subprocess.Popen(command, env=clean_environment(), stdout=subprocess.PIPE, text=True)
        return pod, RunFolder(shared / name)

    return start


def finished(pod, out):
    assert pod.communicate(timeout=300) and pod.returncode == 0
    return Path(out.root, FIT, "logits.json").read_text(), out.manifest(FIT).scans


@pytest.fixture(scope="module")
def uninterrupted(start):
    return finished(*start("uninterrupted"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_task_resumes_to_the_same_predictions(start, uninterrupted, number):
    pod, _ = start(f"stopped-{number}", "wait")
    with pod:
        os.kill(int(pod.stdout.readline()), number)  # The task shares our process IDs.
        assert pod.wait(60) != 0
    logits, scans = finished(*start(f"resumed-{number}", kept=True))
    assert (logits, scans) == (uninterrupted[0], uninterrupted[1] * (EPOCHS - 3) / EPOCHS)
