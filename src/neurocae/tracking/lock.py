"""One writer at a time for a registered model, as MLflow cannot set an alias conditionally.

Each puts up a tag of its own and then looks for others', so of two at once, one sees the other.
"""

import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlflow import MlflowClient

from neurocae.support.errors import ServiceError
from neurocae.support.progress import say
from neurocae.tracking.connection import connect, explained

ABANDONED_AFTER_SECONDS = 120.0
"""A turn is a few requests. It is timed by whoever waits, so no two clocks have to agree."""

_TAG = "neurocae.turn."


@contextmanager
def registry_lock(name: str) -> Iterator[None]:
    client, mine = connect(), f"{_TAG}{uuid.uuid4().hex}"
    try:
        _wait_for_turn(client, name, mine)
        yield
    finally:
        with suppress(ServiceError), explained():  # The next in line takes it down in time.
            client.delete_registered_model_tag(name, mine)


@explained()
def _wait_for_turn(client: MlflowClient, name: str, mine: str) -> None:
    first_seen: dict[str, float] = {}

    def others() -> set[str]:
        tags = client.get_registered_model(name).tags
        return {tag for tag in tags if tag.startswith(_TAG)} - {mine}

    while True:
        if not (ahead := others()):
            client.set_registered_model_tag(name, mine, "A gate or a rollback is writing.")
            if not (ahead := others()):
                return
            client.delete_registered_model_tag(name, mine)
        if not first_seen:
            say(f"Another gate is writing to {name}. Waiting, for two minutes if it has died.")
        now = time.monotonic()
        first_seen = {tag: first_seen.get(tag, now) for tag in ahead}
        for tag, since in first_seen.items():
            if now - since >= ABANDONED_AFTER_SECONDS:
                client.delete_registered_model_tag(name, tag)
        time.sleep(random.SystemRandom().uniform(0.05, 0.5))  # Or two could keep colliding.
