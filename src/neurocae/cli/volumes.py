"""`volumes`."""

import sys

from neurocae.cli.options import Orientation, Scans
from neurocae.support.errors import UserError
lazy from neurocae.inference.listing import list_scans
lazy from neurocae.inference.volumes import volume_table
lazy from neurocae.support.spreadsheets import to_csv


def volumes(scans: Scans, orientation: Orientation = None) -> None:
    """Print each scan's brain and regional volumes, in millilitres, as CSV."""
    table = volume_table(list_scans(scans, orientation=orientation))
    sys.stdout.write(to_csv(table))
    if (table["status"] != "ok").all():
        raise UserError("No scan is usable. The reason column says why.")
