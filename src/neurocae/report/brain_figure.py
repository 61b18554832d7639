"""Saliency maps over the brain."""

from collections.abc import Mapping

import nibabel as nib
import numpy as np
from matplotlib.figure import Figure

from neurocae.report.style import new_figure

DPI = 110
_SHOWN_FROM = 0.3
_SLAB = 0.2


def views(extent: np.ndarray) -> list[int]:
    """The axes worth cutting across. A thin slab has only one."""
    wide = [axis for axis in range(3) if np.delete(extent, axis).min() > _SLAB * extent.max()]
    return wide or [int(extent.argmin())]


def saliency_figure(
    maps: Mapping[str, np.ndarray],
    background: np.ndarray,
    affine: np.ndarray,
    *,
    quantity: str = "Saliency",
    simulated: bool,
) -> Figure:
    """A row for each class, cut through the peak of the first one's map."""
    first = next(iter(maps.values()))
    # A map of segments has a plateau for a peak, and its first voxel would be at the edge.
    top = np.argwhere(first == first.max())
    peak = top[np.linalg.norm(top - top.mean(axis=0), axis=1).argmin()]
    position = nib.affines.apply_affine(affine, peak)
    extent = nib.affines.voxel_sizes(affine) * first.shape
    axes = views(extent)

    figure = new_figure(
        8.4, 2.7 * len(maps) if len(axes) > 1 else 4, simulated=simulated, dark=True
    )
    layout = (len(maps), len(axes)) if len(axes) > 1 else (1, len(maps))
    panels = iter(figure.subplots(*layout, squeeze=False).flat)
    for name, values in maps.items():
        for axis in axes:
            width, height = np.delete(extent, axis)
            panel, plane = next(panels), values.take(peak[axis], axis).T
            place = {
                "origin": "lower",
                "extent": (0, width, 0, height),
                "interpolation": "bilinear",
            }
            panel.imshow(background.take(peak[axis], axis).T, cmap="gray", vmin=0, **place)
            opacity = np.clip((plane - _SHOWN_FROM) / 0.15, 0, 0.85)
            heat = panel.imshow(
                plane, cmap="autumn", vmin=_SHOWN_FROM, vmax=1, alpha=opacity, **place
            )
            title = f"{name}, {'xyz'[axis]} = {position[axis]:.0f} mm"
            panel.set_title(title, color="white", fontsize=10)
            panel.text(0, 0.5, "PLL"[axis], color="white", fontsize=9, transform=panel.transAxes)
            panel.set_axis_off()
    bar = figure.colorbar(heat, ax=figure.axes, shrink=0.6)
    bar.set_label(f"{quantity}, as a share of the peak", color="white")
    bar.ax.tick_params(colors="white")
    return figure
