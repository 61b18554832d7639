"""DICOM through dcm2niix. Only voxels and geometry leave the temporary folder, never a tag."""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dcm2niix
import nibabel as nib
import numpy as np

from neurocae.imaging.formats import read_image
from neurocae.imaging.geometry import StoredImage
from neurocae.support.errors import ScanRejectedError

TIME_LIMIT_SECONDS = 600
MIN_EXTENT_MM = 100
T1_NAME = re.compile(r"t1(?![0-9])|mp.?rage|(?<![a-z])mpr|spgr|bravo|tfl3d|tfe")
OTHER_NAME = re.compile(r"t2(?![0-9])|(?<!t1.)flair|locali[sz]|scout|survey|dwi|dti|bold|swi|calib")


@dataclass(frozen=True)
class Series:
    file: Path
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    tags: dict[str, Any]

    @property
    def is_volume(self) -> bool:
        return len(self.shape) == 3 and min(np.multiply(self.shape, self.spacing)) > MIN_EXTENT_MM

    @property
    def is_t1(self) -> bool:
        """By its name where that tells, else by its timing, which dcm2niix gives in seconds."""
        keys = ("SeriesDescription", "ProtocolName", "SequenceName")
        name = " ".join(str(self.tags.get(key, "")) for key in keys).lower()
        if self.tags.get("Modality", "MR") != "MR" or OTHER_NAME.search(name):
            return False
        short_echo = self.tags.get("EchoTime", 1) < 0.03
        prepared = 0.3 < self.tags.get("InversionTime", 0) < 1.5
        short_repeat = self.tags.get("RepetitionTime", 1) < 0.9
        return bool(T1_NAME.search(name)) or (short_echo and (prepared or short_repeat))

    def describe(self) -> str:
        size = "×".join(map(str, self.shape))
        spacing = "×".join(f"{side:.2g}" for side in self.spacing)
        return f"{size} voxels of {spacing} mm"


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
    """The T1 series of a folder, or the series that one file belongs to."""
    with tempfile.TemporaryDirectory(prefix="neurocae-") as scratch:
        files = folder_files(path) if path.is_dir() else files_beside(path)
        found = _convert(files, Path(scratch, "all"))
        if len(found) > 1 and not path.is_dir():
            named = [_identity(series) for series in _convert([path], Path(scratch, "one"))]
            found = [series for series in found if _identity(series) in named]
        file = _choose(found).file
        # dcm2niix adds an evenly resampled copy where the first one's geometry is wrong.
        if file.with_stem(f"{file.stem}_Eq_1").exists():
            raise ScanRejectedError(
                "The DICOM slices are unevenly spaced, so some are probably missing. "
                "Copy the whole series again."
            )
        return read_image([file])


def _convert(files: list[Path], scratch: Path) -> list[Series]:
    source, out = scratch / "in", scratch / "out"
    source.mkdir(parents=True)
    out.mkdir()
    # Links with plain names: dcm2niix sees just these files, however long or odd their paths.
    for index, file in enumerate(files):
        (source / f"{index:06}.dcm").symlink_to(file.resolve())
    options = ["-g", "i", "-b", "y", "-ba", "n", "-z", "n", "-f", "%s", "-o", str(out)]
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


def _series(sidecar: Path) -> Series:
    file = sidecar.with_suffix(".nii")
    header = nib.Nifti1Image.from_filename(file).header
    tags = json.loads(sidecar.read_text(errors="replace"), strict=False)
    return Series(file, header.get_data_shape(), header.get_zooms()[:3], tags)


def _identity(series: Series) -> tuple[Any, ...]:
    return tuple(series.tags.get(key) for key in ("SeriesInstanceUID", "SeriesNumber", "EchoTime"))


def _choose(found: list[Series]) -> Series:
    if not found:
        raise ScanRejectedError(
            "No readable DICOM series is here, or one of its files is truncated. "
            "Give a complete DICOM folder, or the image file itself."
        )
    if len(found) == 1:
        return found[0]
    t1 = [series for series in found if series.is_volume and series.is_t1]
    # Scanners add reformatted copies of the T1, marked as derived.
    t1 = [series for series in t1 if "DERIVED" not in series.tags.get("ImageType", ())] or t1
    if len(t1) == 1:
        return t1[0]
    listed = "; ".join(
        f"number {place}, {series.describe()}"
        for place, series in enumerate(found, start=1)
        if series in t1 or not t1
    )
    raise ScanRejectedError(
        f"Of the {len(found)} DICOM series here, {len(t1) or 'none'} look like a T1 volume. "
        f"Candidates, counted in series order: {listed}. "
        "Give the path of one file of the right series, or put that series in its own folder."
    )
