"""Score scans that arrive as bytes. Whatever they hold, they never name a file on this machine."""

import gzip
import io
import math
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from neurocae.imaging import dicom, image_files
from neurocae.imaging.image_files import MGH_VERSION
from neurocae.inference.input_columns import Given, input_names
from neurocae.inference.listed_scan import ListedScan
from neurocae.inference.model import Model
from neurocae.inference.model_files import Description
from neurocae.support.table_io import nan_to_none

MAX_VOXELS = image_files.LARGEST_HEAD  # Files on disk may be larger: they are the user's own.
_MAX_UNPACKED = 8 * MAX_VOXELS + 2**20
_TOO_LARGE = f"The image is too large: an upload may have {MAX_VOXELS // 10**6} million voxels."

type Column = tuple[str, str, bool]
"""A name, an MLflow type, and whether it is required."""


def pyfunc_columns(description: Description) -> tuple[list[Column], list[Column]]:
    """List the input and the output columns of a model's MLflow signature."""
    inputs = [("scan", "binary", True)]
    outputs = [("status", "string", True), ("reason", "string", True)]
    if description.is_encoder:  # The number of its features depends on the network.
        return inputs, outputs
    task = description.target
    inputs += [(name, "string", True) for name in input_names(description).values()]
    outputs.append(("prediction", "string" if task.classes else "double", bool(task.classes)))
    outputs += [(f"p_{name}", "double", False) for name in task.classes]
    return inputs, [*outputs, ("trained_on", "string", True)]


def predict_uploads(
    model: Model, uploads: Iterable[object], columns: Given | None = None
) -> pd.DataFrame:
    """Score files' bytes as `Model.predict` scores paths.

    The table lacks `path`, `subject` and `session`, and has None for NaN.
    """
    contents = list(uploads)
    advice = "Send each as a field beside `scan`, or in the URL: /invocations?NAME=VALUE."
    scans = [ListedScan(Path())] * len(contents)
    scans = model.inputs.read(scans, {} if columns is None else columns, advice=advice)
    # A client is not told who is in the training cohort.
    rows = [model.score(scan, name_subjects=False).row for scan in _saved(contents, scans)]
    return _without_names(model.table(rows))


def embed_uploads(model: Model, uploads: Iterable[object]) -> pd.DataFrame:
    """Give the features of files' bytes as `Model.embed` gives those of paths."""
    contents = list(uploads)
    return _without_names(
        model.embed_listed(_saved(contents, [ListedScan(Path())] * len(contents)))
    )


def _without_names(table: pd.DataFrame) -> pd.DataFrame:
    return nan_to_none(table.drop(columns=["path", "subject", "session"]))


def _saved(contents: Sequence[object], scans: Sequence[ListedScan]) -> Iterator[ListedScan]:
    """Yield each scan with its content in a file, which the next one replaces."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "upload"  # Formats are told by content.
        for content, scan in zip(contents, scans, strict=True):
            yield replace(scan, path=path, rejection=scan.rejection or _save(content, path))


def _save(content: object, path: Path) -> str:
    """Write the upload to `path`. Return the reason for rejecting it unread, or ""."""
    if not isinstance(content, bytes | bytearray):
        return "A scan is given as its file's bytes, not as a path."
    path.write_bytes(content)
    if dicom.is_dicom(path):
        return "A DICOM series cannot be uploaded. Convert it to NIfTI, or use `neurocae predict`."
    zipped = content.startswith(b"\x1f\x8b")
    try:
        with gzip.open(path) if zipped else path.open("rb") as stream:
            if _claimed_voxels(stream.read(image_files.LONGEST_HEADER)) > MAX_VOXELS:
                return _TOO_LARGE
            # Seeking unpacks without keeping anything, and stops at the end of the data.
            if zipped and stream.seek(_MAX_UNPACKED, io.SEEK_SET) == _MAX_UNPACKED:
                return _TOO_LARGE
    except gzip.BadGzipFile, EOFError, zlib.error:
        return image_files.DAMAGED
    return ""


def _claimed_voxels(start: bytes) -> int:
    """Count voxels by the header alone. Without one it is 0, and reading gives the reason."""
    if start.startswith(MGH_VERSION) and len(start) >= 20:
        return math.prod(np.frombuffer(start[4:20], ">i4").tolist())
    for kind in (nib.Nifti1Header, nib.Nifti2Header):
        if kind.may_contain_header(start):
            sides = kind(start[: kind.sizeof_hdr], check=False)["dim"].tolist()
            return math.prod(sides[1 : 1 + min(sides[0], 3)])
    return 0
