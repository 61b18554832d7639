"""What the compiled pipelines ask of Kubernetes. The local runner ignores all of it."""

import json

import pytest
import torch
import yaml
from typer.testing import CliRunner

from neurocae.drivers.cluster.running import _require_gpu
from neurocae.support.errors import UserError
from pipelines.commands import app

TRAINING = {"pretrain", "finetune", "transfer"}
IMAGE = "registry.example/neurocae@sha256:" + "0" * 64


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def compiled(folder, *options):
    invoke("compile", "--out", folder, "--image", IMAGE, *options)
    return {file.stem: list(yaml.safe_load_all(file.read_text())) for file in folder.glob("*.yaml")}


def all_tasks(spec):
    graphs = [spec["root"], *spec["components"].values()]
    return [task for graph in graphs for task in graph.get("dag", {}).get("tasks", {}).values()]


def pods(documents):
    """Name, task, container and Kubernetes settings of each task that is a pod."""
    spec, platform = documents
    for task in all_tasks(spec):
        if label := spec["components"][task["componentRef"]["name"]].get("executorLabel"):
            yield (
                task["componentRef"]["name"].removeprefix("comp-"),
                task,
                spec["deploymentSpec"]["executors"][label]["container"],
                platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][label],
            )


@pytest.fixture(scope="module")
def pipelines(tmp_path_factory):
    settings = [
        "gpu.count=2",
        "gpu.image=cuda-image",
        "gpu.node_selector=[pool=a100]",
        "parallelism=3",
    ]
    return compiled(tmp_path_factory.mktemp("compiled"), *(f"--set={text}" for text in settings))


@pytest.mark.parametrize("name", ["train", "retrain", "predict"])
def test_every_pod_is_bounded_retried_unprivileged_and_takes_credentials_from_secrets(
    pipelines, name
):
    assert len(list(pods(pipelines[name]))) >= 3
    for _, task, container, kubernetes in pods(pipelines[name]):
        wanted = {
            f"resource{what}{how}" for what in ("Cpu", "Memory") for how in ("Request", "Limit")
        }
        assert wanted <= set(container["resources"])
        # An evicted task exits with an error, perhaps days after its first attempt began.
        retry = task["retryPolicy"]
        assert (retry["maxRetryCount"], retry["policy"]) == (2, "POLICY_ALWAYS")
        assert int(retry["backoffMaxDuration"].removesuffix("s")) >= 7 * 24 * 3600
        assert task["taskInfo"]["name"][0].isupper()
        assert not task["cachingOptions"].get("enableCache")
        assert kubernetes["securityContext"]["runAsNonRoot"] is True
        assert int(kubernetes["securityContext"]["runAsUser"]) == 10001
        assert [(m["mountPath"], m["medium"]) for m in kubernetes["emptyDirMounts"]] == [
            ("/dev/shm", "Memory")
        ]
        required = {
            pair["envVar"]: not source.get("optional")
            for source in kubernetes["secretAsEnv"] + kubernetes["configMapAsEnv"]
            for pair in source["keyToEnv"]
        }
        assert required["MLFLOW_TRACKING_PASSWORD"] and not required["NEUROCAE_S3_ACCESS_KEY_ID"]
        assert not [it for it in required if it.startswith("AWS_")]  # The launcher would read them.
        assert "env" not in container
        assert "pip install" not in " ".join(container["command"])


def test_only_training_asks_for_a_gpu(pipelines):
    for name, _, container, kubernetes in pods(pipelines["retrain"]):
        accelerator = container["resources"].get("accelerator", {})
        found = (
            container["image"],
            accelerator.get("resourceType"),
            accelerator.get("resourceCount"),
            kubernetes.get("nodeSelector", {}).get("labels"),
            [toleration["key"] for toleration in kubernetes.get("tolerations", [])],
        )
        on_gpu = ("cuda-image", "nvidia.com/gpu", "2", {"pool": "a100"}, ["nvidia.com/gpu"])
        assert found == (on_gpu if name in TRAINING else (IMAGE, None, None, None, []))


def test_the_cpu_variant_asks_for_none(tmp_path):
    compiled(tmp_path, "--set=gpu.count=0")
    assert "nvidia" not in (tmp_path / "retrain.yaml").read_text()


def test_retrain_is_train_with_the_gate_and_both_fan_out_within_the_limit(pipelines):
    train, retrain = ({pod[0] for pod in pods(pipelines[name])} for name in ("train", "retrain"))
    assert {
        "fetch",
        "preprocess",
        "plan",
        *TRAINING,
        "evaluate",
        "saliency",
        "report",
        "register",
    } < train
    assert retrain - train == {"promote"}
    loops = [
        task["iteratorPolicy"]
        for task in all_tasks(pipelines["train"][0])
        if "parameterIterator" in task
    ]
    assert loops == [{"parallelismLimit": 3}] * 2


def test_a_loop_keeps_the_name_by_which_the_backend_finds_what_it_collects(pipelines):
    for spec, _ in pipelines.values():
        for task in (task for task in all_tasks(spec) if "parameterIterator" in task):
            assert f"comp-{task['taskInfo']['name']}" == task["componentRef"]["name"]


def test_prediction_in_200_shards_stays_within_a_loops_limit(tmp_path):
    tasks = all_tasks(compiled(tmp_path, "--set=shards=200")["predict"][0])
    (loop,) = (task["parameterIterator"] for task in tasks if "parameterIterator" in task)
    (scoring,) = (task for task in tasks if task["componentRef"]["name"] == "comp-predict")
    assert json.loads(loop["items"]["raw"]) == list(range(32))
    assert scoring["inputs"]["parameters"]["shards"]["runtimeValue"]["constant"] == 32


def test_metrics_and_the_report_have_kubeflows_own_types(pipelines):
    def kind(component, artifact):
        outputs = pipelines["train"][0]["components"][component]["outputDefinitions"]
        return outputs["artifacts"][artifact]["artifactType"]["schemaTitle"]

    assert kind("comp-evaluate", "metrics") == "system.Metrics"
    assert kind("comp-evaluate", "roc_and_confusion") == "system.ClassificationMetrics"
    assert kind("comp-report", "page") == "system.HTML"
    assert kind("comp-finetune", "networks") == "system.Model"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("schedule retrain --cache s3://b --image neurocae:latest", "pinned by digest"),
        ("submit retrain --cache folder", "--cache s3://"),
        ("submit predict", "--model"),
        ("submit train --cache s3://b --set gpu.cuont=1", "Did you mean gpu.count?"),
        ("submit train --cache s3://b --set cv.fold=3", "Did you mean cv.folds?"),
        ("submit train --cache s3://b --repository https://me:pw@git.example/s", "credentials"),
        ("submit train --cache s3://b --repository https://git.example/s?token=t", "GIT_TOKEN"),
        ("submit train --cache s3://key:se/cret@b", "AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_mistakes_are_reported_before_the_cluster_is_asked(arguments, message):
    action, *rest = arguments.split()
    with pytest.raises(UserError) as error:
        invoke(action, "--repository=https://git.example/study", *rest)
    assert message in str(error.value)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_a_pod_that_holds_a_gpu_does_not_train_on_its_cpu(pipelines, monkeypatch):
    (task,) = [task for name, task, *_ in pods(pipelines["train"]) if name == "finetune"]
    assert task["inputs"]["parameters"]["gpus"]["runtimeValue"]["constant"] == 2
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    with pytest.raises(UserError, match="CUDA image"):
        _require_gpu()
