"""A login or a token in a URL reaches no message, tag or file."""

import socket
from unittest.mock import Mock

import pytest

from neurocae.drivers.cluster.preparing import resolve
from neurocae.storage.git import committed_head, git
from neurocae.storage.remote_cache import require_remote_cache
from neurocae.storage.versioned_data import VersionedData
from neurocae.support.errors import UserError, without_credentials
from neurocae.support.progress import say
from tests.cohort.studies import write
from tests.studies import GIT_USER

SECRET = "hunter2"
FORMS = [
    "http://me:hunter2@{}",
    "http://hunter2@{}",
    "http://127.0.0.1:hunter2/hunter2@{}",
    "http://{}/?token=hunter2",
]


@pytest.fixture(params=FORMS)
def url(request):
    """Of a port that we hold, and on which nothing listens."""
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield request.param.format(f"127.0.0.1:{ours.getsockname()[1]}")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at https://me:p@ss@host:80/a.", "at https://host:80/a."),
        ("s3://key:se/cr+et@bucket/cache", "s3://bucket/cache"),
        ("ssh://me:pw@host/study", "ssh://host/study"),
        ("postgresql://host/db?user=me&password=pw failed", "postgresql://host/db failed"),
        ("url: /a?X-Amz-Signature=1f.2e/health (refused)", "url: /a (refused)"),
        ("access 'https://host/s?token=a'b/': no", "access 'https://host/s': no"),
        ("ssh://git@host:22/study", None),
        ("git@host:study.git", None),
        ("http://host:5000/models/a@champion", None),
        ("models:/a@champion. Did you mean cv.folds? Set seed=1.", None),
    ],
)
def test_what_is_taken_out_and_what_stays(text, shown):
    assert without_credentials(text) == (shown or text)


def test_mlflow(neurocae, url, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    for command, expected in (("models", 2), ("ui", 0)):
        code, said = neurocae(command)
        assert (code, "127.0.0.1" in said, SECRET in said + caplog.text) == (expected, True, False)


def test_a_store_that_mlflow_does_not_know(neurocae, url, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url.replace("http", "htp"))
    code, said = neurocae("models")
    assert (code, SECRET in said) == (2, False), said


def test_a_crash(neurocae, monkeypatch):
    crash = Mock(side_effect=ValueError(FORMS[0].format("host")))
    monkeypatch.setattr("neurocae.tracking.decisions.histories", crash)
    code, said = neurocae("models")
    assert (code, "Traceback" in said, "ValueError: http://host" in said) == (
        1,
        True,
        True,
    )


def told(action, capsys):
    with pytest.raises(UserError) as failure:
        action()
    say(str(failure.value))
    return capsys.readouterr().err


def test_s3(url, monkeypatch, capsys):
    monkeypatch.setenv("AWS_ENDPOINT_URL", url)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "unused")
    said = told(lambda: require_remote_cache("s3://bucket/cache"), capsys)
    assert "AWS_" in said and SECRET not in said


def test_a_dvc_remote(url, tmp_path, capsys, caplog):
    git("init", folder=tmp_path)
    write(
        tmp_path / ".dvc/config", "[core]", "remote = store", "['remote \"store\"']", f"url = {url}"
    )
    write(tmp_path / "a.nii.dvc", "outs:", f"- {{md5: {'f' * 32}, hash: md5, path: a.nii}}")
    data = VersionedData(tmp_path, cloned_from=tmp_path)
    said = told(lambda: data.fetch(data.hashes_near([tmp_path / "a.nii"])), capsys)
    assert "a.nii" in said and SECRET not in said + caplog.text


def test_a_git_remote_is_recorded_without_them_but_can_still_be_cloned(tmp_path, monkeypatch):
    for name, value in GIT_USER.items():
        monkeypatch.setenv(name, value)
    table = write(tmp_path / "[b] a'b.csv")
    write(tmp_path / "data.dvc")
    for arguments in ("init", "add --all", "commit --message=Start", "remote add origin none"):
        git(*arguments.split(), folder=tmp_path)
    recorded = []
    for remote in [*FORMS, "ssh://git@{}/study"]:
        git("remote", "set-url", "origin", remote.format("host"), folder=tmp_path)
        recorded.append(committed_head(table).repository)
    assert recorded == [*["http://host"] * 3, "http://host/", "ssh://git@host/study"]


def test_a_pipeline_started_from_kubeflows_page_refuses_them(url, workdir, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit):
        resolve(url, "main", "cohort.csv", [], "cache", images="", skip_if_done=False)
    said = capsys.readouterr().err
    assert "GIT_TOKEN" in said and SECRET not in said
    assert not list(workdir.iterdir())
