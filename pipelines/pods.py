"""Each task's pod: image, size, retries, user and credentials."""

from kfp import kubernetes
from kfp.dsl import PipelineTask

from pipelines.platform import Platform, Size

_USER = 10001
# Name, keys, and whether a pod may start without them.
_SECRETS = (
    ("neurocae-s3", ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), False),
    ("neurocae-mlflow", ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"), False),
    ("neurocae-git", ("GIT_USERNAME", "GIT_TOKEN"), True),
)


class Pods:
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
        task.set_container_image(image)
        task.set_cpu_request(str(size.cpu)).set_cpu_limit(str(size.cpu))
        task.set_memory_request(size.memory).set_memory_limit(size.memory)
        task.set_retry(self._platform.retries, backoff_duration="2s", backoff_factor=2)
        # Kubeflow's cache sees neither git, S3 nor the registry. Ours is keyed on content.
        task.set_caching_options(False)

        kubernetes.set_security_context(
            task, run_as_user=_USER, run_as_group=_USER, run_as_non_root=True
        )
        kubernetes.add_pod_label(task, "app.kubernetes.io/name", "neurocae-task")
        kubernetes.empty_dir_mount(
            task, "shm", "/dev/shm", medium="Memory", size_limit=self._platform.shared_memory
        )
        for name, keys, optional in _SECRETS:
            kubernetes.use_secret_as_env(task, name, _same(*keys), optional=optional)
        kubernetes.use_config_map_as_env(task, "neurocae", _same("MLFLOW_TRACKING_URI"))
        s3 = _same("AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION")
        kubernetes.use_config_map_as_env(task, "neurocae", s3, optional=True)
        return task


def _same(*keys: str) -> dict[str, str]:
    return {key: key for key in keys}
