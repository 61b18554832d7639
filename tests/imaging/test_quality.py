import numpy as np
import pytest
from scipy import ndimage

from neurocae.cohort.phantom import simulate_head
from neurocae.imaging.quality import CHECKS, UNCHECKED_MEASURES, verdict
from neurocae.imaging.template import load_template
from neurocae.imaging.volume import Volume
from neurocae.support.errors import ScanRejectedError
from tests.imaging.helpers import in_template, motion


@pytest.fixture(scope="module")
def variants(head):
    x, y, z, distance = in_template(head.image, head.to_scanner)
    t1 = head.image.get_fdata()
    t1 = t1 / np.percentile(t1[distance < 0], 90)
    noise = np.random.default_rng(0).standard_normal(t1.shape)
    radius = (x / 70) ** 2 + ((y + 20) / 90) ** 2 + ((z - 10) / 65) ** 2
    return {
        "defaced": t1 * ((y - z < 75) | (distance < 4)),
        "noisy": np.abs(t1 + 0.05 * noise),
        "stripped": t1 * (distance < 0),
        "tip of the cerebellum lost": t1 * (z > -55),
        "noise": noise,
        "blobs": ndimage.gaussian_filter(noise, 2),
        "t2": np.where(distance < 3, 1.3 - t1, t1 / 2),
        "ct": np.select([distance < 1, distance < 8, t1 > 0.2], [35 + 4 * noise, 1200, 40], -1000),
        "phantom": (radius < 1) * (1.3 - 0.6 * radius),
        "top blanked": t1 * (z < 45),
        "side cut off": t1[:-18],
    }


@pytest.mark.parametrize("name", ["defaced", "noisy", "stripped", "tip of the cerebellum lost"])
def test_ordinary_scans_are_kept(run, head, variants, name):
    result = run(variants[name], head.image.affine)
    assert result.reason == ""
    assert result.measures["quality"] > 0.3
    assert result.skull_stripped == (name == "stripped")


def test_a_strongly_atrophied_head_is_kept(run):
    assert run(simulate_head(seed=2, atrophy=2).image).reason == ""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("noise", "noise"),
        ("blobs", "T1"),
        ("t2", "T2"),
        ("ct", "CT"),
        ("phantom", "phantom"),
        ("top blanked", "cut off"),
        ("side cut off", "cut off"),
    ],
)
def test_unusable_scans_get_their_reason_and_keep_their_volume(run, head, variants, name, expected):
    result = run(variants[name], head.image.affine)
    assert expected in result.reason
    assert result.measures["quality"] < 0
    assert result.volume.any()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (np.diag([1, -1, 1, 1]), "wrong way round"),
        (motion((90, 0, 0)), "wrong way round"),
        (np.diag([1.5, 1, 1, 1]), "size or shape"),
    ],
)
def test_a_wrong_header_is_named(run, head, change, expected):
    assert expected in run(head.image.dataobj, change @ head.image.affine).reason


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"rim": 0.9}, "dark rim"),
        ({"scale": 0.6}, "size or shape"),
        ({"scale": 1.35}, "size or shape"),
        ({"tissue_contrast": 0.01}, "T1"),
        ({"voxel_mm": 10}, "coarse"),
    ],
)
def test_one_bad_measure_is_enough(plain, change, expected):
    assert expected in verdict(plain.measures | change)


def test_what_cannot_hold_a_head_is_not_registered(run, head):
    with pytest.raises(ScanRejectedError, match="registration=none"):
        run(head.image.slicer[:, 30:34])
    with pytest.raises(ScanRejectedError, match="voxel size"):
        run(head.image.dataobj, np.diag([0.003] * 3 + [1]))


def test_noise_is_rejected_without_registration_too(run, variants):
    assert "noise" in run(variants["noise"][:, :10], np.eye(4), registration="none").reason


def test_every_measure_of_a_scan_has_a_meaning(plain):
    explained = {check.measure for check in CHECKS} | set(UNCHECKED_MEASURES)
    assert set(plain.measures) - explained == {"quality"}


def test_every_check_names_a_measure_that_is_computed(run, head, plain):
    """A check on a mistyped name would never apply."""
    unregistered = run(head.image, registration="none")
    results = [plain, unregistered]
    for tissue in ("t1", "gm"):
        small = Volume(*load_template(tissue)).binned(3)
        results.append(run(small.voxels, small.affine, registration="mni", input="grey_matter"))
    assert {check.measure for check in CHECKS} <= {name for it in results for name in it.measures}
