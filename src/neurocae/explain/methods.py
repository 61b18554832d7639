"""Saliency for a network: choice of method and baseline, smoothing and scaling."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from neurocae.config.schema import SaliencyMethod
from neurocae.explain.attribution import (
    class_scores,
    grad_cam,
    gradient,
    gradient_at_tissues,
    integrated_gradients,
    margin,
    mean_of_others,
    occlusion,
)
from neurocae.networks.assembly import Network

COSTLY = ("integrated_gradients", "occlusion")
"""The methods that take many passes through the network for each scan."""

# The paper's filter is 9 voxels wide on its grid; we keep its width in millimetres.
FILTER_MM = np.array([13.5, 12.15, 13.5])
_STEPS, _PASSES = 8, 32


@dataclass(frozen=True)
class Explainer:
    """Applies any of the saliency methods to one network."""

    network: Network
    class_means: Tensor | None
    """Classes × grid: the mean training scans. Every method but the gradient needs them."""
    spacing: Sequence[float]
    effort: int = 1
    """A factor on the steps of integrated gradients and on the passes of occlusion."""
    reads_tissues: bool = False
    """Whether the encoder begins with `tissues`. That layer has no gradient inside a tissue, and
    mistakes a blurred mean scan for grey matter."""

    def attribute(self, method: SaliencyMethod, scans: Tensor, target: int, *, seed: int) -> Tensor:
        """Compute signed attributions, shaped like the scans. An ensemble's are their mean."""

        def target_margin(images: Tensor) -> Tensor:
            return margin(class_scores(self.network(images)), target)

        def target_logit(images: Tensor) -> Tensor:
            return class_scores(self.network(images))[:, target]

        if method == "gradient" and self.reads_tissues:
            return gradient_at_tissues(self.network, target_logit, scans)
        if method == "gradient":  # The paper differentiates the class's logit.
            return gradient(target_logit, scans)
        mean = self.baseline(target)

        def baseline(images: Tensor) -> Tensor:
            return match_histogram(mean, images) if self.reads_tissues else mean

        if method == "grad_cam":
            return grad_cam(target_margin, scans, baseline(scans), self.network.encoder)
        if method == "integrated_gradients":
            explain = partial(integrated_gradients, steps=_STEPS * self.effort)
        else:
            rng, passes = np.random.default_rng(seed), _PASSES * self.effort
            explain = partial(occlusion, spacing=self.spacing, passes=passes, rng=rng)
        return torch.stack([explain(target_margin, scan, baseline(scan)) for scan in scans])

    def baseline(self, target: int) -> Tensor:
        """Give the other classes' mean scan, so that a map contrasts the target with them.

        A black image is out of distribution, and the mean of all scans looks healthy, which would
        leave nothing to explain in a control.
        """
        assert self.class_means is not None
        return mean_of_others(self.class_means, target)


def match_histogram(image: Tensor, reference: Tensor) -> Tensor:
    """Match the image's intensity histogram to that of `reference`."""
    own, wanted = (
        np.quantile(values.flatten()[:: values.numel() // 2**16 | 1].cpu(), np.linspace(0, 1, 257))
        for values in (image, reference)
    )
    return image.new_tensor(np.interp(image.cpu(), own, wanted))


def summed(method: SaliencyMethod, values: Tensor) -> np.ndarray:
    """Sum attributions over the scans: absolute values for the gradient, otherwise signed."""
    return (values.abs() if method == "gradient" else values).sum(dim=(0, 1)).cpu().numpy()


def smoothed(total: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Apply the paper's box filter. It is linear, so it can be applied once to a sum of maps."""
    widths = 2 * np.floor(FILTER_MM / spacing / 2).astype(int) + 1  # Odd: an even one would shift.
    return ndimage.uniform_filter(total, widths)


def as_map(values: np.ndarray) -> np.ndarray:
    """Keep the evidence for the class (the positive values), as a fraction of the peak."""
    return as_signed_map(values.clip(min=0))


def as_signed_map(values: np.ndarray) -> np.ndarray:
    """Give the values as a fraction of the largest, of either sign."""
    peak = np.abs(values).max()
    return values / peak if peak > 0 else values


_PERSONAL_PASSES = 128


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
    """Attribute the log-odds of `disease` against `control` to one scan's voxels (1 × grid).

    A gradient shows where a network looks, which is much the same in everyone. Integrated gradients
    from the mean control weight it by this person's own differences, and need nothing of a network
    but its scores. The values are signed.
    """

    def log_odds(scans: Tensor) -> Tensor:
        logits = class_scores(network(scans))
        return logits[:, disease] - logits[:, control]

    # A layer that classifies tissue would mistake the mean's blur for grey matter.
    baseline = match_histogram(mean_control, scan) if reads_tissues else mean_control
    if log_odds(scan[None].detach().requires_grad_()).requires_grad:
        return integrated_gradients(log_odds, scan, baseline, steps=_STEPS)
    # A fixed first layer, such as a threshold, may let no gradient through.
    rng = np.random.default_rng(0)
    return occlusion(log_odds, scan, baseline, spacing, passes=_PERSONAL_PASSES, rng=rng)
