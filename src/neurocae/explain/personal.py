"""Where one person differs from the training controls, in ways that raise a disease's score.

A gradient tells where a network looks, which is much the same in everyone. Here it is multiplied
by the person's own difference from the mean control, along the way from the one to the other
(integrated gradients). That needs nothing of a network but its scores.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from neurocae.explain.gradients import integrated_gradients
from neurocae.explain.methods import with_histogram
from neurocae.explain.occlusion import occlusion

_STEPS, _PASSES = 8, 128


def personal_map(
    network: nn.Module,
    scan: Tensor,
    mean_control: Tensor,
    *,
    disease: int,
    control: int,
    spacing: Sequence[float],
    reads_tissues: bool = False,
) -> Tensor:
    """Each voxel's signed part of the log-odds of class `disease` against class `control`.

    The scan is 1 × grid, and so is the map.
    """

    def log_odds(scans: Tensor) -> Tensor:
        logits = network(scans)
        return logits[:, disease] - logits[:, control]

    # A layer that classifies tissue would take the mean's blur for grey matter.
    baseline = with_histogram(mean_control, scan) if reads_tissues else mean_control
    if log_odds(scan[None].detach().requires_grad_()).requires_grad:
        return integrated_gradients(log_odds, scan, baseline, steps=_STEPS)
    # A fixed first layer, such as a threshold, may let no gradient through.
    rng = np.random.default_rng(0)
    return occlusion(log_odds, scan, baseline, spacing, passes=_PASSES, rng=rng)
