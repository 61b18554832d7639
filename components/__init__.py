"""One Kubeflow component for each step. Their bodies only call `neurocae.drivers.cluster`."""

from functools import partial

from kfp import dsl

# Everything is in the image, which the pipeline names for each task; nothing is installed in a pod.
component = partial(dsl.component, base_image="neurocae", install_kfp_package=False)
