"""A module's top-level names, read from its source file. Nothing is imported."""

import ast
from collections import defaultdict
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from neurocae.support.syntax import FUNCTIONS, DottedName, dotted_name, is_docstring


class Module:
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
