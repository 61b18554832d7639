"""Regional brain volumes: each voxel's tissue fraction times its Jacobian, summed by region."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from neurocae.imaging import anatomy, warp
from neurocae.imaging.head import FINE_SHAPE, Head
from neurocae.imaging.template import grid_affine, load_atlas, template_on_grid
from neurocae.imaging.tissue import WHITE_LEVEL, grey_level
from neurocae.imaging.volume import grid_points

STRUCTURES = ("hippocampus", "amygdala", "lateral_ventricles")
_SIDES = {"_L": "left", "_R": "right"}
_VOXEL_ML = float(np.prod(warp.BOX_MM / FINE_SHAPE)) / 1000
_SKULL_FROM_BRAIN_MM = 2


def measure_volumes(head: Head) -> dict[str, float]:
    """Measure each region's volume in millilitres, keyed by the names of `columns`."""
    brain, regions = head.stripped, _regions()
    size = float(np.linalg.det(brain.to_scanner)) * _VOXEL_ML
    millilitres = warp.jacobian(brain.shifts) * size
    t1 = warp.warped(brain.fine[None], brain.shifts)[0]

    # In steps from grey to white matter, so that a scanner's contrast does not count.
    grey = grey_level(t1)
    steps = (t1 - grey) / max(WHITE_LEVEL - grey, 0.02)
    tissue = np.interp(steps, [-1.1, -0.2], [0, 1]) * millilitres
    grey_matter = tissue * np.interp(steps, [0.5, 1], [1, 0])
    csf = millilitres - tissue

    fine = grey_matter.ravel()[regions.voxels]
    sums = np.bincount(regions.labels, fine / regions.points_per_voxel, max(regions.names) + 1)
    found = {name: sums[label] for label, name in regions.names.items()}
    found |= {f"lateral_ventricles_{side}_ml": csf[mask].sum() for side, mask in regions.ventricles}
    found |= {
        f"{name}_ml": found[f"{name}_left_ml"] + found[f"{name}_right_ml"] for name in STRUCTURES
    }
    found["brain_ml"] = tissue.sum()
    found["intracranial_ml"] = size * np.sum(anatomy.distance_on(FINE_SHAPE) < _SKULL_FROM_BRAIN_MM)
    return {name: round(float(found[name]), 3) for name in columns()}


@cache
def columns() -> list[str]:
    """List the names of the volumes, the most used first."""
    first = [
        "brain",
        *STRUCTURES,
        *(f"{name}_{side}" for name in STRUCTURES for side in _SIDES.values()),
    ]
    leading = [f"{name}_ml" for name in (*first, "intracranial")]
    return list(dict.fromkeys([*leading, *_regions().names.values()]))


@dataclass(frozen=True)
class _Regions:
    names: dict[int, str]
    labels: np.ndarray
    """The label of each of the atlas's labelled voxels."""
    voxels: np.ndarray
    """The voxel of our grid that each of them lies in."""
    points_per_voxel: float
    ventricles: list[tuple[str, np.ndarray]]


@cache
def _regions() -> _Regions:
    atlas = load_atlas()
    points = np.argwhere(atlas.labels)
    to_grid = np.linalg.inv(grid_affine(FINE_SHAPE)) @ atlas.affine
    # The atlas's centres lie on our voxels' borders and middles alike; this settles each tie.
    index = np.floor(points @ to_grid[:3, :3].T + to_grid[:3, 3] + 0.501).astype(int)
    labels = atlas.labels[tuple(points.T)].astype(int)
    return _Regions(
        names={int(label): _column(atlas.names[label]) for label in np.unique(labels)},
        labels=labels,
        voxels=np.ravel_multi_index(tuple(index.T), FINE_SHAPE, mode="clip"),
        points_per_voxel=1 / abs(np.linalg.det(to_grid)),
        ventricles=_lateral_ventricles(),
    )


def _column(region: str) -> str:
    side = _SIDES.get(region[-2:])
    return f"{region[:-2]}_{side}_ml".lower() if side else f"{region}_ml".lower()


def _lateral_ventricles() -> list[tuple[str, np.ndarray]]:
    """Build masks of the lateral ventricles, which the atlas lacks.

    Each is its side's largest deep component of the template's CSF, dilated by 4 mm.
    """
    x, y, z = grid_points(FINE_SHAPE, grid_affine(FINE_SHAPE))
    csf = template_on_grid(FINE_SHAPE, "gm") + template_on_grid(FINE_SHAPE, "wm") < 0.5
    # Above the third ventricle and the cisterns, but down to the atria.
    csf &= (anatomy.distance_on(FINE_SHAPE) < -12) & (abs(x) > 1.5) & (abs(x) < 36) & (z < 36)
    csf &= (z > 8) | ((abs(x) > 18) & (z > -8) & (y < -30))
    found = []
    for side, half in (("left", x < 0), ("right", x > 0)):
        components, _ = ndimage.label(csf & half)
        largest = components == np.bincount(components.ravel())[1:].argmax() + 1
        found.append((side, ndimage.binary_dilation(largest, iterations=2) & half))
    return found
