"""`neurocae serve`, as a process on loopback."""

import base64
import gzip
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import requests

import neurocae
from neurocae.config import Promotion
from neurocae.inference.server import MAX_OPEN_REQUESTS, BadRequestError, scans_in
from neurocae.lifecycle.gate import promote
from neurocae.lifecycle.rollback import rollback
from neurocae.support.errors import UserError
from neurocae.tracking.model_loading import ModelPoller
from tests.infra.processes import answers, clean_environment, free_port, running
from tests.registry import OFFLINE, TASK


@contextmanager
def serving(folder, *arguments, **env):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with running(
        [sys.executable, "-m", "neurocae", "serve", *arguments, f"--port={port}"],
        ready=lambda: answers(f"{url}/health"),
        log=folder / "serve.log",
        env=clean_environment(TMPDIR=str(folder), **OFFLINE, **env),
    ) as process:
        yield url, process


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    with serving(folder, trained("good").folder, "--max-upload=2") as (url, process):
        yield url, process, folder


def post(url, **options):
    return requests.post(f"{url}/invocations", timeout=120, **options)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def resident_mib(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="reads the server's memory in /proc")
def test_200_requests_from_4_clients(server, trained):
    url, process, folder = server
    scans = trained("good").scans[:20]
    expected = neurocae.load_model(trained("good").folder).predict(scans)["p_AD"]
    image = nib.load(scans[0])
    inverted = nib.Nifti1Image(np.abs(image.get_fdata() - 700), image.affine).to_bytes()

    def request(number):
        scan, kind = scans[number // 10].read_bytes(), number % 10
        if kind < 2:
            # Declared, and in chunks with no declared length.
            response = post(url, data=bytes(3 * 2**20) if kind else iter([bytes(2**20)] * 3))
            assert response.status_code == 413 and "2 MiB" in response.json()["message"]
        elif kind < 5:
            body, words = [
                (scan[:2000], "damaged"),
                (np.random.default_rng(number).bytes(2**20), "not a NIfTI"),
                (inverted, "does not resemble"),
            ][kind - 2]
            (row,) = post(url, data=body).json()["predictions"]
            assert row["status"] == "rejected" and words in row["reason"] and row["p_AD"] is None
        else:
            padded = scan + bytes(2**20)  # So that a body kept for good would show.
            body = {"data": gzip.compress(scan) if kind == 5 else padded}
            if kind > 7:
                body = {
                    "json": {"dataframe_records": [{"scan": base64.b64encode(padded).decode()}]}
                }
            (row,) = post(url, **body).json()["predictions"]
            assert row["p_AD"] == pytest.approx(expected[number // 10], abs=1e-6)

    with ThreadPoolExecutor(4) as clients:
        list(clients.map(request, range(40)))
        warm = resident_mib(process)
        list(clients.map(request, range(40, 200)))
    print(f"resident memory: {warm:.0f} MiB, then {resident_mib(process):.0f} MiB")
    assert resident_mib(process) - warm < 20
    assert not list(folder.rglob("upload"))
    assert "Traceback" not in (folder / "serve.log").read_text()


def test_a_request_cannot_name_a_file(server, trained):
    path = str(trained("good").scans[0])
    for row in ({"scan": path}, {"path": path}):
        response = post(server[0], json={"dataframe_records": [row]})
        assert response.status_code == 400 and "cannot name a file" in response.json()["message"]


def test_a_busy_server_says_so_and_recovers(server):
    url = server[0]
    with ExitStack() as stack:
        for _ in range(MAX_OPEN_REQUESTS):
            connection = HTTPConnection(url.removeprefix("http://"))
            stack.callback(connection.close)
            connection.request("POST", "/invocations", headers={"Content-Length": "10"})
        assert answers(f"{url}/ping")
        eventually(lambda: post(url, data=b"x").status_code == 503)
    eventually(lambda: post(url, data=b"x").status_code == 200)


@pytest.mark.parametrize(
    "body",
    [
        b'{"dataframe_records": [{"scan": "YQ=="}]}',
        b'{"dataframe_split": {"columns": ["id", "scan"], "data": [[7, "YQ==\\n"]]}}',
        b'{"instances": [{"scan": "YQ=="}]}',
        b'{"inputs": {"scan": ["YQ=="]}}',
        b'{"inputs": {"scan": "YQ=="}}',
    ],
)
def test_mlflows_json_forms(body):
    assert [it["scan"] for it in scans_in(body, "application/json; charset=utf-8")] == [b"a"]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"\xff",
        pytest.param(b"[" * 100_000, id="nested"),
        b'{"inputs": []}',
        b'{"inputs": [{"scan": 1}]}',
        b'{"inputs": [{"scan": "/scan.nii"}]}',
        pytest.param(b'{"inputs": {"scan": [' + b'"YQ==",' * 16 + b'"YQ=="]}}', id="17 scans"),
    ],
)
def test_other_json_is_refused(body):
    with pytest.raises(BadRequestError):
        scans_in(body, "application/json")


def test_the_server_waits_for_a_champion_and_follows_it(registered, trained, mlflow_url, workdir):
    scan = trained("good").scans[0]

    def serves(version, study):
        eventually(lambda: requests.get(f"{url}/ping").json().get("model", "").endswith(version))
        (row,) = post(url, data=scan.read_bytes()).json()["predictions"]
        expected = neurocae.load_model(study.folder).predict(scan)["p_AD"][0]
        return row["p_AD"] == pytest.approx(expected, abs=1e-6)

    arguments = f"models:/{registered.model}@champion", "--wait", "--poll=0.2"
    with serving(workdir, *arguments, MLFLOW_TRACKING_URI=mlflow_url) as (url, process):
        assert requests.get(f"{url}/ping").status_code == post(url, data=b"x").status_code == 503
        for kind in ("weak", "good"):
            version = registered.add(trained(kind))
            promote(registered.name, TASK, Promotion(), force_reason="set-up")
            assert serves(f"/{version}", trained(kind))
        rollback(registered.name, TASK)
        assert serves("/1", trained("weak"))
        process.terminate()
        assert process.wait(60) == 0


def test_an_outage_keeps_the_model_and_is_reported_once(registered, trained, monkeypatch, capsys):
    registered.add(trained("good"))
    with pytest.raises(UserError, match="no champion yet"):
        ModelPoller(f"models:/{registered.model}@champion").refresh()
    follower = ModelPoller(f"models:/{registered.model}@challenger")
    follower.refresh()
    loaded, stop = follower.current, threading.Event()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port()}")
    ends = iter([False, False, True])
    monkeypatch.setattr(stop, "wait", lambda seconds: next(ends))
    follower.follow(stop, 0)
    said = capsys.readouterr().err
    assert follower.current is loaded and said.count("Still serving") == 1 and "secret" not in said
