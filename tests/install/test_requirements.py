"""What the code imports is declared, and what is declared is locked."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.imports import imported_by
from tests.infra.processes import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
OURS = {"neurocae", "components", "pipelines"}
_IMPORTS_OF_THE_GPU_SCRIPT = """
import builtins
plain = builtins.__import__
def told(name, names=None, *others, **options):
    if (names or {}).get("__name__", "").startswith(("neurocae", "benchmarks")):
        print(name.partition(".")[0])
    return plain(name, names, *others, **options)
builtins.__import__ = told
from benchmarks import gpu, gpu_checks, product_loop, stock_operators
"""


def imported_in(folder):
    return {name for file in (ROOT / folder).rglob("*.py") for name in imported_by(file)}


def test_every_imported_package_is_declared():
    providers = packages_distributions()
    for folder, extra in [("src", None), ("components", "kubeflow"), ("pipelines", "kubeflow")]:
        requirements = PROJECT["dependencies"] + EXTRAS.get(extra, [])
        declared = {canonicalize_name(Requirement(text).name) for text in requirements}
        undeclared = {
            module
            for module in imported_in(folder) - OURS - sys.stdlib_module_names
            if declared.isdisjoint(map(canonicalize_name, providers.get(module, [])))
        }
        assert not undeclared, f"{folder} imports what pyproject.toml does not list"


@pytest.mark.parametrize("extra", [None, *EXTRAS])
def test_the_lock_meets_every_requirement(extra):
    lock = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.M))
    for requirement in map(Requirement, EXTRAS.get(extra, PROJECT["dependencies"])):
        locked = lock.get(canonicalize_name(requirement.name))
        assert locked and locked in requirement.specifier, f"{requirement}: run `make lock`"


def test_the_gpu_script_needs_only_the_packages_that_its_page_installs():
    (line,) = re.findall(r"pip install (torch .*)", (ROOT / "docs/training-speed.md").read_text())
    brought = {"numpy", "llvmlite"}  # By numba.
    installed = {canonicalize_name(name) for name in line.split()} | brought
    listing = subprocess.check_output([sys.executable, "-c", _IMPORTS_OF_THE_GPU_SCRIPT], cwd=ROOT)
    modules = set(listing.decode().split()) - OURS - {"benchmarks"} - sys.stdlib_module_names
    providers = packages_distributions()
    assert "torch" in modules
    assert {canonicalize_name(providers[module][0]) for module in modules} <= installed
