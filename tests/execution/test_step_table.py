"""A step is one file and one entry, from which the commands, DVC and the plan follow."""

import inspect
import shutil
from importlib import import_module

import pytest
import yaml

from components import results
from neurocae.execution.step_table import STEPS, planned_steps
from neurocae.support.code_version import PACKAGE
from tests.cohorts import QUICK, blob_cohort, command, set_options

NEW_STEP = """
from neurocae.execution.job import Outcome
from neurocae.support.files import write_text


def count(study, job, work):
    write_text(work.out / "count.txt", str(len(study.scans)))
    return Outcome()
"""
NEW_ENTRY = 'Step("count", "Count the scans.", ("count.txt",)),'


def test_the_steps_folder_has_the_tables_steps_and_nothing_else():
    assert {file.stem for file in PACKAGE.glob("steps/*.py")} == {*STEPS, "__init__"}
    for name, step in STEPS.items():
        assert callable(getattr(import_module(step.module), name))


@pytest.mark.parametrize(
    "step", [s for s in planned_steps() if not s.per_fold], ids=lambda s: s.name
)
def test_a_steps_component_has_an_input_for_each_step_that_it_needs(step):
    parameters = inspect.signature(getattr(results, step.name).python_func).parameters.values()
    inputs = [it for it in parameters if "InputAnnotation" in str(it.annotation)]
    assert len(inputs) == len(["plan", *step.needs])


@pytest.mark.slow
def test_a_new_step_gets_a_command_a_stage_and_a_job_that_is_done_once(workdir):
    package = shutil.copytree(PACKAGE, workdir / "src/neurocae")
    (package / "steps/count.py").write_text(NEW_STEP)
    table = package / "execution/step_table.py"
    before = '    Step(\n        "evaluate",'
    table.write_text(table.read_text().replace(before, NEW_ENTRY + before))
    cohort = blob_cohort(workdir / "data", subjects=20, diagnoses=("NC", "AD"))

    def neurocae(*arguments):
        command("neurocae", *arguments, cwd=workdir, env={"PYTHONPATH": str(workdir / "src")})

    neurocae("init", "study")
    stages = yaml.safe_load((workdir / "study/dvc.yaml").read_text())["stages"]
    assert stages["count"]["cmd"].startswith("neurocae count ")

    written = set()
    for _ in range(2):
        neurocae("count", cohort, "--out=out", *set_options(*QUICK))
        written.add((workdir / "out/count.txt").stat().st_ino)
    assert (workdir / "out/count.txt").read_text() == "20"
    assert len(written) == 1
