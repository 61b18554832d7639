"""Cache keys for the scans of a cohort on this machine's disks."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd

from neurocae.config import Preprocess
from neurocae.imaging.reading import scan_files
from neurocae.steps.run_folder import RunFolder
from neurocae.steps.scan_cache import scan_key
from neurocae.support.errors import ScanRejectedError
from neurocae.support.files import read_json, write_json
from neurocae.support.hashing import digest, file_digest
from neurocae.support.machine import cores


def with_keys(cohort: pd.DataFrame, settings: Preprocess, folder: RunFolder) -> pd.DataFrame:
    """Add `key`, or where a scan's files cannot be read, the `problem`."""
    memo = folder.root / "cache" / "file-hashes.json"
    known, used = {}, {}
    with suppress(FileNotFoundError, ValueError):
        known = read_json(memo)

    def hashed(file: Path) -> str:
        # No write leaves ctime as it was, even one that puts the size and mtime back.
        state = file.stat()
        stamp = digest(state.st_dev, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
        # MD5, as DVC's: a pod then knows a scan's key without downloading it.
        used[stamp] = known.get(stamp) or file_digest(file, algorithm="md5")
        return used[stamp]

    def identify(path: str, orientation: str) -> tuple[str, str]:
        try:
            hashes = [hashed(file) for file in scan_files(Path(path))]
        except ScanRejectedError as rejection:
            return "", str(rejection)
        except OSError as error:
            return "", f"The scan cannot be read: {error.strerror}."
        return scan_key(hashes, orientation, settings), ""

    with ThreadPoolExecutor(cores()) as pool:
        keys, problems = zip(*pool.map(identify, cohort["path"], cohort["orientation"]), strict=True)
    write_json(memo, used)
    return cohort.assign(key=keys, problem=problems)
