"""`predict`: a registered model on every scan of a table."""

from kfp import dsl
from kfp.dsl.graph_component import GraphComponent

from components import predicting
from neurocae.drivers.cluster import MOST_LOOP_ITEMS
from neurocae.drivers.dvc_stages import COHORT
from pipelines.platform import Platform
from pipelines.pods import Pods


def prediction_pipeline(platform: Platform) -> GraphComponent:
    pods = Pods(platform)

    @dsl.pipeline(name="neurocae-predict")
    def pipeline(
        model: str, repository: str, revision: str = "main", cohort: str = COHORT
    ) -> dsl.Dataset:
        pinned = predicting.pin_inputs(model=model, repository=repository, revision=revision)
        pods.light(pinned)
        shards = min(platform.shards, MOST_LOOP_ITEMS)
        with dsl.ParallelFor(list(range(shards)), parallelism=platform.parallelism) as shard:
            scored = predicting.predict(
                pinned=pinned.output, cohort=cohort, shard=shard, shards=shards
            )
            pods.light(scored)
        return pods.light(predicting.gather_predictions(shards=dsl.Collected(scored.output))).output

    return pipeline
