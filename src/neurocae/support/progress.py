"""Messages and progress, always on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from neurocae.support.errors import without_credentials

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_LOG_EVERY_SECONDS = 15


def say(message: str) -> None:
    """Print a message to stderr, without any URL's credentials."""
    console.print(without_credentials(message))


@contextmanager
def progress(title: str, *, total: float) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. A terminal gets a bar; a log gets a line now and then."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task(title, total=total)
    logged = time.monotonic()

    def advance(amount: float) -> None:
        nonlocal logged
        bar.advance(task, amount)
        state = bar.tasks[0]
        due = time.monotonic() - logged > _LOG_EVERY_SECONDS
        if bar.disable and due and state.time_remaining:
            logged = time.monotonic()
            say(f"{title}: {state.percentage:.0f}%, {timedelta(seconds=state.time_remaining)} left")

    with bar:
        yield advance
