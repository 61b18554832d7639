"""What the code imports is declared, and what is declared is locked."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.cohorts import command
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
from benchmarks import gpu, gpu_checks, plain_loop, product_loop, stock_operators
import sys
ours = [it for name, it in sys.modules.items() if name.startswith(("neurocae", "benchmarks"))]
print("FILES", *(module.__file__ for module in ours), sep="\\n")
"""


@pytest.fixture(scope="module")
def gpu_script():
    """The packages that the GPU script imports, and the files of ours."""
    listing = subprocess.check_output([sys.executable, "-c", _IMPORTS_OF_THE_GPU_SCRIPT], cwd=ROOT)
    packages, files = listing.decode().split("FILES\n")
    return set(packages.split()), files.splitlines()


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
def test_every_floor_is_the_locked_version_and_so_is_tested(extra):
    lock = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.M))
    for requirement in map(Requirement, EXTRAS.get(extra, PROJECT["dependencies"])):
        locked = lock.get(canonicalize_name(requirement.name))
        assert locked and locked in requirement.specifier, f"{requirement}: run `make lock`"
        assert f">={locked}" in map(str, requirement.specifier), f"{requirement}: raise it"


def test_the_gpu_script_needs_only_the_packages_that_its_page_installs(gpu_script):
    (line,) = re.findall(r"pip install (torch .*)", (ROOT / "docs/training-speed.md").read_text())
    brought = {"numpy", "llvmlite"}  # By numba.
    installed = {canonicalize_name(name) for name in line.split()} | brought
    modules = gpu_script[0] - OURS - {"benchmarks"} - sys.stdlib_module_names
    providers = packages_distributions()
    assert "torch" in modules
    assert {canonicalize_name(providers[module][0]) for module in modules} <= installed


def test_what_the_gpu_script_imports_is_valid_for_python_3_12(gpu_script, tmp_path):
    """ruff knows each version's syntax and built-ins, and when annotations are evaluated."""

    def faults(*files):
        options = "--isolated", "--target-version=py312", "--select=F821", "--output-format=json"
        found = json.loads(command("ruff", "check", *options, *files, cwd=ROOT, check=False).stdout)
        return [(fault["filename"], fault["message"]) for fault in found]

    assert len(gpu_script[1]) > 50 and faults(*gpu_script[1]) == []
    for newer in ("lazy import os", "class A:\n    def f(self) -> A: ...", "frozendict()"):
        (tmp_path / "newer.py").write_text(newer)
        assert faults(tmp_path / "newer.py"), newer


def test_every_file_that_names_a_python_names_the_same():
    wanted = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"] == f">={wanted}"
    for name in ("Makefile", "docker/Dockerfile", ".github/workflows/ci.yml", "README.md"):
        named = re.findall(
            r"(?i)\bpython(?:-version)?[-: \"]*(3\.\d+)\b", (ROOT / name).read_text()
        )
        assert set(named) == {wanted}, name


def test_make_refuses_an_older_python_at_once_and_says_what_to_do(tmp_path):
    for name in ("Makefile", ".python-version", "pyproject.toml", "requirements.lock"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 14, 0)")
    older = {"PYTHONPATH": str(tmp_path)}
    done = command("make", "demo", f"PYTHON={sys.executable}", cwd=tmp_path, env=older, check=False)
    assert done.returncode and "make PYTHON=/path/to/python3.15" in done.stderr
    assert not (tmp_path / ".venv").exists()
