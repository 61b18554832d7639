"""Each task's pod: image, size, retries, user and credentials."""

from dataclasses import dataclass

from kfp import kubernetes
from kfp.dsl import PipelineTask

from neurocae.drivers.cluster import S3_VARIABLES
from pipelines.platform import Platform, Size


@dataclass(frozen=True)
class EnvSource:
    """The environment variables that a Secret or a ConfigMap gives to every task."""

    name: str
    keys: tuple[str, ...]
    optional: bool = False

    @property
    def env_names(self) -> dict[str, str]:
        return {key: S3_VARIABLES.get(key, key) for key in self.keys}


SECRETS = (
    # On EKS and GKE, the service account may have the rights instead.
    EnvSource("neurocae-s3", ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), optional=True),
    EnvSource("neurocae-mlflow", ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD")),
    EnvSource("neurocae-git", ("GIT_USERNAME", "GIT_TOKEN"), optional=True),
)
CONFIG_MAPS = (
    EnvSource("neurocae", ("MLFLOW_TRACKING_URI",)),
    EnvSource("neurocae", ("AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION"), optional=True),
)
_USER = 10001
# Argo counts it from the first attempt, and kills a retry that outlasts it.
_RETRIED_WITHIN = f"{30 * 24}h"
_TITLES = {
    "resolve": "Pin the revision",
    "fetch": "List the new scans",
    "preprocess": "Preprocess",
    "check-quality": "Check quality",
    "plan": "Plan the folds",
    "pretrain": "Pretrain",
    "finetune": "Fine-tune",
    "transfer": "Transfer",
    "evaluate": "Evaluate",
    "saliency": "Map saliency",
    "report": "Write the report",
    "register": "Register the models",
    "promote": "Apply the gate",
    "end-run": "Mark the run finished",
    "pin-inputs": "Pin the model and revision",
    "predict": "Score the scans",
    "gather-predictions": "Gather the predictions",
}


class Pods:
    """Configures a task's pod as light, heavy or training."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def light(self, task: PipelineTask) -> PipelineTask:
        return self._configure(task, self._platform.light, self._platform.image)

    def heavy(self, task: PipelineTask) -> PipelineTask:
        return self._configure(task, self._platform.heavy, self._platform.image)

    def training(self, task: PipelineTask) -> PipelineTask:
        gpu = self._platform.gpu
        if gpu.count:
            task.set_accelerator_type(gpu.type).set_accelerator_limit(gpu.count)
            for label in gpu.node_selector:
                kubernetes.add_node_selector(task, *label.split("="))
            if gpu.toleration:
                kubernetes.add_toleration(task, key=gpu.toleration, operator="Exists")
        return self._configure(task, self._platform.heavy, self._platform.training_image)

    def _configure(self, task: PipelineTask, size: Size, image: str) -> PipelineTask:
        task.set_display_name(_TITLES[task.component_spec.name]).set_container_image(image)
        task.set_cpu_request(str(size.cpu)).set_cpu_limit(str(size.cpu))
        task.set_memory_request(size.memory).set_memory_limit(size.memory)
        task.set_retry(
            self._platform.retries,
            backoff_duration="2s",
            backoff_factor=2,
            backoff_max_duration=_RETRIED_WITHIN,
            policy="Always",  # Else only a pod that leaves no exit code is retried.
        )
        # Kubeflow's cache sees neither git, S3 nor the registry. Ours is keyed on content.
        task.set_caching_options(False)

        kubernetes.set_security_context(
            task, run_as_user=_USER, run_as_group=_USER, run_as_non_root=True
        )
        kubernetes.add_pod_label(task, "app.kubernetes.io/name", "neurocae-task")
        kubernetes.empty_dir_mount(
            task, "shm", "/dev/shm", medium="Memory", size_limit=self._platform.shared_memory
        )
        for it in SECRETS:
            kubernetes.use_secret_as_env(task, it.name, it.env_names, optional=it.optional)
        for it in CONFIG_MAPS:
            kubernetes.use_config_map_as_env(task, it.name, it.env_names, optional=it.optional)
        return task
