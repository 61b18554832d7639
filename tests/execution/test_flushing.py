"""Content reaches the disk before its name does, and a name before whatever vouches for it."""

import errno
import os
from pathlib import Path

import pytest

from neurocae.execution.job import Job
from neurocae.execution.run_folder import JobManifest, RunFolder
from neurocae.support.files import write_text
from neurocae.support.hashing import file_digest


@pytest.fixture
def events(monkeypatch):
    """Each flush and each rename, with the inode that it concerns."""
    seen, replace = [], Path.replace

    def rename(source, target):
        seen.append(("rename", source.stat().st_ino))
        return replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda file: seen.append(("flush", os.fstat(file).st_ino)))
    monkeypatch.setattr(Path, "replace", rename)
    return seen


def placing(file):
    inode = file.stat().st_ino
    return [("flush", inode), ("rename", inode), ("flush", file.parent.stat().st_ino)]


def test_a_file_and_the_folders_made_for_it(tmp_path, events):
    write_text(file := tmp_path / "a/b/file", "text")
    assert events[-3:] == placing(file)
    assert set(events[:-3]) == {("flush", p.stat().st_ino) for p in (tmp_path, tmp_path / "a")}


def test_a_jobs_files_come_before_its_receipt(tmp_path, events):
    (staged := tmp_path / "staged").mkdir()
    (staged / "result").write_text("text")
    receipt = JobManifest("key", {"result": file_digest(staged / "result")})
    RunFolder(tmp_path).commit(Job("evaluate", "key"), staged, receipt)
    assert events[-6:] == placing(tmp_path / "result") + placing(
        tmp_path / "receipts/evaluate.json"
    )


def test_a_failed_flush_keeps_the_old_file_unless_the_mount_cannot_flush(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail)
    code = errno.EINVAL
    write_text(file := tmp_path / "file", "old")
    code = errno.ENOSPC
    with pytest.raises(OSError) as error:
        write_text(file, "new")
    assert (error.value.filename, file.read_text()) == (str(file), "old")
    assert list(tmp_path.iterdir()) == [file]
