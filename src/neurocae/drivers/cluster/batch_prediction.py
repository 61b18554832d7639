"""The tasks that score every scan of a table at a revision."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neurocae.drivers.cluster.workspace import scratch_folder
from neurocae.inference.listed_scan import with_progress
from neurocae.inference.recognition import flag_other_visits
from neurocae.inference.scan_listing import table_scans
from neurocae.preprocessing.sources import LocalScans, VersionedScans
from neurocae.storage.git import check_out
from neurocae.support.errors import UserError
from neurocae.support.files import read_json, write_json
from neurocae.support.table_io import read_records, write_csv, write_records
from neurocae.tracking.model_loading import load_model
from neurocae.tracking.registry import Registry
from neurocae.training.device import use_whole_machine


def pin(model: str, repository: str, revision: str, out: str) -> None:
    """Fix the version and commit for all shards, should the alias or branch move meanwhile."""
    with scratch_folder() as root:
        model = Registry().pin(model)
        commit = check_out(repository, revision, root / "study")
        write_json(Path(out), [model, repository, commit])


def predict_shard(pinned: str, cohort: str, *, shard: int, shards: int, out: str) -> None:
    model, repository, commit = read_json(Path(pinned))
    use_whole_machine()
    with scratch_folder() as root:
        source = _VersionedTable(repository, commit, cohort, checkout=root / "study")
        scans = source.scans[shard::shards]
        source.fetch([scan.path for scan in scans if not scan.rejection])
        table = load_model(model).predict_listed(with_progress(scans))
        table["path"] = [path.removeprefix(f"{source.checkout}/") for path in table["path"]]
        write_records(Path(out), table.assign(row=range(len(source.scans))[shard::shards]))


def gather(shards: Sequence[str], out: str) -> None:
    with scratch_folder():
        table = pd.concat([read_records(Path(shard)) for shard in shards]).sort_values("row")
        # One person's visits may have gone to different shards.
        table = flag_other_visits(table.drop(columns="row"), table["subject"].tolist())
        write_csv(Path(out), table)
        if not (table["status"] == "ok").any():
            raise UserError(f"No scan is usable. The first: {table['reason'].iloc[0]}")


class _Table(LocalScans):
    """A table as `predict` reads it, which needs no diagnoses."""

    def __init__(self, table: Path) -> None:
        self.table = table / "cohort.csv" if table.is_dir() else table
        self.scans = table_scans(self.table)
        self.cohort = pd.DataFrame({"path": [str(scan.path) for scan in self.scans]})


class _VersionedTable(VersionedScans, _Table):
    """`VersionedScans` checks the table out, and `_Table` then reads it."""
