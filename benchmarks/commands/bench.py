"""Runs commands in a scratch folder, and prints a row of the table for each.

A child's peak memory starts at its parent's, so nothing heavy is imported here.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

HEADER = """\
| command | input | seconds | CPU seconds | peak GB | target |
| --- | --- | ---: | ---: | ---: | --- |"""
LOOPBACK = build_opener(ProxyHandler({}))

_CHECKOUT = Path(__file__).parents[2]
_SECONDS_TO_START = 300


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float | None = None
    peak_gb: float | None = None
    """The peak memory of the largest single process."""
    output: str = ""


def print_row(command: str, given: str, usage: Usage, target: str = "") -> None:
    figures = [(usage.seconds, 2), (usage.cpu_seconds, 1), (usage.peak_gb, 2)]
    cells = ["" if value is None else f"{value:.{places}f}" for value, places in figures]
    print(f"| {' | '.join([command, given, *cells, target])} |", flush=True)


def under(limit: float, value: float, unit: str = " s") -> str:
    return f"under {limit:g}{unit}: {'met' if value < limit else '**missed**'}"


def set_options(*settings: str) -> list[str]:
    return [f"--set={setting}" for setting in settings]


@dataclass(frozen=True)
class Bench:
    folder: Path
    env: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)

    def run(self, *command: object) -> Usage:
        started, output, log = time.perf_counter(), self._file("output"), self._file("log")
        process = self._start(command, output, log)
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{process.args!r} failed:\n{output.read_text()}{log.read_text()}")
        peak_gb = used.ru_maxrss * 1024 / 1e9
        return Usage(seconds, used.ru_utime + used.ru_stime, peak_gb, output.read_text())

    def row(self, name: str, given: str, *command: object, limit: float | None = None) -> Usage:
        usage = self.run(*command)
        print_row(name, given, usage, under(limit, usage.seconds) if limit else "")
        return usage

    def write_cohort(self, name: str, subjects: int, grid: list[int]) -> None:
        self.run(sys.executable, "-m", "benchmarks.commands.cohorts", name, subjects, *grid)

    @contextmanager
    def server(self, *command: object, ready: str) -> Iterator[str]:
        """Start a server, and yield its address once the route `ready` answers."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        address, log = f"http://127.0.0.1:{port}", self._file("server-log")
        deadline = time.monotonic() + _SECONDS_TO_START
        with self._start((*command, "--port", port), self._file("server-output"), log) as process:
            try:
                while not _answers(address + ready):
                    if process.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"{process.args!r} did not start:\n{log.read_text()}")
                    time.sleep(0.05)
                yield address
            finally:
                process.terminate()

    def _file(self, name: str) -> Path:
        """Name a file beside the folder, which may be a study under git."""
        return self.folder.with_suffix(f".{name}")

    def _start(self, command: tuple[object, ...], output: Path, log: Path) -> subprocess.Popen:
        # Nothing goes to the user's own MLflow.
        env = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
        for name, first in (("PATH", Path(sys.executable).parent), ("PYTHONPATH", _CHECKOUT)):
            env[name] = os.pathsep.join(filter(None, [str(first), env.get(name)]))
        with output.open("w") as stdout, log.open("w") as stderr:
            return subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=env | self.env,
                stdout=stdout,
                stderr=stderr,
            )


def _answers(url: str) -> bool:
    with suppress(OSError), LOOPBACK.open(url, timeout=5):
        return True
    return False
