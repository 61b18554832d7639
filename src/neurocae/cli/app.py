"""The `neurocae` command."""

import typer

from neurocae.cli import cohort_commands, model_commands, registry_commands, run_commands
from neurocae.execution.step_table import STEPS
from neurocae.support.exits import clean_exit

app = typer.Typer(
    help="From T1 MRI scans and a diagnosis table to a registered, explained classifier.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run_commands.demo)
app.command()(run_commands.init)
app.command()(cohort_commands.simulate)
app.command("import")(cohort_commands.import_)
app.command("run", help="Every step; the same command resumes.")(run_commands.command_until(None))
app.command()(registry_commands.promote)
app.command()(registry_commands.rollback)
app.command()(registry_commands.models)
app.command()(model_commands.predict)
app.command()(model_commands.embed)
app.command()(model_commands.volumes)
app.command()(model_commands.test)
app.command()(model_commands.serve)
app.command()(registry_commands.reproduce)
app.command()(registry_commands.ui)
for name, step in STEPS.items():
    panel = "Single steps, each with whatever is unfinished before it"
    app.command(name, help=step.help, rich_help_panel=panel)(run_commands.command_until(name))


def run_app(application: typer.Typer) -> None:
    with clean_exit():
        application()


def main() -> None:
    run_app(app)
