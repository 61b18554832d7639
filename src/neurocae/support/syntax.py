"""Static analysis of source: a module's top-level names, and what each definition refers to."""

import ast
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from neurocae.support.hashing import digest

type DottedName = tuple[str, ...]

FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_SCOPES = *FUNCTIONS, ast.Lambda, ast.ClassDef, ast.comprehension
_WITHOUT_EFFECT = {"ctx", "kind", "type_comment", "is_lazy"}


@dataclass
class Summary:
    """The hash of a piece of code, without comments, docstrings and layout, and what it names."""

    digest: str = ""
    names: set[DottedName] = field(default_factory=set)
    """What it reads from its module's namespace, such as `("quality", "verdict")`."""
    types: set[DottedName] = field(default_factory=set)
    """What only its functions' signatures name."""
    words: set[str] = field(default_factory=set)
    """Attributes and strings: any of them may be the name of a method."""
    lookups: set[tuple[DottedName, str]] = field(default_factory=set)
    """Each `f("text", …)` and `table["text"]`."""


def summarise(node: ast.AST, other_choices: frozenset[str]) -> Summary:
    """Summarise a node, less its table entries and `== "choice"` branches for `other_choices`."""
    reader = _Reader(other_choices)
    reader.summary.digest = digest(reader.read(node, frozenset()))
    return reader.summary


def is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def dotted_name(node: ast.AST) -> DottedName:
    """Split `a` or `a.b.c` into its parts. Any other expression gives an empty tuple."""
    if isinstance(node, ast.Attribute) and (owner := dotted_name(node.value)):
        return (*owner, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def _locals(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> set[str]:
    """Collect a function's parameters, and the names that its own statements assign."""
    names, declared = set(), set()
    waiting = list(ast.iter_child_nodes(function))
    while waiting:
        match node := waiting.pop():
            case ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
            case ast.Global():
                declared.update(node.names)
            case _ if not isinstance(node, _SCOPES):
                waiting += ast.iter_child_nodes(node)
    return names - declared


class _Reader:
    def __init__(self, other_choices: frozenset[str]) -> None:
        self.summary = Summary()
        self._others = other_choices

    def read(self, node: Any, local: frozenset[str]) -> Any:
        """Convert the node to nested lists. `local` names hide the module's."""
        if isinstance(node, list):
            kept = (part for item in node for part in self._taken(item))
            return [self.read(part, local) for part in kept]
        if not isinstance(node, ast.AST):
            return repr(node)
        if name := dotted_name(node):
            self.summary.words.update(name[1:])
            is_assigned = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            if name[0] not in local and not is_assigned:
                self.summary.names.add(name)
            return ".".join(name)

        self._note(node)
        fields = {key: value for key, value in ast.iter_fields(node) if key not in _WITHOUT_EFFECT}
        inner = local | _locals(node) if isinstance(node, (*FUNCTIONS, ast.Lambda)) else local
        if isinstance(node, (*FUNCTIONS, ast.arg)):
            if annotation := fields.pop("annotation", None) or fields.pop("returns", None):
                self.summary.types |= summarise(annotation, self._others).names
        elif isinstance(node, ast.Dict):
            pairs = [p for p in zip(node.keys, node.values, strict=True) if not self._other(p[0])]
            fields = {"pairs": [[key, [value]] for key, value in pairs]}
        elif isinstance(node, (ast.Tuple, ast.List, ast.Set)):
            fields = {"elts": [item for item in node.elts if not self._other(item)]}
        read = {
            key: self.read(value, inner if key == "body" else local)
            for key, value in fields.items()
            if value is not None
        }
        return [type(node).__name__, {key: value for key, value in read.items() if value != []}]

    def _taken(self, node: Any) -> list[Any]:
        """Return a statement's parts that count: no docstring, no branch of another choice."""
        match node:
            case ast.If(test=ast.Compare(ops=[ast.Eq()], comparators=[value])) if self._other(
                value
            ):
                return [part for statement in node.orelse for part in self._taken(statement)]
            case ast.match_case(pattern=ast.MatchValue(value=value)) if self._other(value):
                return []
        return [] if is_docstring(node) or isinstance(node, ast.Pass) else [node]

    def _other(self, node: ast.AST | None) -> bool:
        return isinstance(node, ast.Constant) and node.value in self._others

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Attribute(attr=word) | ast.Constant(value=str(word)):
                self.summary.words.add(word)
            case (
                ast.Call(func=owner, args=[ast.Constant(value=str(text)), *_])
                | ast.Subscript(value=owner, slice=ast.Constant(value=str(text)))
            ):
                self.summary.lookups.add((dotted_name(owner), text))


class Module:
    """A module's top-level definitions and imports, read from its source without importing it."""

    def __init__(self, name: DottedName, file: Path) -> None:
        self.name, self.file = name, file
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        self.imports: dict[str, list[DottedName]] = defaultdict(list)
        """A name here → what it stands for. Lazy imports and those in functions count."""
        self.effects: list[ast.stmt] = []
        """Statements that do more than give a name its value, such as `TABLE["a"] = 1`."""
        self._read_imports(tree := ast.parse(file.read_bytes()))
        for statement in tree.body:
            if names := self._defined_by(statement):
                for defined in names:
                    self.definitions[defined].append(statement)
            elif not _is_inert(statement):
                self.effects.append(statement)

    def _defined_by(self, statement: ast.stmt) -> list[str]:
        if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
            # `@f.register` and `@overload(f)` add to what `f` does.
            parts = (part for line in statement.decorator_list for part in ast.walk(line))
            extended = {part.id for part in parts if isinstance(part, ast.Name)}
            return [statement.name, *extended & self.definitions.keys()]
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=targets)]) | ast.Assign(targets=targets):
                names = [target.id for target in targets if isinstance(target, ast.Name)]
                return names if len(names) == len(targets) else []
            case ast.AnnAssign(target=ast.Name(id=name)) | ast.TypeAlias(name=ast.Name(id=name)):
                return [name]
        return []

    def _read_imports(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                parts = tuple(alias.name.split("."))
                self.imports[alias.asname or parts[0]].append(parts if alias.asname else parts[:1])
        elif isinstance(node, ast.ImportFrom):
            package = self.name if self.file.stem == "__init__" else self.name[:-1]
            source = resolve_name("." * node.level + (node.module or ""), ".".join(package))
            for alias in node.names:
                self.imports[alias.asname or alias.name].append((*source.split("."), alias.name))
        for block in ("body", "orelse", "handlers", "finalbody", "cases"):
            for statement in getattr(node, block, ()):
                self._read_imports(statement)


@cache
def find_module(package: Path, name: DottedName) -> Module | None:
    """Parse the package's module of this name, if there is one."""
    base = package.joinpath(*name[1:])
    files = [base / "__init__.py", *([base.with_suffix(".py")] if name[1:] else [])]
    # A file system that ignores case would take the class `Volume` for the module `volume`.
    if name[-1] == name[-1].lower():
        return next((Module(name, file) for file in files if file.is_file()), None)
    return None


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return dotted_name(statement.test)[-1:] == ("TYPE_CHECKING",)
    return isinstance(statement, (ast.Import, ast.ImportFrom)) or is_docstring(statement)
