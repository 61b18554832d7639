"""Cached scans are known by their content, in a run folder and in a shared cache."""

from types import SimpleNamespace

import pytest

from neurocae.config import Preprocess
from neurocae.execution.run_folder import RunFolder
from neurocae.preprocessing import cache_filling
from neurocae.preprocessing.cache_filling import RawScan, add_scan
from neurocae.preprocessing.scan_cache import OVERLAY, RECORD, SKETCH, VOLUME, cached, missing_keys
from neurocae.storage.remote_cache import open_remote_cache
from neurocae.support import stored_hashes
from neurocae.support.errors import ServiceError
from tests.cohorts import flip_a_bit, write_blob

KEYS = {"a", "b"}
VOLUME_OF_A = cached("a", VOLUME)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Two scans in a run folder and in a shared folder, and an empty pod beside them."""
    monkeypatch.setattr(cache_filling, "use_threads", lambda count: None)
    remote, settings = open_remote_cache(str(tmp_path / "shared")), Preprocess(registration="none")
    for seed, key in enumerate(sorted(KEYS)):
        scan = RawScan(key, write_blob(tmp_path / f"{key}.nii", seed=seed), "")
        remote.upload(tmp_path / "out", add_scan(tmp_path / "out", scan, settings))
    return SimpleNamespace(
        local=RunFolder(tmp_path / "out"),
        pod=RunFolder(tmp_path / "pod", remote),
        shared=tmp_path / "shared",
    )


def test_an_unchanged_scan_is_not_read_again(cache, monkeypatch):
    monkeypatch.setattr(stored_hashes, "file_digest", lambda *_, **__: pytest.fail("It was read."))
    for folder in (cache.local, cache.pod):
        assert missing_keys(folder, KEYS | {"c"}) == {"c"}


@pytest.mark.parametrize("name", [VOLUME, SKETCH, OVERLAY, RECORD])
def test_one_flipped_bit_makes_that_scan_missing(cache, name):
    for folder, root in [(cache.local, cache.local.root), (cache.pod, cache.shared)]:
        flip_a_bit(root / cached("a", name))
        assert missing_keys(folder, KEYS) == {"a"}


def test_a_record_that_still_parses_is_checked_too(cache):
    record = cache.local.root / cached("b", RECORD)
    record.write_text(record.read_text().replace('"reason": ""', '"reason": "x"'))
    assert missing_keys(cache.local, KEYS) == {"b"}


def test_decay_that_leaves_no_trace_in_a_shared_folder_is_found_on_download(cache, monkeypatch):
    stamp = stored_hashes.file_stamp(cache.shared / VOLUME_OF_A)
    flip_a_bit(cache.shared / VOLUME_OF_A)
    monkeypatch.setattr(stored_hashes, "file_stamp", lambda path: stamp)
    with pytest.raises(ServiceError, match=r"volume\.nii is damaged"):
        cache.pod.download([VOLUME_OF_A])
    assert not (cache.pod.root / VOLUME_OF_A).exists()
    assert missing_keys(cache.pod, KEYS) == {"a"}
