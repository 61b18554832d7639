"""`neurocae` in a fork of the test process, which has the imports already, with a fault set up."""

import gc
import multiprocessing
import os
import select
import shutil
import signal
import sys
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import pytest
import torch
from sqlalchemy.engine.default import DefaultDialect

from neurocae.cli import run_commands
from neurocae.cli.app import main
from neurocae.drivers import local
from neurocae.execution.step_table import STEPS
from neurocae.preprocessing import cache_filling
from neurocae.training import checkpoint
from neurocae.training.optimiser import Optimiser

FITS = [name for name, step in STEPS.items() if step.per_fold]
PHASES = ("start", *STEPS, "end")
_SECONDS_OF_SILENCE = 300


@dataclass(frozen=True)
class Ending:
    status: int
    said: str

    def told(self, status, *words):
        return (
            self.status == status
            and all(word in self.said for word in words)
            and "Traceback" not in self.said
        )


def forked(*arguments, fault=lambda patch: None):
    """Returns once every process of the command has ended, so an orphan fails the test."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        _be_the_command(arguments, fault, writing)
    os.close(writing)
    said = b""
    try:
        while select.select([reading], [], [], _SECONDS_OF_SILENCE)[0]:
            if not (more := os.read(reading, 2**16)):
                return Ending(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), said.decode())
            said += more
        pytest.fail(f"The command or one of its workers lives on:\n{said.decode()}")
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        raise
    finally:
        os.close(reading)


def _be_the_command(arguments, fault, output):
    status = 1
    try:
        gc.freeze()  # Or each collection would copy the test process's memory.
        os.setpgrp()
        os.dup2(output, 1)
        os.dup2(output, 2)
        sys.stdout = sys.stderr = os.fdopen(output, "w", buffering=1)
        sys.argv = ["neurocae", *map(str, arguments)]
        signal.signal(signal.SIGINT, signal.default_int_handler)
        patch = pytest.MonkeyPatch()
        steady(patch)
        fault(patch)
        main()
    except SystemExit as stopped:
        status = stopped.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def steady(patch):
    """Two workers and a checkpoint at each epoch. One thread, as OpenMP's do not survive a fork."""
    torch.set_num_threads(1)
    patch.setenv("OMP_NUM_THREADS", "1")  # Each fit sets torch's threads anew, by this.
    patch.setattr(cache_filling, "cores", lambda: 2)
    patch.setattr(checkpoint, "SAVE_EVERY_SECONDS", 0)


def before(patch, owner, name, action):
    """Call `action`, with the same arguments, ahead of each call of a function."""
    function = getattr(owner, name)

    def preceded(*arguments, **options):
        action(*arguments, **options)
        return function(*arguments, **options)

    patch.setattr(owner, name, preceded)


def kill(*_, **__):
    """`kill -9` of the main process alone, from itself or from a worker."""
    os.kill(os.getpgrp(), signal.SIGKILL)


class Moments:
    """Counts, in each step and across processes, the moments at which something lasting changes."""

    _CHANGES = (
        (os, "replace"),
        (os, "rmdir"),
        (shutil, "copyfile"),
        (DefaultDialect, "do_commit"),
        (Optimiser, "step"),
    )

    def __init__(self, step=None, number=0, action=kill):
        """`action` is called at that moment of that step, from 1, or else when it is over."""
        self._counts = multiprocessing.get_context("fork").Array("i", len(PHASES))
        self._phase, self._chosen, self._action = "start", (step, number), action

    @property
    def counts(self):
        return Counter(dict(zip(PHASES, self._counts, strict=True)))

    def __call__(self, patch):
        before(patch, local, "preprocess_cohort", lambda *_: self._enter("preprocess"))
        before(patch, local, "plan_job", lambda *_: self._enter("plan"))
        before(patch, local, "run_planned", lambda job, *_: self._enter(job.step))
        before(patch, run_commands, "_summarise", lambda *_: self._enter("end"))
        for owner, name in self._CHANGES:
            before(patch, owner, name, self._count)

    def _enter(self, step):
        chosen, number = self._chosen
        self._phase = step
        over = chosen and PHASES.index(step) > PHASES.index(chosen) and {step, chosen} - set(FITS)
        if over and self.counts[chosen] < number:
            self._chosen = None, 0
            self._action()

    def _count(self, *_, **__):
        place = PHASES.index(self._phase)
        with self._counts.get_lock():
            self._counts[place] += 1
            now = self._phase, self._counts[place]
        if now == self._chosen:
            self._action()
