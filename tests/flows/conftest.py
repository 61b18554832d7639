import contextlib
from types import SimpleNamespace

import pytest

from tests.cohorts import blob_cohort, run


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """One whole run, for tests that only read it."""
    folder = tmp_path_factory.mktemp("finished")
    with contextlib.chdir(folder):
        table = blob_cohort(folder / "data")
        return SimpleNamespace(folder=folder, table=table, out=run(table, folder / "out"))
