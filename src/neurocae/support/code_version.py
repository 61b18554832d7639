"""Hashes of our own code, so that a cache goes stale exactly when the code behind it changes."""

import ast
from functools import cache
from importlib.metadata import version
from pathlib import Path

from neurocae.support.hashing import digest, file_digest

PACKAGE = Path(__file__).parents[1]


@cache
def code_digest(module: str) -> str:
    """A hash of a module and of all of ours that it imports, however indirectly."""
    found: set[Path] = set()
    waiting = _sources(module)
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_by(file)
    templates = {page for file in found for page in (file.parent / "templates").glob("*")}
    return _digest_files(found | templates)


@cache
def code_version() -> str:
    """The release, and a hash of the whole package that tells a changed checkout from it."""
    sources = {file for file in PACKAGE.rglob("*.*") if file.parent.name != "__pycache__"}
    return f"{version('neurocae')}+{_digest_files(sources)[:12]}"


@cache
def _imported_by(file: Path) -> list[Path]:
    names = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return [source for name in names for source in _sources(name)]


def _sources(module: str) -> list[Path]:
    top, *parts = module.split(".")
    if top != PACKAGE.name:
        return []
    base = PACKAGE.joinpath(*parts)
    return [file for file in (base.with_suffix(".py"), base / "__init__.py") if file.is_file()]


def _digest_files(files: set[Path]) -> str:
    return digest({file.relative_to(PACKAGE).as_posix(): file_digest(file) for file in files})
