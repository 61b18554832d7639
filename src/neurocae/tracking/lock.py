"""A lock on a registered model, as MLflow cannot set an alias conditionally.

Each writer sets a tag of its own and then looks for others', so of two at once, one sees the other.
"""

import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlflow import MlflowClient

from neurocae.support.errors import ServiceError
from neurocae.support.progress import say
from neurocae.tracking.connection import connect, mlflow_errors

ABANDONED_AFTER_SECONDS = 120.0
"""The lock is held for a few requests. Whoever waits times it, so no clocks have to agree."""

_TAG = "neurocae.turn."  # Other releases on the same server look for this name.


@contextmanager
def registry_lock(name: str) -> Iterator[None]:
    """Hold the lock on the registered model `name` inside the block."""
    client, mine = connect(), f"{_TAG}{uuid.uuid4().hex}"
    try:
        _acquire(client, name, mine)
        yield
    finally:
        with suppress(ServiceError), mlflow_errors():  # The next writer deletes it in time.
            client.delete_registered_model_tag(name, mine)


@mlflow_errors()
def _acquire(client: MlflowClient, name: str, mine: str) -> None:
    first_seen: dict[str, float] = {}

    def others() -> set[str]:
        tags = client.get_registered_model(name).tags
        return {tag for tag in tags if tag.startswith(_TAG)} - {mine}

    while True:
        if not (holders := others()):
            client.set_registered_model_tag(name, mine, "A gate or a rollback is writing.")
            if not (holders := others()):
                return
            client.delete_registered_model_tag(name, mine)
        if not first_seen:
            say(f"Another gate is writing to {name}. Waiting, for two minutes if it has died.")
        now = time.monotonic()
        first_seen = {tag: first_seen.get(tag, now) for tag in holders}
        for tag, since in first_seen.items():
            if now - since >= ABANDONED_AFTER_SECONDS:
                client.delete_registered_model_tag(name, tag)
        time.sleep(random.SystemRandom().uniform(0.05, 0.5))  # Or two could keep colliding.
