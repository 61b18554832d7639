"""One of neurocae's own networks on torch's operators alone, for the plain loop.

It keeps whatever the network's code saves without a kernel, such as pooling before the ReLU. So it
is a harder baseline than a network written from a description.
"""

import sys
from pkgutil import resolve_name
from unittest.mock import patch

import torch
from torch import nn

from benchmarks.workload import Workload
from neurocae.config import Fit
from neurocae.config.network_table import network_entry
from neurocae.training import device
from neurocae.training.fitting import fit_network
from neurocae.training.loop import Callbacks


def without_kernels(work: Workload) -> nn.Module:
    """Build the network. The kernels stay off for the rest of this process."""
    resolve_name(network_entry(work.network).entry_point)  # Imports the modules to be patched.
    for name, module in list(sys.modules.items()):
        if name.startswith("neurocae.") and hasattr(module, "can_use_kernels"):
            patch.object(module, "can_use_kernels", lambda *tensors: False).start()
    with patch.object(device, "keep_freed_memory"):
        untrained, _ = fit_network(
            work.network,
            work.scans[:2],
            classes=work.classes,
            fit=Fit(epochs=0, learning_rate=1),
            settings=work.settings.model_copy(update={"device": "cpu"}),
            seed=0,
            callbacks=Callbacks(),
        )
    return untrained.network.to(memory_format=torch.contiguous_format)
