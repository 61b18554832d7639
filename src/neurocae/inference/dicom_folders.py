"""Which DICOM folders belong to one examination, and so make one scan. No tag is passed on."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import SimpleITK as sitk

from neurocae.imaging.dicom import is_dicom

# The patient's name and ID, and the study's date and UID: anonymisers blank some of them.
_EXAMINATION = ("0010|0010", "0010|0020", "0008|0020", "0020|000d")
_INSTANCE = "0008|0018"


def examinations(root: Path, series: Sequence[Path]) -> list[Path]:
    """The largest folders below `root` that hold one examination. `series` hold DICOM files."""
    branches, found = defaultdict(list), []
    for folder in series:
        if folder == root:
            found.append(_first_file(root))  # It stands for its series, without the subfolders.
        else:
            branches[root / folder.relative_to(root).parts[0]].append(folder)
    for branch, folders in branches.items():
        found += [branch] if is_one_examination(folders) else examinations(branch, folders)
    return found


def is_one_examination(series: Sequence[Path]) -> bool:
    """Whether the folders are parts of one visit's export, and not several visits or copies."""
    if len(series) <= 1:
        return bool(series)
    first, instances = None, set()
    for tags in filter(None, map(_tags, series)):  # Reports and the like are not images.
        examination = [tags.get(tag, "") for tag in _EXAMINATION]
        first = first or examination
        if examination != first or tags.get(_INSTANCE) in instances:
            return False
        instances.add(tags.get(_INSTANCE) or "")
    return first is not None


def _first_file(folder: Path) -> Path:
    return next(file for file in sorted(folder.glob("[!.]*")) if _is_image(file))


def _is_image(file: Path) -> bool:
    return file.name.upper() != "DICOMDIR" and is_dicom(file)


def _tags(folder: Path) -> dict[str, str]:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    file = _first_file(folder)
    try:
        str(file).encode()  # SimpleITK cannot take a name that is not UTF-8.
        reader.SetFileName(str(file))
        reader.ReadImageInformation()
    except RuntimeError, UnicodeEncodeError:
        return {}
    wanted = (*_EXAMINATION, _INSTANCE)
    return {tag: reader.GetMetaData(tag) for tag in wanted if reader.HasMetaDataKey(tag)}
