"""Settings come from a preset, then a file, then `KEY=VALUE` overrides; the later one wins.

Against a preset, a file that `init` wrote counts only where the user has edited it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from neurocae.config import migration
from neurocae.config.provenance import Provenance, infer_preset
from neurocae.config.schema import Settings
from neurocae.config.suggestions import unknown_setting
from neurocae.config.yaml_text import parse_yaml, read_yaml, read_yaml_text
from neurocae.support.errors import UserError, some_of
from neurocae.support.progress import say

PRESETS = Path(__file__).parent / "presets"


def load_settings(
    *, preset: str | None = None, params: Path | None = None, overrides: Sequence[str] = ()
) -> Settings:
    """Combine a preset, a settings file and `KEY=VALUE` overrides, and validate the result."""
    base = _read_preset(preset) if preset else {}
    if not (preset and params):
        return load(Settings, base=base, file=params, overrides=overrides)
    edits, of_preset = _edits(params, asked=preset), _flat_values(load(Settings, base=base))
    if lost := [key for key, value in edits.items() if value != of_preset.get(key)]:
        say(f"{params} overrides --preset {preset} in {some_of(lost)}.")
    return load(Settings, base=dict(_migrated(base)) | edits, overrides=overrides)


def preset_changes(name: str) -> dict[str, Any]:
    """Return the values in which a preset differs from the defaults."""
    defaults, values = _flat_values(Settings()), _flat_values(load_settings(preset=name))
    return {key: value for key, value in values.items() if value != defaults[key]}


def overridden_keys(overrides: Sequence[str]) -> list[str]:
    return sorted({key for given in overrides for key, _ in _migrated(_read_override(given))})


def for_cache_key(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten settings, omitting newer ones whose value keeps the behaviour from before them."""
    added = migration.ADDED
    return {k: v for k, v in flatten(settings, prefix) if k not in added or v != added[k]}


def stored_settings(stored: Mapping[str, Any], *, source: object) -> Settings:
    """Read the settings of a model or a run folder, whichever release wrote them.

    They list every setting of that release. One that they lack keeps the behaviour from before it.
    """
    known = dict(flatten(Settings().model_dump()))
    values = migration.ADDED | dict(_migrated(stored))
    if unknown := {k for k in values.keys() - known.keys() if k not in Settings.optional_keys(k)}:
        problem = f"{source} has settings that this neurocae does not know: {some_of(unknown)}."
        if any(key.startswith("preprocess.") for key in unknown):
            raise UserError(f"{problem} Its scans cannot be prepared alike. Upgrade neurocae.")
        say(f"{problem} They are ignored; prediction does not depend on them.")
    return Settings.model_validate(
        _nest({key: value for key, value in values.items() if key not in unknown})
    )


def load[Schema: BaseModel](
    schema: type[Schema],
    *,
    base: Mapping[str, Any] | None = None,
    file: Path | None = None,
    overrides: Sequence[str] = (),
) -> Schema:
    """Layer `base`, `file` and `overrides` over any schema's defaults, and validate them."""
    layers = [("the preset", base or {})]
    if file:
        layers.append((str(file), _read_file(file)))
    layers += [(f"--set {override}", _read_override(override)) for override in overrides]

    values = dict(flatten(schema().model_dump(mode="json")))
    defaults, sources = dict(values), dict.fromkeys(values, "defaults")
    optional_keys: Callable[[str], list[str]] = getattr(schema, "optional_keys", lambda key: [])
    for source, layer in layers:
        given = set()
        for key, value in _migrated(layer):
            if key in given:
                raise UserError(f"{source}: {key} is given twice. Remove one.")
            known = list(dict.fromkeys([*values, *optional_keys(key)]))
            if key in known:
                given.add(key)
                values[key], sources[key] = _undo_yaml_typing(value, defaults.get(key)), source
            elif value is not None or not any(name.startswith(f"{key}.") for name in known):
                # What passes is a section whose lines are all commented out.
                raise UserError(f"{source}: {unknown_setting(key, known)}")
    try:
        return schema.model_validate(_nest(values))
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            key = ".".join(it for it in problem["loc"] if isinstance(it, str) and it != "[key]")
            problems.setdefault(key, _explain(key, problem, values, sources))
        raise UserError("\n".join(problems.values())) from None


def _explain(key: str, problem: Any, values: Mapping[str, Any], sources: dict[str, str]) -> str:
    """Word one of pydantic's errors, which may concern a value or a whole section."""
    cause = problem.get("ctx", {}).get("error", problem["msg"])  # Our validators' own.
    if key == "name":
        cause = "Use up to 63 letters (A-Z), digits, dots, dashes and underscores"
    if key in values:
        return f"{sources[key]}: {key} cannot be {values[key]!r}. {cause}."
    if problem["type"] == "missing":
        return f"{key} is missing. Set it to the column's heading in the cohort table."
    given = (sources[name] for name in reversed(sources) if name.startswith(f"{key}."))
    return f"{next(given)}: {key} is not valid. {cause}."


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield nested values under dotted keys, as in `cv.folds`."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _migrated(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Flatten the values, and migrate their keys to the current names."""
    for key, value in flatten(values):
        if (current := migration.current_key(key)) is not None:
            # As in `tasks`, the case of a target's name does not matter.
            yield current.lower() if current.startswith("targets.") else current, value


def _flat_values(settings: Settings) -> dict[str, Any]:
    """Flatten into one spelling, so that `1e-4` equals `0.0001` and `tcae` equals `[tcae]`."""
    return dict(flatten(settings.model_dump(mode="json")))


def _edits(params: Path, *, asked: str) -> dict[str, Any]:
    """Return the file's values, without those that are still as `init` wrote them."""
    checked = _flat_values(load(Settings, file=params))
    values = {key: checked[key] for key, _ in _migrated(_read_file(params)) if key in checked}
    origin = Provenance.read(read_yaml_text(params)) or _infer_provenance(values, asked)
    if origin is None:
        return values
    defaults, presets = _shipped_with(origin.release)
    listed = defaults | presets.get(origin.preset or "", {})
    chosen = set(map(migration.current_key, origin.chosen))
    return {k: v for k, v in values.items() if k in chosen or k not in listed or v != listed[k]}


def _infer_provenance(values: dict[str, Any], asked: str) -> Provenance | None:
    """Guess what `init` made a file from, or return None for one that a person typed.

    0.1.0 wrote no header, and a tool may drop one.
    """
    first, _ = _shipped_with("0.1.0")
    if len(values) <= len(first) / 2:
        return None
    release = "0.1.0" if values.keys() <= first.keys() else "today"
    return Provenance(release, infer_preset(values, _shipped_with(release)[1], asked=asked))


def _shipped_with(release: str) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Return a release's defaults and its presets' changes; the current ones if it is unknown."""
    if release in migration.DEFAULTS:
        presets = {name: dict(_migrated(p)) for name, p in migration.PRESETS[release].items()}
        return dict(_migrated(migration.DEFAULTS[release])), presets
    return _flat_values(Settings()), {name: preset_changes(name) for name in _presets()}


def _undo_yaml_typing(value: Any, default: Any) -> Any:
    """Make text of `name: 2024`, and of `epochs: yes`, which pydantic would take for 1."""
    is_text = type(value) is int and isinstance(default, str)
    return str(value) if is_text or (value is True and type(default) in (int, float)) else value


def _nest(values: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        reduce(lambda inner, section: inner.setdefault(section, {}), sections, nested)[name] = value
    return nested


def _presets() -> dict[str, Path]:
    return {file.stem: file for file in sorted(PRESETS.glob("*.yaml"))}


def _read_preset(name: str) -> Mapping[str, Any]:
    presets = _presets()
    if name not in presets:
        raise UserError(f"There is no preset {name!r}. Choose from {some_of(presets)}.")
    return _read_file(presets[name])


def _read_file(path: Path) -> Mapping[str, Any]:
    try:
        content = read_yaml(path) or {}
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Check the path of the settings file.") from None
    if not isinstance(content, Mapping):
        raise UserError(f"{path}: expected lines of the form `key: value`.")
    return content


def _read_override(override: str) -> Mapping[str, Any]:
    key, equals, value = override.partition("=")
    if not equals:
        raise UserError(f"--set {override}: expected KEY=VALUE, such as --set cv.folds=3.")
    return {key.strip(): parse_yaml(value, source=f"--set {override}")}
