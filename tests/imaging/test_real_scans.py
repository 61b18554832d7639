from functools import cache

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from neurocae.imaging import anatomy
from neurocae.imaging.reading import read_scan
from neurocae.imaging.volume import Volume
from tests.imaging.helpers import correlation, in_template, motion, pose_error

FULL = (120, 160, 120)


@pytest.fixture(scope="module")
def registered(real_data, run):
    return cache(lambda name: run(real_data / "t1" / f"{name}.nii.gz", shape=FULL))


@pytest.mark.parametrize(
    ("name", "least"),
    [("mprage-3t-pir", 0.58), ("long-neck", 0.6), ("thick-slices-prone", 0.57), ("age-87", 0.38)],
)
def test_ordinary_scans_land_on_the_template(registered, name, least):
    result = registered(name)
    assert (result.reason, result.skull_stripped) == ("", False)
    assert result.measures["quality"] > 0.3
    assert correlation(result.volume) > least


def test_the_outline_of_an_old_brain_lies_on_the_templates(registered):
    result, regions = registered("age-87"), anatomy.load_anatomy()
    head = Volume(result.volume, result.affine).on_grid(anatomy.SHAPE, anatomy.AFFINE)

    def layer(millimetres):
        return np.median(head[regions.vault & (np.abs(regions.distance - millimetres) < 1.5)])

    # Cortex just inside, CSF and bone just outside. A shrunk head has scalp and air there.
    assert layer(-4.5) > 0.4 and 0.1 < layer(4.5) < 0.35
    assert result.measures["scale"] == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("name", ["age-87", "mprage-3t-pir"])
@pytest.mark.parametrize(
    ("change", "degrees"),
    [("defaced", (30, 0, 0)), ("atrophied", (-30, 0, 0)), ("stripped", (0, 22, 22))],
)
def test_tilted_and_altered_copies_are_kept_in_the_same_pose(
    real_data, run, registered, name, change, degrees
):
    scan = read_scan(real_data / "t1" / f"{name}.nii.gz")
    small, pose = (
        Volume(scan.voxels, scan.affine).binned(2.4),
        registered(name).transform.to_scanner,
    )
    voxels = small.voxels
    x, y, z, distance = in_template(nib.Nifti1Image(voxels, small.affine), pose)
    if change == "atrophied":
        thinned = ndimage.grey_erosion(voxels, footprint=ndimage.generate_binary_structure(3, 1))
        voxels = np.where(distance < 0, (voxels + thinned) / 2, voxels)
        voxels[((abs(x) - 15) / 19) ** 2 + ((y + 15) / 52) ** 2 + ((z - 18) / 20) ** 2 < 1] *= 0.1
    else:
        voxels = voxels * (distance < 1 if change == "stripped" else (y - z < 75) | (distance < 4))

    tilt = motion(degrees, (40, -25, 60))
    result = run(voxels, tilt @ small.affine)
    assert (result.reason, result.skull_stripped) == ("", change == "stripped")
    limit = 2 if change == "atrophied" else 1
    assert pose_error(result.transform.to_scanner, tilt @ pose) < limit


def test_the_warp_takes_in_large_ventricles(real_data, run):
    scan = real_data / "t1" / "age-87.nii.gz"
    result = run(scan, registration="diffeomorphic", input="grey_matter", shape=FULL)
    assert correlation(result.preview) > 0.73
    # Around the roof of the ventricles lies white matter, and only an edge of cortex.
    roof = np.mgrid[-12:12:7j, -25:0:7j, 22:30:7j]
    assert Volume(result.volume, result.affine).at(roof).mean() < 0.1
    assert result.measures["min_jacobian"] > 0.1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("head-cut-off", "cut off"),
        ("phantom", "phantom"),
        ("t2-weighted", "T2"),
        ("wrong-orientation", "wrong way round"),
    ],
)
def test_unusable_scans_are_rejected_with_their_reason(real_data, run, name, expected):
    assert expected in run(real_data / "reject" / f"{name}.nii.gz").reason


def test_every_aligned_slab_is_kept(real_data, run):
    slabs = sorted((real_data / "oasis1-slabs").rglob("*.nii.gz"))
    assert {run(slab, registration="none").reason for slab in slabs} == {""}
