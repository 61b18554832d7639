"""`check`, on real Kubernetes, MinIO, MLflow and git, and Kubeflow's stand-in."""

import json
import shutil
import sys
from types import SimpleNamespace

import pytest

from tests.cohorts import blob_cohort, command
from tests.infra.kubernetes_api import start_cluster
from tests.infra.processes import ROOT, output_of
from tests.pipelines.kubeflow_stand_in import serving
from tests.studies import StudyFolder

SUBJECTS = ["Kubeflow Pipelines", "service account", "Secrets", "GPU nodes"]
SUBJECTS += ["git", "DVC remote", "cache", "MLflow"]


@pytest.fixture(scope="module")
def site(tmp_path_factory, minio, mlflow_server):
    folder, bucket = tmp_path_factory.mktemp("check"), minio.make_bucket()
    study = StudyFolder(folder / "study", remote=f"s3://{bucket}/dvc", env=minio.env)
    blob_cohort(study.folder / "data", subjects=4)
    study.publish()
    shutil.rmtree(study.folder / ".dvc/cache")
    with start_cluster(folder) as cluster, serving() as kubeflow:
        cluster.kubectl("create", "namespace", "kubeflow")
        # Addresses only: the logins have to come from the cluster.
        env = {name: it for name, it in minio.env.items() if "KEY" not in name}
        env |= {"KUBECONFIG": cluster.env["KUBECONFIG"], "MLFLOW_TRACKING_URI": mlflow_server.url}
        env |= {f"AWS_{name}": "wrong" for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")}

        def check(*more):
            options = [f"--repository={study.folder}", f"--cache=s3://{bucket}/shared"]
            program = sys.executable, "-m", "pipelines", "check", f"--host={kubeflow.url}"
            done = command(*program, *options, *more, cwd=ROOT, env=env, check=False)
            lines = [line.partition(": ") for line in done.stdout.splitlines()]
            assert [start[4:] for start, *_ in lines] == SUBJECTS, done.stderr
            assert minio.env["AWS_SECRET_ACCESS_KEY"] not in done.stdout + done.stderr
            fixes = {start[4:]: words for start, _, words in lines if start.startswith("FIX")}
            assert done.returncode == bool(fixes)
            return fixes

        yield SimpleNamespace(cluster=cluster, kubeflow=kubeflow, check=check)


def test_a_bare_cluster_is_told_what_it_lacks(site, monkeypatch):
    monkeypatch.setattr(site.kubeflow, "version", "2.17.1")
    fixes = site.check()
    assert fixes.keys() == set(SUBJECTS) - {"git"}
    advice = ["Upgrade to 2.18", "kubectl apply -k", "create-secrets", "gpu.count=0"]
    advice += ["DVC remote and the credentials", "the bucket and the credentials", "credentials"]
    assert [words in fix for words, fix in zip(advice, fixes.values(), strict=True)] == [True] * 7


def test_a_prepared_cluster_passes_and_a_wrong_option_fails_only_its_own(
    site, minio, mlflow_server
):
    cluster = site.cluster
    cluster.kubectl("apply", "-k", ROOT / "infra/overlays/standalone")
    password = f"--from-literal=MLFLOW_PIPELINE_PASSWORD={mlflow_server.passwords['pipeline']}"
    cluster.kubectl("create", "secret", "generic", "mlflow-server", "-n", "neurocae", password)
    output_of(ROOT / "infra/create-secrets", "kubeflow", env=cluster.env | minio.env)
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "gpu", "labels": {"pool": "a"}},
    }
    node["status"] = {"allocatable": {"nvidia.com/gpu": "1", "cpu": "7900m", "memory": "60Gi"}}
    cluster.kubectl("create", "-f", "-", input=json.dumps(node))
    taints = {"spec": {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]}}
    cluster.kubectl("patch", "node", "gpu", "--patch", json.dumps(taints))
    assert site.check("--set=gpu.node_selector=[pool=a]") == {}

    fixes = site.check("--set=gpu.count=2", "--revision=nowhere", "--cache=s3://no-such-bucket")
    assert list(fixes) == ["GPU nodes", "git", "DVC remote", "cache"]
