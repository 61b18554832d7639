"""A YAML parser for settings, with size limits and without YAML's surprising number formats."""

import re
from pathlib import Path
from typing import Any

import yaml

from neurocae.support.errors import UserError

MAX_KILOBYTES = 64
MAX_VALUES = 10_000


def read_yaml(path: Path) -> Any:
    return parse_yaml(_read_bytes(path), source=str(path))


def read_yaml_text(path: Path) -> str:
    """Read the file as text, with its comments and with Unix line ends."""
    return "\n".join(_decoded(_read_bytes(path)).splitlines())


def _decoded(content: str | bytes) -> str:
    """Decode as the parser would, and fix the no-break spaces of text pasted from a web page."""
    if isinstance(content, bytes):
        content = content.decode(str(yaml.reader.Reader(content).encoding)).removeprefix("\ufeff")
    return re.sub(r"(?m)(^ *|:)\xa0[ \xa0]*", lambda gap: gap[0].replace("\xa0", " "), content)


def _read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_KILOBYTES * 1024 + 1)
    if len(content) > MAX_KILOBYTES * 1024:
        raise UserError(f"{path} is over the limit of {MAX_KILOBYTES} KB. Is it the settings file?")
    return content


def parse_yaml(text: str | bytes, *, source: str) -> Any:
    try:
        return yaml.load(_decoded(text), _Loader)
    except RecursionError:
        raise UserError(f"{source}: not valid YAML: it is nested too deeply.") from None
    # A tag that does not fit its value, as in `!!bool 3`, fails with Python's own errors.
    except (yaml.YAMLError, ValueError, LookupError) as error:
        raise UserError(f"{source}: not valid YAML: {' '.join(str(error).split())}") from None


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        """Count the values first: a few aliases can stand for billions of them, or for a loop."""
        waiting, count = [node], 1
        while waiting:
            inner = _children(waiting.pop())
            if (count := count + len(inner)) > MAX_VALUES:
                raise yaml.YAMLError(f"with its aliases, over the limit of {MAX_VALUES:,} values")
            waiting += inner
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuse a key given twice; PyYAML would drop the first, a whole section perhaps."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} gives {key.value} again")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> int | float | str:
        """Keep 064, 1:30 and 2024-01-31 as text, which YAML would read as 52, 90 and a date."""
        text = self.construct_scalar(node)
        if re.fullmatch(r"-?(0|[1-9]\d{0,17})", text):
            return int(text)
        is_float = node.tag.endswith("float") and ":" not in text
        return self.construct_yaml_float(node) if is_float else text


for _kind in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.construct_number)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [part for pair in node.value for part in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []
