"""Figures of brain slices: saliency overlays, feature maps and reconstructions."""

from collections.abc import Mapping
from itertools import batched
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from neurocae.report.style import new_figure, save_svg

DPI = 130
_THRESHOLD = 0.3
_SLAB = 0.2
_HEAT: dict[str, Any] = {"cmap": "autumn", "vmin": _THRESHOLD, "vmax": 1}
_COLD = _HEAT | {"cmap": LinearSegmentedColormap.from_list("cold", ["#1f4bff", "#5cf2ff"])}
_SHORT_NAME, _LETTERS_PER_INCH = 12, 11
# In inches. The figure is narrow so that its text can still be read on a phone.
_WIDTH, _MAX_HEIGHT, _GAP, _LINE = 6.0, 3.0, 0.08, 0.27


def slice_axes(extent: np.ndarray) -> list[int]:
    """List the axes worth slicing across. A thin slab has only one."""
    wide = [axis for axis in range(3) if np.delete(extent, axis).min() > _SLAB * extent.max()]
    return wide or [int(extent.argmin())]


def save_picture(figure: Figure, stem: Path) -> None:
    """Save a figure as PNG and as SVG."""
    figure.savefig(f"{stem}.png", dpi=DPI)
    save_svg(figure, Path(f"{stem}.svg"))


def saliency_figure(
    maps: Mapping[str, np.ndarray],
    background: np.ndarray,
    affine: np.ndarray,
    *,
    quantity: str = "Saliency",
    simulated: bool,
) -> Figure:
    """Draw a row per map, sliced through the first map's peak, or through a slab's middle.

    Negative values, which only a regression's map of one scan has, are drawn in blue.
    """
    peak = _peak(np.abs(next(iter(maps.values()))))
    extent = nib.affines.voxel_sizes(affine) * background.shape
    rows = [[(name, axis) for axis in slice_axes(extent)] for name in maps]
    if len(rows[0]) == 1:
        rows = [list(row) for row in batched((panel for (panel,) in rows), 3, strict=False)]
        peak = np.floor_divide(background.shape, 2)
    position = nib.affines.apply_affine(affine, peak)
    sizes = np.array([np.delete(extent, axis) for _, axis in rows[0]])
    available = _WIDTH - _GAP * (len(sizes) + 1)
    sizes *= min(available / sizes[:, 0].sum(), _MAX_HEIGHT / sizes[:, 1].max())
    two_lines = max(map(len, maps)) > _SHORT_NAME
    pitch = sizes[:, 1].max() + _LINE * (2 if two_lines else 1) + _GAP

    margins = _LINE * (2.5 if simulated else 1.5)
    canvas = _canvas(len(rows) * pitch + margins, simulated=simulated)
    for number, row in enumerate(reversed(rows)):
        left, bottom = _GAP + (available - sizes[:, 0].sum()) / 2, 1.5 * _LINE + number * pitch
        for (name, axis), (width, height) in zip(row, sizes, strict=False):
            planes = (volume.take(peak[axis], axis).T for volume in (background, maps[name]))
            _overlay(canvas, *planes, box=(left, left + width, bottom, bottom + height))
            place = f"{'xyz'[axis]} = {position[axis]:z.0f} mm"
            title = f"{_shortened(name, width)}\n{place}" if two_lines else f"{name}, {place}"
            top = bottom + pitch - _LINE * (1.25 if two_lines else 0.75)
            _text(canvas, title, left + width / 2, top, "center")
            _text(canvas, "PLL"[axis], left, bottom + _LINE / 2, "left")
            left += width + _GAP
    if any(values.min() < 0 for values in maps.values()):
        _colour_bar(canvas, f"Lowers:  {_THRESHOLD}", _COLD, start=0.2)
        _colour_bar(canvas, f"Raises:  {_THRESHOLD}", _HEAT)
    else:
        _colour_bar(canvas, f"{quantity}, fraction of the peak:  {_THRESHOLD}", _HEAT)
    assert isinstance(canvas.figure, Figure)
    return canvas.figure


def _shortened(name: str, inches: float) -> str:
    """Fit a name into a width. Its end is kept too, as that is where classes often differ."""
    half = int(inches * _LETTERS_PER_INCH) // 2
    return name if len(name) <= 2 * half + 1 else f"{name[:half]}…{name[-half:]}"


def _peak(values: np.ndarray) -> np.ndarray:
    # A map of segments has a plateau for a peak, and its first voxel would be at the edge.
    top = np.argwhere(values >= 0.999 * values.max())
    return top[np.linalg.norm(top - top.mean(axis=0), axis=1).argmin()]


def _canvas(height: float, *, simulated: bool) -> Axes:
    """Make one set of axes measured in inches. A grid of axes is several times slower."""
    figure = new_figure(_WIDTH, height, simulated=simulated, dark=True)
    figure.set_layout_engine(None)
    return figure.add_axes(
        (0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(0, height), frame_on=False, xticks=[], yticks=[]
    )


def _overlay(
    canvas: Axes, anatomy: np.ndarray, heat: np.ndarray, *, box: tuple[float, float, float, float]
) -> None:
    place: dict[str, Any] = {"origin": "lower", "extent": box, "interpolation": "bilinear"}
    canvas.imshow(anatomy, cmap="gray", vmin=0, **place)
    for values, colours in [(heat, _HEAT), (-heat, _COLD)][: 2 if heat.min() < 0 else 1]:
        alpha = np.clip((values - _THRESHOLD) / 0.35, 0, 0.85)
        canvas.imshow(values, alpha=alpha, **colours, **place)


def _colour_bar(canvas: Axes, text: str, colours: dict[str, Any], *, start: float = 0.68) -> None:
    left, right, middle = start * _WIDTH, (start + 0.22) * _WIDTH, 0.7 * _LINE
    box = (left, right, middle - _GAP, middle + _GAP)
    canvas.imshow([np.linspace(_THRESHOLD, 1, 64)], extent=box, **colours)
    _text(canvas, text, left - _GAP, middle, "right")
    _text(canvas, "1", right + _GAP, middle, "left")


def _text(canvas: Axes, text: str, x: float, y: float, side: str) -> None:
    canvas.text(x, y, text, color="white", fontsize=11, ha=side, va="center", parse_math=False)


def feature_figure(layers: Mapping[int, np.ndarray], *, aspect: float, simulated: bool) -> Figure:
    """Draw a row of feature maps per convolution. `aspect` is a slice's height over its width."""
    columns = max(map(len, layers.values()))
    figure = new_figure(11, 0.4 + 1.1 * aspect * len(layers), simulated=simulated)
    rows = figure.subplots(len(layers), columns, squeeze=False)
    for panels, (number, maps) in zip(rows, layers.items(), strict=True):
        panels[0].set_ylabel(f"Conv. {number}", fontsize=9)
        for panel, plane in zip(panels, maps, strict=False):
            _show_slice(panel, plane, aspect, cmap="gray")
        for panel in panels[len(maps) :]:
            panel.set_axis_off()
    return figure


def reconstruction_figure(
    scans: np.ndarray, reconstructions: np.ndarray, *, aspect: float, simulated: bool
) -> Figure:
    """Draw a column per scan: a slice, its reconstruction and their difference."""
    figure = new_figure(1.2 + 1.9 * len(scans), 0.4 + 5.7 * aspect, simulated=simulated)
    rows = figure.subplots(3, len(scans), squeeze=False)
    for panels, scan, image in zip(rows.T, scans, reconstructions, strict=True):
        _show_slice(panels[0], scan, aspect, cmap="gray", vmin=0, vmax=1)
        _show_slice(panels[1], image, aspect, cmap="gray", vmin=0, vmax=1)
        error = _show_slice(panels[2], image - scan, aspect, cmap="RdBu_r", vmin=-0.5, vmax=0.5)
    for panel, name in zip(rows[:, 0], ("Scan", "Reconstruction", "Difference"), strict=True):
        panel.set_ylabel(name)
    figure.colorbar(error, ax=rows[2, -1])
    return figure


def _show_slice(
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
