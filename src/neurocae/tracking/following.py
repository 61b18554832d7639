"""Keep up with an alias, for a server that outlives promotions, rollbacks and outages."""

import threading
from pathlib import Path

from neurocae.inference.server import Loaded
from neurocae.support.errors import UserError
from neurocae.support.progress import say
from neurocae.tracking.loading import is_registered, load_model
from neurocae.tracking.registry import Registry, parse_uri
from neurocae.training.device import use_whole_machine


class Follower:
    """Holds the model that `source` names now. A request keeps the one that it started with."""

    def __init__(self, source: str) -> None:
        use_whole_machine()  # The process is the server's own.
        self._source = source
        self._complaint = ""
        self.current: Loaded | None = None
        self.can_change = is_registered(source) and bool(parse_uri(source)["alias"])

    def refresh(self) -> None:
        source, name = self._source, Path(self._source).name
        if is_registered(source):
            source = name = Registry().pin(source)
        if self.current is None or self.current.name != name:
            self.current = Loaded(name, load_model(source))
            simulated = self.current.model.description.simulated
            say(f"Serving {name}, trained on simulated data." if simulated else f"Serving {name}.")

    def follow(self, stop: threading.Event, seconds: float) -> None:
        while self.can_change:
            try:
                self.refresh()
                self._complaint = ""
            except Exception as error:  # No failure may end the following, or the serving.
                self._complain(error)
            if stop.wait(seconds):
                return

    def _complain(self, error: Exception) -> None:
        """Once for each kind of failure, not at every poll."""
        if self._complaint != type(error).__name__:
            self._complaint = type(error).__name__
            cause = str(error) if isinstance(error, UserError) else repr(error)
            state = f"Still serving {self.current.name}." if self.current else "Waiting."
            say(f"{cause}\n{state}")
