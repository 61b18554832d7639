"""Command lines put to the real parsers, which raise at a stale command, option, key or preset."""

import re

import dvc.cli
import typer

from neurocae.cli.app import app as neurocae_app
from neurocae.config import load_settings
from pipelines.arguments import read_platform
from pipelines.commands import app as pipelines_app
from pipelines.cron import kubeflow_cron
from tests.cohorts import command
from tests.docs.manual import CHECKOUT

_NEUROCAE, _PIPELINES = map(typer.main.get_command, (neurocae_app, pipelines_app))
_PLACEHOLDER = re.compile(r"[A-Z]+(=[A-Z]+)?|…")


def parse(words, *, whole=True):
    """Gives False for another's program. A command in a sentence need not be `whole`."""
    match words:
        case ["neurocae", *arguments]:
            options = _options(_NEUROCAE, arguments, whole)
            preset = next(iter(_real([options.get("preset")])), None)
            load_settings(preset=preset, overrides=_real(options.get("overrides")))
        case ["python", "-m", "pipelines", *arguments]:
            options = _options(_PIPELINES, arguments, whole)
            read_platform(None, options.get("image"), _real(options.get("overrides")))
            kubeflow_cron(options.get("cron", "@monthly"))
        case ["python", "-m", module, *arguments] if module.startswith("benchmarks."):
            path = CHECKOUT / module.replace(".", "/")
            source = (
                path / "__main__.py" if path.is_dir() else path.with_suffix(".py")
            ).read_text()
            for option in (word for word in arguments if word.startswith("--")):
                assert f'"{option}"' in source, f"{module} has no {option}"
        case ["dvc", *arguments]:
            load_settings(overrides=getattr(dvc.cli.parse_args(arguments), "set_param", ()))
        case ["make", *arguments]:
            command("make", "--dry-run", *arguments, cwd=CHECKOUT)
        case _:
            return False
    return True


def _options(group, arguments, whole):
    if not whole and (not arguments or arguments[0] == "--help"):
        return {}
    name, *arguments = arguments
    assert name in group.commands, f"there is no command {name}"
    if whole:
        return group.commands[name].make_context(name, arguments).params
    # Names only, as placeholders stand for values. The last option may have none.
    context = group.commands[name].make_context(name, [], resilient_parsing=True)
    context.resilient_parsing = False
    return group.commands[name].make_parser(context).parse_args([*arguments, "…"])[0]


def _real(values):
    return [value for value in values or () if value and not _PLACEHOLDER.fullmatch(value)]
