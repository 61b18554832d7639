"""`serve`."""

import socket
import threading
from typing import Annotated

import typer
lazy import uvicorn

from neurocae.cli.options import Host, ModelSource, Port
from neurocae.support.errors import UserError
from neurocae.support.progress import say
lazy from neurocae.inference.server import Service
lazy from neurocae.tracking.following import Follower

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def serve(
    model: ModelSource,
    host: Host = "127.0.0.1",
    port: Port = 8080,
    poll: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="How often to look up the alias.")
    ] = 30,
    max_upload: Annotated[
        int, typer.Option(min=1, metavar="MIB", help="The largest request.")
    ] = 128,
    wait: Annotated[
        bool | None,
        typer.Option(help="Start even if the alias has no model yet. Default: unless on loopback."),
    ] = None,
) -> None:
    """Score scans over HTTP. An alias is followed through promotions and rollbacks."""
    follower = Follower(model)
    # Someone at a terminal wants to hear of a wrong name; a Deployment outlives an empty registry.
    if not (follower.can_change and (host not in _LOOPBACK if wait is None else wait)):
        follower.refresh()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None

    stop = threading.Event()
    threading.Thread(target=follower.follow, args=(stop, poll), daemon=True).start()
    service = Service(lambda: follower.current, max_megabytes=max_upload)
    say(f"POST scans to http://{host}:{port}/invocations. Ctrl-C stops the server.")
    try:
        uvicorn.Server(uvicorn.Config(service.app, log_level="warning")).run([listener])
    except KeyboardInterrupt:  # The normal way to end, with the open requests answered.
        say("Stopped.")
    finally:
        stop.set()
