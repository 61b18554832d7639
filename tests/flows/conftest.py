import contextlib
import sys
from types import SimpleNamespace

import pytest

from neurocae.cli.app import main
from tests.cohorts import blob_cohort, run


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """One whole run, for tests that only read it."""
    folder = tmp_path_factory.mktemp("finished")
    with contextlib.chdir(folder):
        table = blob_cohort(folder / "data")
        return SimpleNamespace(folder=folder, table=table, out=run(table, folder / "out"))


@pytest.fixture
def neurocae(workdir, monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["neurocae", *map(str, arguments)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr().err

    return call
