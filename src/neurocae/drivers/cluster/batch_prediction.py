"""The tasks that score every scan of a table at a revision."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neurocae.drivers.cluster.workspace import scratch_folder
from neurocae.inference.listed_scan import with_progress
from neurocae.inference.recognition import flag_other_visits
from neurocae.inference.scan_listing import Wanted, table_scans
from neurocae.preprocessing.sources import VersionedScans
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
        loaded = load_model(model)
        loaded.description.require_target()
        source = VersionedScans(repository, commit, cohort, checkout=root / "study")
        listed = table_scans(source.table, Wanted(inputs=loaded.inputs.names))
        # Before sharding, as what a cell means may depend on the rest of its column.
        listed = loaded.inputs.read(listed, {}, advice="Add such columns to the table.")
        scans = listed[shard::shards]
        source.fetch([scan.path for scan in scans if not scan.rejection])
        table = loaded.predict_listed(with_progress(scans))
        table["path"] = [path.removeprefix(f"{source.checkout}/") for path in table["path"]]
        write_records(Path(out), table.assign(row=range(len(listed))[shard::shards]))


def gather(shards: Sequence[str], out: str) -> None:
    with scratch_folder():
        table = pd.concat([read_records(Path(shard)) for shard in shards]).sort_values("row")
        # One person's visits may have gone to different shards.
        table = flag_other_visits(table.drop(columns="row"), table["subject"].tolist())
        write_csv(Path(out), table)
        if not (table["status"] == "ok").any():
            raise UserError(f"No scan is usable. The first: {table['reason'].iloc[0]}")
