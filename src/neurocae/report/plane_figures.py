"""Single planes of scans: feature maps and reconstructions."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from neurocae.report.style import new_figure


def feature_figure(layers: Mapping[int, np.ndarray], *, aspect: float, simulated: bool) -> Figure:
    """A row for each convolution. `aspect` is the planes' height over their width."""
    columns = max(map(len, layers.values()))
    figure = new_figure(11, 0.4 + 1.1 * aspect * len(layers), simulated=simulated)
    rows = figure.subplots(len(layers), columns, squeeze=False)
    for panels, (number, maps) in zip(rows, layers.items(), strict=True):
        panels[0].set_ylabel(f"Conv. {number}", fontsize=9)
        for panel, plane in zip(panels, maps, strict=False):
            _show(panel, plane, aspect, cmap="gray")
        for panel in panels[len(maps) :]:
            panel.set_axis_off()
    return figure


def reconstruction_figure(
    scans: np.ndarray, rebuilt: np.ndarray, *, aspect: float, simulated: bool
) -> Figure:
    """A column for each scan's plane."""
    figure = new_figure(1.2 + 1.9 * len(scans), 0.4 + 5.7 * aspect, simulated=simulated)
    rows = figure.subplots(3, len(scans), squeeze=False)
    for panels, scan, image in zip(rows.T, scans, rebuilt, strict=True):
        _show(panels[0], scan, aspect, cmap="gray", vmin=0, vmax=1)
        _show(panels[1], image, aspect, cmap="gray", vmin=0, vmax=1)
        error = _show(panels[2], image - scan, aspect, cmap="RdBu_r", vmin=-0.5, vmax=0.5)
    for panel, name in zip(rows[:, 0], ("Scan", "Reconstruction", "Difference"), strict=True):
        panel.set_ylabel(name)
    figure.colorbar(error, ax=rows[2, -1])
    return figure


def _show(
    panel: Axes,
    plane: np.ndarray,
    aspect: float,
    *,
    cmap: str,
    vmin: float | None = None,
    vmax: float | None = None,
) -> AxesImage:
    panel.set(xticks=[], yticks=[])
    extent = (0, 1, 0, aspect)
    return panel.imshow(plane.T, cmap, origin="lower", extent=extent, vmin=vmin, vmax=vmax)
