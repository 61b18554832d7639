"""Finding programs, and running servers on loopback for as long as a test needs them."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

ROOT = Path(__file__).parents[2]


def tool(name):
    found = shutil.which(name, path=ROOT / ".tools/bin") or shutil.which(name)
    return found or pytest.fail(f"{name} is not installed. `make test-infra` installs it.")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout.strip()


def clean_environment(**variables):
    """A server's environment: none of the developer's own credentials or endpoints."""
    return {"PATH": os.environ["PATH"], **variables}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(url, **options):
    try:
        return requests.get(url, timeout=5, **options).ok
    except requests.RequestException:
        return False


@contextmanager
def running(command, *, ready, log, env, **options):
    """Run a server in a process group of its own, and end that group afterwards."""
    with log.open("w") as file:
        process = subprocess.Popen(
            command, stdout=file, stderr=file, env=env, start_new_session=True, **options
        )
    try:
        deadline = time.monotonic() + 300
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.25)
        yield process
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(timeout=10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
