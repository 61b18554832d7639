"""Platform settings: what the pipelines ask of the cluster. They are fixed at compile time."""

from typing import Annotated

from pydantic import Field

from neurocae.config.schema import Section

Quantity = Annotated[str, Field(pattern=r"^\d+(Mi|Gi)$")]
Label = Annotated[str, Field(pattern=r"^[^=]+=[^=]*$")]


class Gpu(Section):
    count: int = Field(default=1, ge=0)
    """GPUs for each training task; 0 is the CPU variant."""
    type: str = "nvidia.com/gpu"
    """The name of the GPU resource."""
    image: str | None = None
    """The image of the training tasks, where it is not `image`: the CUDA target."""
    node_selector: tuple[Label, ...] = ()
    """Labels, as KEY=VALUE, of the nodes to train on."""
    toleration: str | None = "nvidia.com/gpu"
    """The key of the GPU nodes' taint."""


class Size(Section):
    cpu: int = Field(default=1, ge=1)
    """Cores, as both request and limit."""
    memory: Quantity = "4Gi"
    """Memory, as both request and limit."""


class Platform(Section):
    image: str = "neurocae:cpu"
    """The image of every task. Pin it by digest."""
    service_account: str = "neurocae-pipeline"
    """The account that the pods run as."""
    shards: int = Field(default=8, ge=1, le=256)
    """The most tasks that preprocessing or prediction is split into; 32 at the very most."""
    parallelism: int = Field(default=4, ge=1)
    """The most shards, or folds, that run at once."""
    retries: int = Field(default=2, ge=0)
    """How often a failed or evicted task starts again."""
    shared_memory: Quantity = "1Gi"
    """The size of /dev/shm."""
    gpu: Gpu = Gpu()
    light: Size = Size()
    heavy: Size = Size(cpu=4, memory="16Gi")

    @property
    def training_image(self) -> str:
        return self.gpu.image if self.gpu.count and self.gpu.image else self.image
