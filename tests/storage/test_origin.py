"""Data that was added to DVC before a run, and committed after it, can be found again."""

import shutil
import time

import pytest
from dvc.repo import Repo

from neurocae.lifecycle.reproduce import _sources
from neurocae.preprocessing.sources import LocalScans, scans_from_tags
from neurocae.storage import origin
from neurocae.storage.git import git
from neurocae.storage.origin import COHORT_TAG
from neurocae.storage.versioned_data import make_study_folder
from tests.cohorts import blob_cohort
from tests.studies import GIT_USER


@pytest.fixture
def study(workdir, monkeypatch):
    for name, value in (GIT_USER | {"DVC_SITE_CACHE_DIR": str(workdir / "site")}).items():
        monkeypatch.setenv(name, value)
    make_study_folder(workdir / "study", {})
    monkeypatch.chdir(workdir / "study")
    return workdir / "study"


def add(study, subjects, target="data"):
    """Gives the tags of a run on that many subjects."""
    table = blob_cohort(study / "data", subjects=subjects)
    with Repo(str(study)) as repo:
        repo.add(target)
    return LocalScans(table).origin


def commit(study):
    git("add", "--all", folder=study)
    git("commit", "--message=Update", folder=study)


def subjects(tags, workdir):
    source = scans_from_tags(tags, checkout=workdir / "checkout")
    source.fetch([workdir / path for path in source.cohort["path"]])
    return len(source.cohort)


@pytest.mark.parametrize("room", [4000, 0], ids=["few pointers", "too many to name"])
def test_each_month_is_found_after_the_next(study, workdir, monkeypatch, room):
    monkeypatch.setattr(origin, "_MAX_NAMES_LENGTH", room)
    months = {}
    for count in (2, 3, 4):
        months[count] = add(study, count)
        assert subjects(months[count], workdir) == count  # The gate may ask before the commit.
        commit(study)
    shutil.rmtree(study / "data")
    assert [subjects(tags, workdir) for tags in months.values()] == [2, 3, 4]


def test_a_table_that_git_holds_is_pinned_too(study, workdir):
    (study / ".gitignore").write_text("")
    add(study, 2, "data/scans")
    commit(study)
    table = study / "data/cohort.csv"
    whole = table.read_text()
    table.write_text("".join(whole.splitlines(keepends=True)[:2]))
    tags = LocalScans(table).origin
    commit(study)
    table.write_text(whole)
    commit(study)
    assert subjects(tags, workdir) == 1


def test_a_moved_cache_is_used(study, workdir):
    with Repo(str(study)) as repo, repo.config.edit("local") as config:
        config["cache"]["dir"] = str(workdir / "big-disk")
    tags = add(study, 2)
    commit(study)
    shutil.rmtree(study / "data")
    assert not (study / ".dvc/cache").exists() and subjects(tags, workdir) == 2


def test_a_clone_finds_data_from_before_the_study_had_a_remote(study, workdir, monkeypatch):
    tags = add(study, 2)
    commit(study)
    with Repo(str(study)) as repo, repo.config.edit() as config:
        config["core"]["remote"] = "store"
        config["remote"]["store"] = {"url": str(workdir / "remote")}
    with Repo(str(study)) as repo:
        repo.push()
    add(study, 3)
    commit(study)
    git("clone", "study", "clone", folder=workdir)
    monkeypatch.chdir(workdir / "clone")
    shutil.rmtree(study)
    assert subjects(tags, workdir) == 2


def test_a_version_that_names_only_its_table_is_sought_in_the_next_commit(study, workdir):
    made, tags = int(time.time()) - 1, {COHORT_TAG: str(study / "data/cohort.csv")}
    for count in (2, 3):
        add(study, count)
        commit(study)
    assert [len(source.cohort) for source in _sources(tags, made, workdir / "out")] == [3, 2]
    shutil.rmtree(study / "data")
    assert [len(source.cohort) for source in _sources(tags, made, workdir / "out")] == [2]
