"""Which of a folder's DICOM series is the T1. A refusal describes them without quoting a tag."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from neurocae.imaging.acquisition import SCAN_DRAWBACKS, VERSION_DRAWBACKS, Acquisition, narrow
from neurocae.imaging.formats import read_image
from neurocae.support.errors import ScanRejectedError

MIN_EXTENT_MM = 100
SAME_SCAN_SECONDS = 60
"""Reconstructions of one scan start together, and no T1 of the brain is repeated this soon."""
T1_NAME = re.compile(r"t1(?![0-9])|mp.?rage|(?<![a-z])mpr|spgr|bravo|tfl3d|tfe")
OTHER_NAME = re.compile(r"t2(?![0-9])|(?<!t1.)flair|locali[sz]|scout|survey|dwi|dti|bold|swi|calib")


def choose_t1(found: Sequence[Acquisition], first_files: Mapping[Acquisition, int]) -> Acquisition:
    """`first_files` places each series' first file among the folder's, counted from 1."""
    if len(found) == 1:
        return found[0]
    t1 = [series for series in found if series.extent.min() > MIN_EXTENT_MM and _is_t1(series)]
    candidates = []
    for versions in _by_scan(narrow(t1, SCAN_DRAWBACKS)[0]):
        best, *equals = narrow(versions, VERSION_DRAWBACKS)[0]
        candidates += [best, *(other for other in equals if not _is_copy(other, best))]
    if len(candidates) == 1:
        return candidates[0]
    listed = "; ".join(
        f"number {place}, {_describe(series)}, from file {first_files[series]}"
        for place, series in enumerate(found, start=1)
        if series in candidates or not candidates
    )
    raise ScanRejectedError(
        f"Of the {len(found)} DICOM series here, {len(candidates) or 'none'} look like a T1 scan. "
        f"Candidates, with series counted in their order and files by name: {listed}. "
        "Give the path of one file of the right series, or put that series in its own folder."
    )


def _is_t1(series: Acquisition) -> bool:
    """By its name where that tells, else by its timing, which dcm2niix gives in seconds."""
    keys = ("SeriesDescription", "ProtocolName", "SequenceName")
    name = " ".join(str(series.tags.get(key, "")) for key in keys).lower()
    if series.tags.get("Modality", "MR") != "MR" or OTHER_NAME.search(name):
        return False
    short_echo = series.number("EchoTime", 1) < 0.03
    prepared = 0.3 < series.number("InversionTime", 0) < 1.5
    short_repeat = series.number("RepetitionTime", 1) < 0.9
    named = bool(T1_NAME.search(name)) or series.is_uniform
    return named or (short_echo and (prepared or short_repeat))


def _by_scan(found: Sequence[Acquisition]) -> list[list[Acquisition]]:
    scans: list[list[Acquisition]] = []
    for series in found:
        versions = next((scan for scan in scans if _may_be_one_scan(scan[0], series)), None)
        if versions:
            versions.append(series)
        else:
            scans.append([series])
    return scans


def _may_be_one_scan(one: Acquisition, other: Acquisition) -> bool:
    visit = ("PatientID", "StudyInstanceUID")
    apart = _seconds_apart(one, other)
    return (
        all(one.tags.get(key) == other.tags.get(key) for key in visit)
        and one.shape == other.shape
        and np.allclose(one.affine, other.affine, atol=0.1)
        and (apart is None or apart < SAME_SCAN_SECONDS)
    )


def _seconds_apart(one: Acquisition, other: Acquisition) -> float | None:
    times = [
        re.match(r"(\d+):(\d+):(\d+)", str(series.tags.get("AcquisitionTime")))
        for series in (one, other)
    ]
    seconds = [int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3]) for time in times if time]
    return abs(seconds[0] - seconds[1]) if len(seconds) == 2 else None


def _is_copy(one: Acquisition, other: Acquisition) -> bool:
    """For two series that may be one scan. Without times, only their voxels tell a repeat."""
    if _seconds_apart(one, other) is not None:
        return True
    return np.array_equal(read_image([one.file]).voxels, read_image([other.file]).voxels)


def _describe(series: Acquisition) -> str:
    size = "×".join(map(str, series.shape))
    spacing = "×".join(f"{side:.2g}" for side in series.spacing)
    traits = {
        "intensity-normalised": series.is_normalised,
        "echoes combined": series.is_combined,
        "with contrast agent": series.is_enhanced,
        "derived": series.is_derived,
    }
    present = [trait for trait, holds in traits.items() if holds]
    return ", ".join([f"{size} voxels of {spacing} mm", *present])
