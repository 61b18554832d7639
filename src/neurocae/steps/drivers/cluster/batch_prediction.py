"""The tasks that score every scan of a table at a revision."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neurocae.steps.drivers.cluster.workspace import scratch_folder
from neurocae.steps.scans.sources import VersionedScans
from neurocae.storage.git import check_out
from neurocae.support.errors import UserError
from neurocae.support.files import read_json, write_json
from neurocae.support.progress import progress
from neurocae.support.records import read_records, write_records
from neurocae.support.spreadsheets import write_csv
from neurocae.tracking.loading import load_model
from neurocae.tracking.registry import Registry


def pin(model: str, repository: str, revision: str, out: str) -> None:
    """Fix the version and commit for all shards, should the alias or branch move meanwhile."""
    with scratch_folder() as root:
        model = Registry().pin(model)
        commit = check_out(repository, revision, root / "study")
        write_json(Path(out), [model, repository, commit])


def predict_shard(pinned: str, cohort: str, *, shard: int, shards: int, out: str) -> None:
    model, repository, commit = read_json(Path(pinned))
    with scratch_folder() as root:
        source = VersionedScans(repository, commit, cohort, checkout=root / "study")
        rows, loaded = source.cohort.iloc[shard::shards], load_model(model)
        source.fetch([Path(path) for path in rows["path"]])
        parts = [loaded.predict([])]
        with progress("predict", total=len(rows)) as advance:
            for row in rows.itertuples():
                scored = loaded.predict([row.path], orientation=row.orientation or None)
                path = row.path.removeprefix(f"{source.checkout}/")
                parts.append(scored.assign(path=path, row=row.row, subject=row.subject))
                advance(1)
        write_records(Path(out), pd.concat(parts))


def gather(shards: Sequence[str], out: str) -> None:
    with scratch_folder():
        table = pd.concat([read_records(Path(shard)) for shard in shards]).sort_values("row")
        write_csv(Path(out), table.drop(columns="row"))
        if not (table["status"] == "ok").any():
            raise UserError(f"No scan is usable. The first: {table['reason'].iloc[0]}")
