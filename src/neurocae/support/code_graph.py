"""The definitions, data files and libraries that a function can reach, found from the source."""

import ast
import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from neurocae.support.hashing import digest, file_digest
from neurocae.support.syntax import (
    FUNCTIONS,
    DottedName,
    Module,
    Summary,
    dotted_name,
    find_module,
    summarise,
)

# Modules that are left out of every hash, so they must hold nothing that affects a result.
# They move results about, or lead to settings whose values are hashed themselves.
_PLUMBING = {
    "config.loading",
    "execution.run_folder",
    "storage.synced_folder",
    "support.code_version",
    "support.files",
    "support.progress",
    "support.stored_hashes",
}
_PLAIN_DECORATORS = {"property", "cached_property", "classmethod", "staticmethod"}

type Definition = tuple[Module, ast.stmt]


class CodeGraph:
    """The code that some root definitions can reach, and its hash.

    A method counts once reached code mentions its name, as the types of values are not known. Code
    that only `other_choices` select is left out: see `summarise`.
    """

    def __init__(
        self, package: Path, roots: Iterable[DottedName], other_choices: frozenset[str]
    ) -> None:
        self.libraries: set[str] = set()
        """Top-level modules outside the package."""
        self.looked_up: set[str] = set()
        """Strings that the code passes to a function or looks up in a table."""
        self._package, self._others = package, other_choices
        self._hashes: set[str] = set()
        self._words: set[str] = set()
        self._methods: dict[str, list[Definition]] = defaultdict(list)
        self._waiting: list[Definition] = []
        for root in roots:
            if not (found := list(self._resolve(root))) and root[0] == package.name:
                raise LookupError(f"There is no {'.'.join(root)}.")
            self._waiting += found

        seen: set[Definition] = set()
        while self._waiting:
            if (definition := self._waiting.pop()) not in seen:
                seen.add(definition)
                self._visit(*definition)
            if not self._waiting:
                for name in self._words & self._methods.keys():
                    self._waiting += self._methods.pop(name)

    @property
    def digest(self) -> str:
        """A hash of the reached code. Moving a definition to another module does not change it."""
        return digest(sorted(self._hashes))

    def _visit(self, module: Module, node: ast.stmt) -> None:
        self._waiting += [(module, effect) for effect in module.effects]
        for method in _optional_methods(module, node):
            self._methods[method.name].append((module, method))
        summary = _summary(module, node, self._others)
        if _is_settings(module, node):  # It leads on only to its sections, for their methods.
            reached = (found for name in summary.names for found in self._look_up(module, name))
            self._waiting += [found for found in reached if _is_settings(*found)]
            return
        targets = {name: list(self._look_up(module, name)) for name in summary.names}
        for found in (*targets.values(), *(self._look_up(module, t) for t in summary.types)):
            self._waiting += found
        for name in summary.names | summary.types:
            self.libraries |= {path[0] for path in self._external(module, name)}
        self._words |= summary.words
        self.looked_up |= {text for _, text in summary.lookups}
        # What each name stands for: `from a import f` and `from b import f` differ.
        meanings = {
            ".".join(name): ([self._meaning(*t) for t in found], self._external(module, name))
            for name, found in targets.items()
        }
        self._hashes.add(digest(summary.digest, meanings))
        self._add_data(module, summary)

    def _add_data(self, module: Module, summary: Summary) -> None:
        """Hash the data files that are found by `__file__` or `importlib.resources`."""
        reads_own = ("__file__",) in summary.names
        for function, text in summary.lookups:
            if function and any(p[0] == "importlib" for p in self._external(module, function)):
                top = text.partition(".")[0]
                reads_own |= top == self._package.name
                self.libraries |= {top} - {self._package.name}
        for file in module.file.parent.rglob("[!.]*") if reads_own else ():
            if file.is_file() and file.suffix not in (".py", ".pyc", ".nbi", ".nbc"):
                self._hashes.add(digest(file.name, file_digest(file)))
                if file.suffix == ".html":  # A template calls methods too.
                    self._words.update(re.findall(r"\w+", file.read_text(encoding="utf-8")))

    def _meaning(self, module: Module, node: ast.stmt) -> str:
        return "" if _is_settings(module, node) else _summary(module, node, self._others).digest

    def _external(self, module: Module, name: DottedName) -> list[DottedName]:
        """Resolve a name to what it imports from outside the package."""
        return sorted({p for p in module.imports.get(name[0], ()) if p[0] != self._package.name})

    def _look_up(self, module: Module, name: DottedName) -> Iterator[Definition]:
        yield from ((module, node) for node in module.definitions.get(name[0], ()))
        for source in dict.fromkeys(module.imports.get(name[0], ())):
            yield from self._resolve((*source, *name[1:]))

    def _resolve(self, name: DottedName) -> Iterator[Definition]:
        if name[0] != self._package.name:
            return
        for length in range(len(name), 0, -1):
            if module := find_module(self._package, name[:length]):
                if ".".join(module.name[1:]) not in _PLUMBING:
                    # A module that is used as a value may be asked for any of its names.
                    wanted = (
                        [name[length:]] if name[length:] else [(n,) for n in module.definitions]
                    )
                    for inside in wanted:
                        yield from self._look_up(module, inside)
                    if name[length:] and name[length] not in module.definitions:
                        yield from ((module, effect) for effect in module.effects)
                return


def _is_settings(module: Module, node: ast.stmt) -> bool:
    """Tell whether this is part of the settings schema, of which only called methods count."""
    is_type = isinstance(node, ast.Assign) and isinstance(node.value, ast.Subscript)
    return module.name[1:2] == ("config",) and (is_type or isinstance(node, ast.ClassDef))


def _optional_methods(
    module: Module, node: ast.stmt
) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    """List the methods that run only where our code names them.

    A base class may call any method, such as `forward`, so a subclass has none.
    """
    if not isinstance(node, ast.ClassDef):
        return []
    methods = [statement for statement in node.body if isinstance(statement, FUNCTIONS)]
    if _is_settings(module, node):
        return methods
    return [
        method
        for method in ([] if node.bases else methods)
        if not method.name.startswith("__")
        and all(_PLAIN_DECORATORS.intersection(dotted_name(d)) for d in method.decorator_list)
    ]


@cache
def _summary(module: Module, node: ast.stmt, other_choices: frozenset[str]) -> Summary:
    if isinstance(node, ast.ClassDef):
        optional, node = _optional_methods(module, node), copy.copy(node)
        node.body = [statement for statement in node.body if statement not in optional]
    return summarise(node, other_choices)
