"""`ui`."""

from neurocae.cli.options import Host, Port
from neurocae.support.progress import console, say
lazy from neurocae.tracking.connection import tracking_uri
lazy from neurocae.tracking.ui import run_ui, runs_page


def ui(host: Host = "127.0.0.1", port: Port = 5000) -> None:
    """Open MLflow's pages on the runs and the registered models."""
    if tracking_uri().startswith(("http://", "https://")):
        say(f"The runs are on a server. Open {tracking_uri()}")
        return
    # `say` would take the link's query for a secret.
    console.print(f"Starting MLflow. Ctrl-C stops it. Open http://{host}:{port}/{runs_page()}")
    run_ui(host=host, port=port)
