"""Saliency maps over the brain."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurocae.report.style import new_figure, save_svg

DPI = 130
_SHOWN_FROM = 0.3
_SLAB = 0.2
_HEAT: dict[str, Any] = {"cmap": "autumn", "vmin": _SHOWN_FROM, "vmax": 1}
# In inches. The figure is narrow so that its words can still be read on a phone.
_WIDTH, _TALLEST, _GAP, _LINE = 6.0, 3.0, 0.08, 0.27


def views(extent: np.ndarray) -> list[int]:
    """The axes worth cutting across. A thin slab has only one."""
    wide = [axis for axis in range(3) if np.delete(extent, axis).min() > _SLAB * extent.max()]
    return wide or [int(extent.argmin())]


def save_picture(figure: Figure, stem: Path) -> None:
    """As PNG and as SVG."""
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
    """A row for each class, cut through the first one's peak; of a slab, the middle planes."""
    peak = _peak(next(iter(maps.values())))
    extent = nib.affines.voxel_sizes(affine) * background.shape
    rows = [[(name, axis) for axis in views(extent)] for name in maps]
    if len(rows[0]) == 1:
        rows = [[panel for (panel,) in rows]]
        peak = np.floor_divide(background.shape, 2)
    position = nib.affines.apply_affine(affine, peak)
    sizes = np.array([np.delete(extent, axis) for _, axis in rows[0]])
    room = _WIDTH - _GAP * (len(sizes) + 1)
    sizes *= min(room / sizes[:, 0].sum(), _TALLEST / sizes[:, 1].max())
    pitch = sizes[:, 1].max() + _LINE + _GAP

    canvas = _canvas(len(rows) * pitch + _LINE * (1.5 + simulated), simulated=simulated)
    for number, row in enumerate(reversed(rows)):
        left, bottom = _GAP + (room - sizes[:, 0].sum()) / 2, 1.5 * _LINE + number * pitch
        for (name, axis), (width, height) in zip(row, sizes, strict=True):
            planes = (volume.take(peak[axis], axis).T for volume in (background, maps[name]))
            _show(canvas, *planes, box=(left, left + width, bottom, bottom + height))
            title = f"{name}, {'xyz'[axis]} = {position[axis]:z.0f} mm"
            _write(canvas, title, left + width / 2, bottom + pitch - _LINE * 0.75, "center")
            _write(canvas, "PLL"[axis], left, bottom + _LINE / 2, "left")
            left += width + _GAP
    _key(canvas, f"{quantity}, as a share of the peak:  {_SHOWN_FROM}")
    assert isinstance(canvas.figure, Figure)
    return canvas.figure


def _peak(values: np.ndarray) -> np.ndarray:
    # A map of segments has a plateau for a peak, and its first voxel would be at the edge.
    top = np.argwhere(values >= 0.999 * values.max())
    return top[np.linalg.norm(top - top.mean(axis=0), axis=1).argmin()]


def _canvas(height: float, *, simulated: bool) -> Axes:
    """One set of axes, in inches. Laying out a grid of them takes several times as long."""
    figure = new_figure(_WIDTH, height, simulated=simulated, dark=True)
    figure.set_layout_engine(None)
    return figure.add_axes(
        (0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(0, height), frame_on=False, xticks=[], yticks=[]
    )


def _show(
    canvas: Axes, anatomy: np.ndarray, heat: np.ndarray, *, box: tuple[float, float, float, float]
) -> None:
    place: dict[str, Any] = {"origin": "lower", "extent": box, "interpolation": "bilinear"}
    canvas.imshow(anatomy, cmap="gray", vmin=0, **place)
    canvas.imshow(heat, alpha=np.clip((heat - _SHOWN_FROM) / 0.35, 0, 0.85), **_HEAT, **place)


def _key(canvas: Axes, words: str) -> None:
    left, right, middle = 0.68 * _WIDTH, 0.9 * _WIDTH, 0.7 * _LINE
    box = (left, right, middle - _GAP, middle + _GAP)
    canvas.imshow([np.linspace(_SHOWN_FROM, 1, 64)], extent=box, **_HEAT)
    _write(canvas, words, left - _GAP, middle, "right")
    _write(canvas, "1", right + _GAP, middle, "left")


def _write(canvas: Axes, words: str, x: float, y: float, side: str) -> None:
    canvas.text(x, y, words, color="white", fontsize=11, ha=side, va="center")
