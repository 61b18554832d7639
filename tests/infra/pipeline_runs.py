"""Run a compiled pipeline with every task inside the image, as its user."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from kfp.local import status
from kfp.local.subprocess_task_handler import SubprocessTaskHandler

from neurocae.drivers.cluster import S3_VARIABLES
from neurocae.support.errors import UserError
from pipelines.commands import run_locally
from pipelines.platform import Platform

# Results repeat for one number of threads and one choice of the BLAS kernels.
ARITHMETIC = {"OMP_NUM_THREADS": "1"} | {k: v for k, v in os.environ.items() if "OPENBLAS" in k}


def as_in_a_pod(env):
    return {S3_VARIABLES.get(name, name): value for name, value in env.items()}


@dataclass
class PipelineRun:
    root: Path
    succeeded: bool = False
    outputs: dict = field(default_factory=dict)
    tasks: list[str] = field(default_factory=list)
    log: str = ""

    def file(self, pattern):
        (found,) = self.root.rglob(pattern)
        return found


def run_in_image(pipeline, arguments, *, image, env, root, retries=0):

    root.mkdir()
    root.chmod(0o777)
    result = PipelineRun(root)

    def run_task(handler):
        name = handler.full_command[handler.full_command.index("--function_to_execute") + 1]
        result.tasks.append(name)
        done = image.run(handler.full_command, env=ARITHMETIC | env, mounts=[root])
        result.log += re.sub(r"(?s)Got executor_input:.*?\n}\n", "\n", done.stdout) + done.stderr
        return status.Status.FAILURE if done.returncode else status.Status.SUCCESS

    package = pipeline.compile(Platform(shards=2, parallelism=2, retries=retries), root)
    umask = os.umask(0)  # The runner makes folders that the image's user writes in.
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(SubprocessTaskHandler, "run", run_task)
            patch.setenv("MLFLOW_TRACKING_URI", env["MLFLOW_TRACKING_URI"])
            result.outputs = run_locally(package, arguments, root=root)
            result.succeeded = True
    except UserError:
        pass
    finally:
        os.umask(umask)
    return result
