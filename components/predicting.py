"""Batch prediction."""

from kfp.dsl import Dataset, Input, Output

from components import component


@component
def pin_inputs(model: str, repository: str, revision: str, pinned: Output[Dataset]) -> None:
    """Turn an alias into a version, and a branch into a commit."""
    from neurocae.drivers.cluster.batch_prediction import pin

    # An artifact: the local runner replaces a task's output parameter inside a loop by the item.
    pin(model, repository, revision, pinned.path)


@component
def predict(
    pinned: Input[Dataset], cohort: str, shard: int, shards: int, rows: Output[Dataset]
) -> None:
    """Score one shard's raw scans."""
    from neurocae.drivers.cluster.batch_prediction import predict_shard

    predict_shard(pinned.path, cohort, shard=shard, shards=shards, out=rows.path)


@component
def gather_predictions(shards: Input[list[Dataset]], predictions: Output[Dataset]) -> None:
    """Write one CSV, in the order of the cohort table."""
    from neurocae.drivers.cluster.batch_prediction import gather

    gather([shard.path for shard in shards], predictions.path)
