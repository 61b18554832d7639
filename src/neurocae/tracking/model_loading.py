"""Load a model by its registered name or its folder, and keep a server's model up to date."""

import tempfile
import threading
from pathlib import Path

from neurocae.inference.model import Model
from neurocae.support.errors import UserError
from neurocae.support.progress import say
from neurocae.training.device import use_whole_machine
lazy from neurocae.inference.server import LoadedModel
lazy from neurocae.tracking.registry import Registry, parse_uri  # A folder needs no MLflow.


def load_model(source: str | Path, *, device: str = "auto") -> Model:
    """Load `models:/NAME@ALIAS`, `models:/NAME/VERSION` or a model folder."""
    if not is_registered(source):
        return Model(Path(source), device=device)

    registry = Registry()
    with tempfile.TemporaryDirectory() as scratch:
        return Model(registry.download(registry.resolve(str(source)), Path(scratch)), device=device)


def is_registered(source: str | Path) -> bool:
    """Tell whether `source` is a registry URI, as opposed to a folder."""
    return str(source).startswith("models:")


class ModelPoller:
    """Holds the model that `source` names now, through promotions, rollbacks and outages.

    A request keeps the model that it started with.
    """

    def __init__(self, source: str) -> None:
        use_whole_machine()  # The process is the server's own.
        self._source = source
        self._last_error = ""
        self.current: LoadedModel | None = None
        self.can_change = is_registered(source) and bool(parse_uri(source)["alias"])

    def refresh(self) -> None:
        """Load the model that `source` names, unless it is loaded already."""
        source, name = self._source, Path(self._source).name
        if is_registered(source):
            source = name = Registry().pin(source)
        if self.current is None or self.current.name != name:
            self.current = LoadedModel(name, load_model(source))
            simulated = self.current.model.description.simulated
            say(f"Serving {name}, trained on simulated data." if simulated else f"Serving {name}.")

    def follow(self, stop: threading.Event, seconds: float) -> None:
        """Poll an alias every `seconds`, until `stop` is set."""
        while self.can_change:
            try:
                self.refresh()
                self._last_error = ""
            except Exception as error:  # No failure may end the polling, or the serving.
                self._report(error)
            if stop.wait(seconds):
                return

    def _report(self, error: Exception) -> None:
        """Report each kind of failure once, not at every poll."""
        if self._last_error != type(error).__name__:
            self._last_error = type(error).__name__
            cause = str(error) if isinstance(error, UserError) else repr(error)
            state = f"Still serving {self.current.name}." if self.current else "Waiting."
            say(f"{cause}\n{state}")
