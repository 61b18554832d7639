"""Reading of NIfTI, Analyze and MGH files, with their geometry where it can be trusted.

The format is detected from the content, as extensions mislead.
"""

import gzip
import io
import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from neurocae.support.errors import ScanRejectedError

MGH_VERSION = b"\0\0\0\1"
MGH_HAS_ORIENTATION = slice(28, 30)
MILLIMETRES_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns

MAX_VOXELS = 1024**3
LARGEST_HEAD = 100_000_000  # Voxels, at 0.5 mm.
MAX_GZIP_RATIO = 1032
LONGEST_HEADER = 540
DVC_POINTER = "Only a DVC pointer is here, not the scan. Run `dvc pull`."
DAMAGED = "The file is truncated or damaged. Copy or download it again."


@dataclass(frozen=True)
class StoredImage:
    """One volume in the file's axis order, in millimetres. No affine means no orientation."""

    voxels: np.ndarray
    affine: np.ndarray | None
    spacing: np.ndarray


def read_image(files: list[Path]) -> StoredImage:
    """Read a single file, or a header file followed by its image file."""
    try:
        with ExitStack() as stack, _quiet_nibabel():
            streams = [stack.enter_context(_open(file)) for file in files]
            start = _first_bytes(streams[0])
            _refuse_pointer(start)
            _refuse_pointer(_first_bytes(streams[-1]))
            image = _parse_header(start, streams)
            shape = _volume_shape(image)
            zipped = isinstance(streams[-1], gzip.GzipFile)
            max_bytes = files[-1].stat().st_size * (MAX_GZIP_RATIO if zipped else 1)
            if math.prod(shape) * image.get_data_dtype().itemsize > max_bytes:
                raise ScanRejectedError(DAMAGED)
            with rejecting_oversized(shape):
                voxels = np.asarray(_voxels(image)).reshape(shape)
            while zipped and streams[-1].read(1 << 20):
                pass  # gzip compares its checksum only at the end of the stream
            return with_geometry(voxels, image.header, start)
    except ScanRejectedError, MemoryError:
        raise
    except PermissionError as error:
        raise ScanRejectedError("The file cannot be opened. Check its permissions.") from error
    except Exception as error:
        # Damage surfaces as a dozen exception types, whose texts may quote the path or header.
        raise ScanRejectedError(DAMAGED) from error


@contextmanager
def rejecting_oversized(shape: tuple[int, ...]) -> Iterator[None]:
    """Turn a MemoryError into a rejection, but only for an image larger than any head.

    Where an ordinary scan does not fit, the machine is at fault and not the scan.
    """
    try:
        yield
    except MemoryError:
        if math.prod(shape) <= LARGEST_HEAD:
            raise
        raise ScanRejectedError(
            "The image does not fit into memory. Resample it to 1 mm."
        ) from None


@contextmanager
def _quiet_nibabel() -> Iterator[None]:
    """Silence nibabel's reports of the header faults that it fixes: they quote the header."""
    logger = nib.imageglobals.logger
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.disabled = was_disabled


def _open(path: Path) -> io.BufferedIOBase:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    # The voxels of a bare .img file can start with gzip's two bytes by chance.
    return gzip.open(path) if zipped and path.suffix.lower() != ".img" else path.open("rb")


def _first_bytes(stream: io.BufferedIOBase) -> bytes:
    start = stream.read(LONGEST_HEADER)
    stream.seek(0)
    return start


def _refuse_pointer(start: bytes) -> None:
    if start.startswith(b"version https://git-lfs"):
        raise ScanRejectedError("Only a Git LFS pointer is here, not the scan. Run `git lfs pull`.")
    if start.startswith((b"outs:", b"md5:")):
        raise ScanRejectedError(DVC_POINTER)
    if not start:
        raise ScanRejectedError("The file is empty. Copy or download it again.")


def _parse_header(start: bytes, streams: list[io.BufferedIOBase]) -> Any:
    kinds: tuple[Any, ...] = (nib.Nifti1Image, nib.Nifti2Image)
    if len(streams) == 2:
        kinds = (nib.Nifti1Pair, nib.Nifti2Pair, nib.Spm2AnalyzeImage)
    kind = next((kind for kind in kinds if kind.header_class.may_contain_header(start)), None)
    if start.startswith(MGH_VERSION):
        kind = nib.MGHImage
    if kind is None:
        raise ScanRejectedError(
            "The file is not a NIfTI, Analyze, MGZ or DICOM image, or its header is damaged. "
            "Convert it to NIfTI, or copy it again."
        )
    parts = {"header": streams[0], "image": streams[-1], "mat": io.BytesIO()}
    return kind.from_file_map(kind.make_file_map(parts), mmap=False)


def _voxels(image: Any) -> ArrayProxy:
    stored = image.dataobj
    if stored.offset or not getattr(image.header, "is_single", False):
        return stored
    # To NIfTI, an offset of 0 means "after the header". nibabel would read the header as voxels.
    offset = image.header.single_vox_offset
    layout = stored.shape, stored.dtype, offset, stored.slope, stored.inter
    return ArrayProxy(stored.file_like, layout, mmap=False)


def _volume_shape(image: Any) -> tuple[int, ...]:
    shape = tuple(int(side) for side in image.shape)
    kind = image.get_data_dtype().kind
    if math.prod(shape) > MAX_VOXELS:
        raise ScanRejectedError(
            "The header claims more than 1024³ voxels, too many for a head scan. "
            "It is probably damaged: export the scan again."
        )
    if kind not in "iuf":
        values = "complex numbers" if kind == "c" else "RGB colours"
        raise ScanRejectedError(f"The voxels are {values}. Give the T1 magnitude image.")
    if math.prod(shape[3:]) > 1:
        raise ScanRejectedError(
            f"The file holds {math.prod(shape[3:])} frames. Give one 3D T1 volume."
        )
    if len(shape) < 3 or min(shape) < 1 or min(shape[:3]) < 2:
        raise ScanRejectedError("The image is 2D, a single slice. Give the whole 3D T1 volume.")
    return shape[:3]


def with_geometry(voxels: np.ndarray, header: Any, start: bytes) -> StoredImage:
    """Pair voxels with the header's spacing and orientation. `start` is the header's raw bytes."""
    return _in_millimetres(voxels, header, _header_affine(header, start))


def _header_affine(header: Any, start: bytes) -> np.ndarray | None:
    if start.startswith(MGH_VERSION):
        # To FreeSurfer, a negative flag means no. To nibabel, it means yes.
        flag = int.from_bytes(start[MGH_HAS_ORIENTATION], signed=True)
        stated = [header.get_affine()] if flag > 0 else []
        return next(filter(_is_invertible, stated), None)
    if isinstance(header, nib.Nifti1Header):
        for form in (header.get_sform, header.get_qform):
            affine, code = form(coded=True)
            if code and _is_invertible(affine):
                return affine
    return None


def _is_invertible(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.cond(affine[:3, :3]) < 1e4)


def _in_millimetres(voxels: np.ndarray, header: Any, affine: np.ndarray | None) -> StoredImage:
    zooms = header.get_zooms()[:3] if affine is None else nib.affines.voxel_sizes(affine)
    spacing = np.abs(np.array(zooms, dtype=float))
    if not (np.isfinite(spacing).all() and spacing.max() < 1e4 * spacing.min()):
        raise ScanRejectedError("The header gives no usable voxel size. Export the scan again.")
    unit = int(header["xyzt_units"]) % 8 if isinstance(header, nib.Nifti1Header) else 0
    factor = MILLIMETRES_PER_UNIT.get(unit, 1.0)
    # Some writers declare a unit and store millimetres all the same.
    if not 0.05 < factor * spacing.min() < 50:
        factor = 1.0
    if affine is not None:
        affine = np.diag([factor, factor, factor, 1.0]) @ affine
    return StoredImage(voxels, affine, spacing * factor)
