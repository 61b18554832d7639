"""The schema as a commented YAML file."""

from collections.abc import Collection, Iterator
from typing import Any

import yaml
from pydantic import BaseModel


def commented_yaml(values: BaseModel, *, commented_out: Collection[str] = ()) -> str:
    return "\n".join(_lines(values, "", commented_out)).strip() + "\n"


def _lines(values: BaseModel, prefix: str, commented_out: Collection[str]) -> Iterator[str]:
    indent, plain = "  " * prefix.count("."), values.model_dump(mode="json")
    for name, field in type(values).model_fields.items():
        if isinstance(section := getattr(values, name), BaseModel):
            yield f"\n{indent}{name}:"
            yield from _lines(section, f"{prefix}{name}.", commented_out)
        else:
            yield f"{indent}# {' '.join((field.description or '').split())}"
            yield f"{indent}{'# ' * (prefix + name in commented_out)}{name}: {_inline(plain[name])}"


def _inline(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, width=200).strip()[1:-1]
