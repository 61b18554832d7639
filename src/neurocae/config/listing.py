"""The schema as a commented YAML file, and as the tables of the manual."""

from collections.abc import Collection, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from neurocae.config.loading import PRESETS, load_settings, overridden_keys, preset_changes
from neurocae.config.provenance import Provenance
from neurocae.config.schema import Settings

_MARKER = "<!-- `make generated` writes the rest of this page from the schema and the presets. -->"
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_KINDS = {
    "integer": "whole number",
    "boolean": "`true`, `false`",
    "string": "text",
    "null": "`null`",
    "object": "mapping",
}


def initial_params(
    preset: str | None = None, overrides: Sequence[str] = (), *, commented_out: Sequence[str] = ()
) -> str:
    """Write a study's `params.yaml`, with a header from which the user's edits are found later."""
    settings = load_settings(preset=preset, overrides=overrides)
    origin = Provenance(version("neurocae"), preset, [*overridden_keys(overrides), *commented_out])
    return origin.header() + commented_yaml(settings, commented_out=commented_out)


def commented_yaml(values: BaseModel, *, commented_out: Collection[str] = ()) -> str:
    """Write settings as YAML, each under its description."""
    return "\n".join(_lines(values, "", commented_out)).strip() + "\n"


def _lines(values: BaseModel, prefix: str, commented_out: Collection[str]) -> Iterator[str]:
    indent, plain = "  " * prefix.count("."), values.model_dump(mode="json")
    for name, field in type(values).model_fields.items():
        if isinstance(section := getattr(values, name), BaseModel):
            yield f"\n{indent}{name}:"
            yield from _lines(section, f"{prefix}{name}.", commented_out)
        else:
            yield f"{indent}# {_description(field)}"
            mark = "# " if prefix + name in commented_out else ""
            yield f"{indent}{mark}{name}: {_inline(plain[name])}"
    for name in values.model_extra or ():
        yield f"{indent}{name}: {_inline(plain[name])}"


def refresh_page(page: Path) -> None:
    """Keep the page's own text, above the marker, and write the tables below it anew."""
    own_text = page.read_text(encoding="utf-8").partition(_MARKER)[0]
    lines = [own_text + _MARKER, *_tables(Settings(), ""), *_presets()]
    page.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _tables(values: BaseModel, prefix: str) -> Iterator[str]:
    plain, schemas = values.model_dump(mode="json"), values.model_json_schema()["properties"]
    sections = {name: value for name, value in values if isinstance(value, BaseModel)}
    yield f"\n## {prefix.rstrip('.') or 'The run'}\n"
    yield "| setting | default | takes | meaning |\n| --- | --- | --- | --- |"
    for name, field in type(values).model_fields.items():
        if name not in sections:
            default, meaning = _inline(plain[name]), _description(field).replace("<", "&lt;")
            allowed = _allowed_values(schemas[name])
            yield f"| `{prefix}{name}` | `{default}` | {allowed} | {meaning} |"
    for name, section in sections.items():
        yield from _tables(section, f"{prefix}{name}.")


def _allowed_values(schema: dict[str, Any]) -> str:
    """Describe a JSON schema in a few words."""
    if "anyOf" in schema:
        return "; or ".join(map(_allowed_values, schema["anyOf"]))
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if fixed := schema.get("prefixItems"):
        return f"list of {len(fixed)}: {_allowed_values(fixed[0])}"
    if "items" in schema:
        return f"list: {_allowed_values(schema['items'])}"
    bounds = [f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema]
    return f"{_KINDS.get(schema['type'], schema['type'])} {', '.join(bounds)}".strip()


def _presets() -> Iterator[str]:
    yield "\n## Presets\n\n| preset | is | differs from the defaults in |\n| --- | --- | --- |"
    for file in sorted(PRESETS.glob("*.yaml")):
        purpose = file.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        changes = [f"`{key}={_inline(value)}`" for key, value in preset_changes(file.stem).items()]
        yield f"| `{file.stem}` | {purpose} | {', '.join(changes)} |"


def _description(field: FieldInfo) -> str:
    return " ".join((field.description or "").split())


def _inline(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, width=1000).strip()[1:-1]
