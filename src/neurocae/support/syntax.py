"""What a piece of source code does and refers to, without its comments, docstrings and layout."""

import ast
from dataclasses import dataclass, field
from typing import Any

from neurocae.support.hashing import digest

type DottedName = tuple[str, ...]

FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_SCOPES = *FUNCTIONS, ast.Lambda, ast.ClassDef, ast.comprehension
_WITHOUT_EFFECT = {"ctx", "kind", "type_comment", "is_lazy"}


@dataclass
class Summary:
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
    """Table entries and `if … == "choice"` branches for any of `other_choices` are left out."""
    reader = _Reader(other_choices)
    reader.summary.digest = digest(reader.read(node, frozenset()))
    return reader.summary


def is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def dotted_name(node: ast.AST) -> DottedName:
    """Empty for anything but `a` and `a.b.c`."""
    if isinstance(node, ast.Attribute) and (owner := dotted_name(node.value)):
        return (*owner, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def _locals(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> set[str]:
    """Its parameters, and the names that its own statements assign."""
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
        """The node as nested lists. `local` names hide the module's."""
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
        """What stands in a statement's place."""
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
