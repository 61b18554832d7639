"""Reading of DICOM through dcm2niix, and the choice of the T1 among a folder's series.

Only voxels and geometry leave the temporary folder, never a tag.
"""

import json
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dcm2niix
import nibabel as nib
import numpy as np

from neurocae.imaging.acquisition import SCAN_DRAWBACKS, VERSION_DRAWBACKS, Acquisition, select_best
from neurocae.imaging.image_files import StoredImage, read_image
from neurocae.support.errors import ScanRejectedError

MIN_EXTENT_MM = 100
SAME_SCAN_SECONDS = 60
"""Reconstructions of one scan start together, and no T1 of the brain is repeated this soon."""
T1_NAME = re.compile(r"t1(?![0-9])|mp.?rage|(?<![a-z])mpr|spgr|bravo|tfl3d|tfe")
OTHER_NAME = re.compile(r"t2(?![0-9])|(?<!t1.)flair|locali[sz]|scout|survey|dwi|dti|bold|swi|calib")

TIME_LIMIT_SECONDS = 600


def is_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            marked = file.read(132)[128:] == b"DICM"
    except OSError:
        return False
    return marked or path.suffix.lower() in {".dcm", ".ima"}


def folder_files(folder: Path) -> list[Path]:
    files = sorted(file for file in folder.rglob("[!.]*") if file.is_file())
    if not files:
        raise ScanRejectedError("The folder is empty. Give a DICOM folder or an image file.")
    return files


def files_beside(path: Path) -> list[Path]:
    return sorted(file for file in path.parent.glob("[!.]*") if file.is_file() and is_dicom(file))


def read_series(path: Path) -> StoredImage:
    """Read the T1 series of a folder, or the series that one file belongs to."""
    with tempfile.TemporaryDirectory(prefix="neurocae-") as temporary:
        files = folder_files(path) if path.is_dir() else files_beside(path)
        found = _convert(files, Path(temporary, "all"))
        if len(found) > 1 and not path.is_dir():
            named = [_identity(series) for series in _convert([path], Path(temporary, "one"))]
            found = [series for series in found if _identity(series) in named]
        if not found:
            raise ScanRejectedError(
                "No readable DICOM series is here, or one of its files is truncated. "
                "Give a complete DICOM folder, or the image file itself."
            )
        # A file's position and not its name, which scanners make from the patient's.
        file = _choose_t1(found, {series: int(series.file.name[:6]) + 1 for series in found}).file
        # dcm2niix adds an evenly resampled copy where the first one's geometry is wrong.
        if file.with_stem(f"{file.stem}_Eq_1").exists():
            raise ScanRejectedError(
                "The DICOM slices are unevenly spaced, so some are probably missing. "
                "Copy the whole series again."
            )
        return read_image([file])


def _convert(files: list[Path], temporary: Path) -> list[Acquisition]:
    source, out = temporary / "in", temporary / "out"
    source.mkdir(parents=True)
    out.mkdir()
    # Links with plain names: dcm2niix sees just these files, however long or odd their paths.
    for index, file in enumerate(files):
        (source / f"{index:06}.dcm").symlink_to(file.resolve())
    # %b names each image after the first file of its series.
    options = ["-g", "i", "-b", "y", "-ba", "n", "-z", "n", "-f", "%b", "-o", str(out)]
    try:
        # Its exit status is ignored, since one bad series fails a run that converted the others;
        # so is its output, which quotes tags.
        subprocess.run(
            [dcm2niix.bin, *options, str(source)], capture_output=True, timeout=TIME_LIMIT_SECONDS
        )
        sidecars = sorted(out.glob("*.json"))
        found = [_series(file) for file in sidecars if file.with_suffix(".nii").exists()]
    except (subprocess.TimeoutExpired, ValueError, nib.filebasedimages.ImageFileError) as error:
        raise ScanRejectedError("The DICOM files are damaged. Export them again.") from error
    return sorted(found, key=lambda series: series.tags.get("SeriesNumber", 0))


def _series(sidecar: Path) -> Acquisition:
    file = sidecar.with_suffix(".nii")
    header = nib.Nifti1Image.from_filename(file).header
    tags = json.loads(sidecar.read_text(errors="replace"), strict=False)
    return Acquisition(file, header.get_data_shape(), header.get_best_affine(), tags)


def _identity(series: Acquisition) -> tuple[Any, ...]:
    return tuple(series.tags.get(key) for key in ("SeriesInstanceUID", "SeriesNumber", "EchoTime"))


def _choose_t1(found: Sequence[Acquisition], first_files: Mapping[Acquisition, int]) -> Acquisition:
    """Choose the T1 among a folder's series. A rejection describes them without quoting a tag.

    `first_files` gives the position of each series' first file in the folder, counted from 1.
    """
    if len(found) == 1:
        return found[0]
    t1 = [series for series in found if series.extent.min() > MIN_EXTENT_MM and _is_t1(series)]
    candidates = []
    for versions in _by_scan(select_best(t1, SCAN_DRAWBACKS)[0]):
        best, *equals = select_best(versions, VERSION_DRAWBACKS)[0]
        candidates += [best, *(other for other in equals if not _is_copy(other, best))]
    if len(candidates) == 1:
        return candidates[0]
    listed = "; ".join(
        f"number {position}, {_describe(series)}, from file {first_files[series]}"
        for position, series in enumerate(found, start=1)
        if series in candidates or not candidates
    )
    raise ScanRejectedError(
        f"Of the {len(found)} DICOM series here, {len(candidates) or 'none'} look like a T1 scan. "
        f"Candidates, with series counted in their order and files by name: {listed}. "
        "Give the path of one file of the right series, or put that series in its own folder."
    )


def _is_t1(series: Acquisition) -> bool:
    """Decide by the series' name, or else by its timing, which dcm2niix gives in seconds."""
    keys = ("SeriesDescription", "ProtocolName", "SequenceName")
    name = " ".join(str(series.tags.get(key, "")) for key in keys).lower()
    if series.tags.get("Modality", "MR") != "MR" or OTHER_NAME.search(name):
        return False
    short_echo = series.number("EchoTime", 1) < 0.03
    prepared = 0.3 < series.number("InversionTime", 0) < 1.5
    short_repeat = series.number("RepetitionTime", 1) < 0.9
    name_says_t1 = bool(T1_NAME.search(name)) or series.is_uniform
    return name_says_t1 or (short_echo and (prepared or short_repeat))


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
    """Whether two series are copies of one scan. Without times, only the voxels can tell."""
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
