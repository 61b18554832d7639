"""Hashes of code and libraries, so that a cache goes stale when what is behind it changes.

An entry point is `package.module:function`, or a module for all that it defines.
"""

import re
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path

from neurocae.support.code_graph import CodeGraph
from neurocae.support.hashing import digest, file_digest

PACKAGE = Path(__file__).parents[1]

DISTRIBUTIONS = {
    "PIL": "pillow",
    "dateutil": "python-dateutil",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
"""A module → its distribution, where the names differ."""

# They compute no result. Every other library that the code reaches counts.
_NEUTRAL_LIBRARIES = {
    "boto3", "botocore", "dvc", "dvc_data", "filelock", "huggingface_hub", "joblib", "mlflow",
    "psutil", "pydantic", "requests", "rich", "safetensors", "sqlalchemy", "threadpoolctl",
    "urllib3", "yaml",
}  # fmt: skip


@cache
def code_digest(*entry_points: str) -> str:
    """Hash the definitions that the entry points reach, however indirectly."""
    return _graph(entry_points, frozenset()).digest


@cache
def result_digest(*entry_points: str, other_choices: frozenset[str] = frozenset()) -> str:
    """Hash the code as `code_digest` does, and the versions of the libraries that it uses.

    Code that is reached only by one of `other_choices`, such as another network's name in a
    table, does not count.
    """
    graph = _graph(entry_points, other_choices)
    while needed := graph.looked_up & other_choices:  # One network may be built from another.
        other_choices -= needed
        graph = _graph(entry_points, other_choices)
    libraries = graph.libraries - sys.stdlib_module_names - _NEUTRAL_LIBRARIES
    return digest(graph.digest, {library: library_version(library) for library in libraries})


def preprocessing_digest() -> str:
    """Hash the code and libraries that turn a raw scan into a model's input."""
    return result_digest(
        "neurocae.imaging.normalise:normalise", "neurocae.imaging.stored:as_stored"
    )


@cache
def library_version(module: str) -> str:
    """Return a version without its build, such as `+cpu`, so CPU and GPU pods share a cache."""
    try:
        return version(DISTRIBUTIONS.get(module, module)).partition("+")[0]
    except PackageNotFoundError:  # Then no code that needs it runs here.
        return ""


@cache
def environment_digest() -> str:
    """Hash the versions of all dependencies. This parses no source."""
    lines = (line for line in requires("neurocae") or () if "extra ==" not in line)
    return digest([library_version(re.split(r"[^\w.-]", line)[0]) for line in lines])


@cache
def code_version() -> str:
    """Return the release, with a hash of the package that tells a changed checkout from it."""
    sources = {file for file in PACKAGE.rglob("*.*") if file.parent.name != "__pycache__"}
    hashes = {file.relative_to(PACKAGE).as_posix(): file_digest(file) for file in sources}
    return f"{version('neurocae')}+{digest(hashes)[:12]}"


@cache
def _graph(entry_points: tuple[str, ...], other_choices: frozenset[str]) -> CodeGraph:
    roots = [tuple(entry.replace(":", ".").split(".")) for entry in entry_points]
    return CodeGraph(PACKAGE, roots, other_choices)
