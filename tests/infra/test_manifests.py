import base64
import json
import re
import subprocess
from fnmatch import fnmatch
from urllib.parse import urlsplit

import pytest

from tests.infra.kubernetes_api import start_cluster
from tests.infra.processes import ROOT, output_of
from tests.infra.servers import MLFLOW_VARIABLES

RUN_NAMESPACES = {"standalone": "kubeflow", "multi-user": "neurocae"}
RESTRICTED = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
KEYS = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "s3/c+r=t $x", "GIT_TOKEN": "token"}
STRICTLY = ("--warnings-as-errors", "--validate=strict")


@pytest.fixture(scope="module", params=RUN_NAMESPACES)
def overlay(request):
    return request.param


@pytest.fixture(scope="module")
def runs(overlay):
    return RUN_NAMESPACES[overlay]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, overlay, runs):
    """A cluster on which the steps of docs/kubernetes.md have been carried out."""
    with start_cluster(tmp_path_factory.mktemp(overlay)) as cluster:
        cluster.kubectl("create", "namespace", runs)
        cluster.kubectl("label", "namespace", runs, *RESTRICTED)
        cluster.kubectl("apply", *STRICTLY, "-k", ROOT / "infra/overlays" / overlay)
        output_of(ROOT / "infra/create-secrets", runs, env=cluster.env | KEYS)
        yield cluster


def stored(cluster, namespace):
    """The data of each ConfigMap and Secret, by kind and name."""
    found = {}
    for item in cluster.get("configmaps,secrets", namespace):
        data = item.get("data", {})
        if item["kind"] == "Secret":
            data = {key: base64.b64decode(value).decode() for key, value in data.items()}
        found[item["kind"], item["metadata"]["name"]] = data
    return found


def workloads(cluster):
    items = cluster.get("deployments,statefulsets", "neurocae")
    return {item["metadata"]["name"]: item["spec"]["template"] for item in items}


def environment(cluster, workload):
    """What the kubelet would give the container. A missing Secret or key raises."""
    data, found = stored(cluster, "neurocae"), {}
    (container,) = workloads(cluster)[workload]["spec"]["containers"]
    for source in container.get("envFrom", []):
        ((kind, reference),) = source.items()
        found |= data["Secret" if kind == "secretRef" else "ConfigMap", reference["name"]]
    for entry in container.get("env", []):
        secret = entry.get("valueFrom", {}).get("secretKeyRef")
        value = data["Secret", secret["name"]][secret["key"]] if secret else entry["value"]
        found[entry["name"]] = value
    return found


def rights(cluster, account, *, within):
    """`kubectl auth can-i --list`, less what every service account may do."""

    def listed(name):
        text = cluster.kubectl("auth", "can-i", "--list", "-n", within, f"--as={name}")
        return {" ".join(line.split()) for line in text.splitlines()}

    return listed(f"system:serviceaccount:{account}") - listed("system:serviceaccount:none:none")


def test_every_pod_is_admitted_as_restricted_and_a_root_one_is_not(cluster):
    def admit(template):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}}
        pod["spec"] = template["spec"]
        pod["spec"]["volumes"].append(
            {"name": "data", "emptyDir": {}}
        )  # For a StatefulSet's claim.
        command = ("create", "--dry-run=server", *STRICTLY, "-n", "neurocae", "-f", "-")
        return cluster.attempt(*command, input=json.dumps(pod))

    templates = workloads(cluster)
    assert templates.keys() == {"mlflow", "mlflow-postgres", "neurocae-serving"}
    assert [admit(template).stderr for template in templates.values()] == ["", "", ""]
    as_root = workloads(cluster)["mlflow"]
    as_root["spec"]["securityContext"]["runAsUser"] = 0
    assert 'violates PodSecurity "restricted' in admit(as_root).stderr


def test_services_and_tasks_get_matching_credentials(cluster, runs):
    mlflow, tasks = environment(cluster, "mlflow"), stored(cluster, runs)
    assert all(mlflow[name] for name in MLFLOW_VARIABLES)
    assert environment(cluster, "mlflow-postgres")["POSTGRES_PASSWORD"] == mlflow["PGPASSWORD"]
    serving = environment(cluster, "neurocae-serving")
    pipeline = tasks["Secret", "neurocae-mlflow"] | tasks["ConfigMap", "neurocae"]
    for user, client in {"serving": serving, "pipeline": pipeline}.items():
        assert client["MLFLOW_TRACKING_USERNAME"] == user
        assert client["MLFLOW_TRACKING_PASSWORD"] == mlflow[f"MLFLOW_{user.upper()}_PASSWORD"]
        host = urlsplit(client["MLFLOW_TRACKING_URI"]).netloc
        assert any(fnmatch(host, it) for it in mlflow["MLFLOW_SERVER_ALLOWED_HOSTS"].split(","))
    assert pipeline["AWS_DEFAULT_REGION"] == mlflow["AWS_DEFAULT_REGION"]
    given = tasks["Secret", "neurocae-s3"] | tasks["Secret", "neurocae-git"]
    assert given == KEYS | {"GIT_USERNAME": "git"}


def test_creating_secrets_again_keeps_the_passwords(cluster, runs):
    before = stored(cluster, "neurocae")
    output_of(ROOT / "infra/create-secrets", runs, env=cluster.env | KEYS)
    assert stored(cluster, "neurocae") == before
    passwords = {*before["Secret", "mlflow-server"].values()}
    assert len(passwords | {*before["Secret", "mlflow-postgres"].values()}) == 5

    keyless = subprocess.run(
        [ROOT / "infra/create-secrets", runs], env=cluster.env, capture_output=True
    )
    assert keyless.returncode
    assert b"AWS_ACCESS_KEY_ID" in keyless.stderr
    output_of(ROOT / "infra/create-secrets", runs, "--no-s3-key", env=cluster.env)


def test_the_manifests_hold_no_secret(cluster, overlay):
    built = cluster.kubectl("kustomize", ROOT / "infra/overlays" / overlay)
    assert "kind: Secret\n" not in built
    assert not re.search(r"(PASSWORD|KEY)(: \S|\n\s+value:)", built)


def test_the_pipeline_may_do_what_kubeflow_needs_and_no_more(cluster, overlay, runs):
    expected = {
        "workflowtaskresults.argoproj.io [] [] [create patch]",
        "workflows.argoproj.io [] [] [get]",
        "experiments.mlflow.kubeflow.org [] [] [get list create update]",
        "pods [] [] [get]",
        "configmaps [] [kfp-launcher] [get]",
        "secrets [] [mlpipeline-minio-artifact] [get]",
    }
    if overlay == "multi-user":
        expected.add("runs.pipelines.kubeflow.org [] [] [get list update]")
        expected.add("artifacts.pipelines.kubeflow.org [] [] [get list create]")
    assert rights(cluster, f"{runs}:neurocae-pipeline", within=runs) == expected
    for namespace in {"default", "neurocae"} - {runs}:
        assert rights(cluster, f"{runs}:neurocae-pipeline", within=namespace) == set()


def test_the_services_have_no_rights(cluster):
    for template in workloads(cluster).values():
        account = f"neurocae:{template['spec']['serviceAccountName']}"
        assert rights(cluster, account, within="neurocae") == set()


def test_in_a_profile_the_scheduler_may_use_the_pipelines_account_alone(cluster, overlay):
    granted = rights(cluster, "kubeflow:ml-pipeline-scheduledworkflow", within="neurocae")
    use = {"serviceaccounts [] [neurocae-pipeline] [use]"}
    assert granted == (use if overlay == "multi-user" else set())


def test_every_pod_has_a_network_policy_and_mlflow_lets_the_tasks_in(cluster, runs):
    name = "app.kubernetes.io/name"
    policies = {
        policy["spec"]["podSelector"]["matchLabels"][name]: policy["spec"]
        for namespace in ("neurocae", runs)
        for policy in cluster.get("networkpolicies", namespace)
    }
    pods = {template["metadata"]["labels"][name] for template in workloads(cluster).values()}
    assert policies.keys() == pods | {"neurocae-task"}
    assert {
        "podSelector": {"matchLabels": {name: "neurocae-task"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": runs}},
    } in policies["mlflow"]["ingress"][0]["from"]
    ports = {it["port"] for rule in policies["neurocae-task"]["egress"] for it in rule["ports"]}
    assert {443, 6443, 8443, 16443} <= ports  # Each task's driver calls the Kubernetes API.
