"""DICOM through dcm2niix. Only voxels and geometry leave the temporary folder, never a tag."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import dcm2niix
import nibabel as nib

from neurocae.imaging.acquisition import Acquisition
from neurocae.imaging.dicom_series import choose_t1
from neurocae.imaging.formats import read_image
from neurocae.imaging.geometry import StoredImage
from neurocae.support.errors import ScanRejectedError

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
    """The T1 series of a folder, or the series that one file belongs to."""
    with tempfile.TemporaryDirectory(prefix="neurocae-") as scratch:
        files = folder_files(path) if path.is_dir() else files_beside(path)
        found = _convert(files, Path(scratch, "all"))
        if len(found) > 1 and not path.is_dir():
            named = [_identity(series) for series in _convert([path], Path(scratch, "one"))]
            found = [series for series in found if _identity(series) in named]
        if not found:
            raise ScanRejectedError(
                "No readable DICOM series is here, or one of its files is truncated. "
                "Give a complete DICOM folder, or the image file itself."
            )
        # A file's place and not its name, which scanners make from the patient's.
        file = choose_t1(found, {series: int(series.file.name[:6]) + 1 for series in found}).file
        # dcm2niix adds an evenly resampled copy where the first one's geometry is wrong.
        if file.with_stem(f"{file.stem}_Eq_1").exists():
            raise ScanRejectedError(
                "The DICOM slices are unevenly spaced, so some are probably missing. "
                "Copy the whole series again."
            )
        return read_image([file])


def _convert(files: list[Path], scratch: Path) -> list[Acquisition]:
    source, out = scratch / "in", scratch / "out"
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
