"""Parsing of ADNI image paths, and ranking of a visit's T1 images."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from neurocae.cohort.importers.download import IMAGE_SUFFIX

_PTID = r"\d{3}_S_\d{4,5}"
_TREE = re.compile(
    rf"/(?P<subject>{_PTID})/(?P<description>[^/]+)/(?P<date>\d{{4}}-\d\d-\d\d)[^/]*"
    r"/(?:I(?P<image>\d{1,12})|S\d+)(?:/[^/]+)?$",
    re.IGNORECASE,
)
# The 17 digits are the time of the download, not of the scan.
_FILE = re.compile(
    rf"ADNI_(?P<subject>{_PTID})_[A-Z]+_(?P<description>.+?)(?:_Br(?:_raw)?)?_\d{{17}}(?:_\d+)?"
    r"_S\d+_I(?P<image>\d{1,12})\.",
    re.IGNORECASE,
)

_T1 = re.compile(r"\b(mpr|mp ?rage\w*|\w*spgr\w*|m?t1w?|tfe)\b")
_NOT_T1 = re.compile(
    r"mask|locali[sz]er|scout|survey|calibration|field ?map|flair|hippocamp|segment|label"
    r"|\b(loc|cal|t2|phase|ph|harp|aseg|freesurfer|normali[sz]ed|reformat\w*)\b"
)
_CORRECTIONS = ("gradwarp", "b1 correction", "n3", "scaled")
# Among images that are as corrected, the worst trait first.
_DRAWBACKS = (r"\bmpr r\b|repeat|\brpt\b", r"scaled 2", r"accel|grappa|sense", r"\bnd\b")


@dataclass(kw_only=True)
class AdniImage:
    """An ADNI image, as its path describes it."""

    path: Path
    subject: str
    description: str
    date: datetime.date | None
    image_id: int | None

    @property
    def is_t1(self) -> bool:
        words = _words(self.description)
        return bool(_T1.search(words)) and not _NOT_T1.search(words)

    @property
    def rank(self) -> tuple:
        """A sort key, best first: the most corrected image, then the first before its repeat."""
        is_dicom = not IMAGE_SUFFIX.search(self.path.name)
        return *_quality(self.description), is_dicom, self.date, self.image_id or 0, str(self.path)


def parse_adni_path(path: Path) -> AdniImage | None:
    """Parse an image file's or a DICOM folder's path. Returns None if it is not ADNI's."""
    tree = _TREE.search(path.as_posix())
    file = _FILE.match(path.name)
    if not (known := tree or file):
        return None
    if tree and not file and not tree["image"] and path.is_dir():  # DICOM under S123
        file = next(filter(None, (_FILE.match(entry.name) for entry in path.iterdir())), None)
    date = None
    if tree:
        with suppress(ValueError):
            date = datetime.date.fromisoformat(tree["date"])
    image_id = file["image"] if file else known["image"]
    return AdniImage(
        path=path,
        subject=known["subject"].upper(),
        description=known["description"],
        date=date,
        image_id=int(image_id) if image_id else None,
    )


def _words(description: str) -> str:
    return " ".join(re.findall("[a-z0-9]+", description.lower()))


@cache
def _quality(description: str) -> tuple[int, ...]:
    words = _words(description)
    corrections = sum(correction in words for correction in _CORRECTIONS)
    return -corrections, *(bool(re.search(drawback, words)) for drawback in _DRAWBACKS)
