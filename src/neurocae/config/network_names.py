"""What may be named as a network, or as one of its layers."""

import re

NETWORKS = (
    "nae", "tcae", "cae", "icae", "hosseini", "korolev", "rieke",
    "resnet50v2", "inception_resnet_v2", "dense_attention", "densenet121", "resnet18",
)  # fmt: skip
# The name goes into folders and MLflow metrics as it is.
_MODULE_AND_CLASS = re.compile(r"(?=.{3,100}$)[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", re.ASCII)


def network_name(name: str) -> str:
    if name not in NETWORKS and not _MODULE_AND_CLASS.fullmatch(name):
        raise ValueError(f"Choose from {', '.join(NETWORKS)}, or name your own as module.Class")
    return name


def layer_name(name: str) -> str:
    network, _, layer = name.partition("/")
    if not layer:
        raise ValueError("Give each as network/layer, such as resnet50v2/stages.3")
    return f"{network_name(network)}/{layer}"
