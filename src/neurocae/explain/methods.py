"""The saliency methods behind one door, and the way from their values to a map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from neurocae.config.schema import SaliencyMethod
from neurocae.explain.grad_cam import grad_cam
from neurocae.explain.gradients import gradient, gradient_at_tissues, integrated_gradients
from neurocae.explain.occlusion import occlusion
from neurocae.explain.scores import margin, mean_of_others
from neurocae.networks.assembly import Network

COSTLY = ("integrated_gradients", "occlusion")
"""The methods that take many passes through the network for each scan."""

# The paper's filter is 9 voxels wide on its grid; we keep its width in millimetres.
FILTER_MM = np.array([13.5, 12.15, 13.5])
_STEPS, _PASSES = 8, 32


@dataclass(frozen=True)
class Explainer:
    network: Network
    class_means: Tensor | None
    """Classes × grid: the mean training scans. Only the gradient does without them."""
    spacing: Sequence[float]
    effort: int = 1
    """A factor on the steps of integrated gradients and on the passes of occlusion."""
    reads_tissues: bool = False
    """Whether the encoder begins with `tissues`. That layer has no gradient inside a tissue, and
    takes a blurred mean scan for grey matter."""

    def attribute(self, method: SaliencyMethod, scans: Tensor, target: int, *, seed: int) -> Tensor:
        """Signed values, shaped like the scans. An ensemble's are the mean of its members'."""

        def lead(images: Tensor) -> Tensor:
            return margin(self.network(images), target)

        def own_score(images: Tensor) -> Tensor:
            return self.network(images)[:, target]

        if method == "gradient" and self.reads_tissues:
            return gradient_at_tissues(self.network, own_score, scans)
        if method == "gradient":  # The paper's is of the class's own score.
            return gradient(own_score, scans)
        mean = self.baseline(target)

        def baseline(of: Tensor) -> Tensor:
            return with_histogram(mean, of) if self.reads_tissues else mean

        if method == "grad_cam":
            return grad_cam(lead, scans, baseline(scans), self.network.encoder)
        if method == "integrated_gradients":
            explain = partial(integrated_gradients, steps=_STEPS * self.effort)
        else:
            rng, passes = np.random.default_rng(seed), _PASSES * self.effort
            explain = partial(occlusion, spacing=self.spacing, passes=passes, rng=rng)
        return torch.stack([explain(lead, scan, baseline(scan)) for scan in scans])

    def baseline(self, target: int) -> Tensor:
        """The other classes' mean scan, so that a map answers "why this class and not those".

        Black is nothing that a network has met; and the mean of all scans passes for a healthy
        one, which would leave nothing to explain in a control.
        """
        assert self.class_means is not None
        return mean_of_others(self.class_means, target)


def with_histogram(image: Tensor, model: Tensor) -> Tensor:
    """The image's voxels in their order of brightness, with the model's intensities."""
    own, wanted = (
        np.quantile(values.flatten()[:: values.numel() // 2**16 | 1].cpu(), np.linspace(0, 1, 257))
        for values in (image, model)
    )
    return image.new_tensor(np.interp(image.cpu(), own, wanted))


def summed(method: SaliencyMethod, values: Tensor) -> np.ndarray:
    """Over the scans. A gradient counts by its size; elsewhere, for and against cancel."""
    return (values.abs() if method == "gradient" else values).sum(dim=(0, 1)).cpu().numpy()


def smoothed(total: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """The filter is linear, so smoothing the sum equals summing the smoothed maps."""
    widths = 2 * np.floor(FILTER_MM / spacing / 2).astype(int) + 1  # Odd: an even one would shift.
    return ndimage.uniform_filter(total, widths)


def as_map(values: np.ndarray) -> np.ndarray:
    """What speaks for the class, as a share of the peak."""
    support = values.clip(min=0)
    return support / support.max() if support.max() > 0 else support
