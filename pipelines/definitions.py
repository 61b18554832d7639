"""The task graphs of the `train`, `retrain` and `predict` pipelines."""

from enum import StrEnum
from pathlib import Path

from kfp import compiler, dsl
from kfp.dsl.graph_component import GraphComponent

from components import predicting, preparing, results, training
from neurocae.drivers.cluster import MOST_LOOP_ITEMS, UNCHANGED
from neurocae.drivers.dvc_stages import COHORT
from pipelines.platform import Platform
from pipelines.pods import Pods


def prediction_pipeline(platform: Platform) -> GraphComponent:
    """Build `predict`, which scores every scan of a table with a registered model."""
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


def training_pipeline(platform: Platform, *, retrain: bool) -> GraphComponent:
    """Build `train`, or `retrain`, which trains only on a change and ends at the gate."""
    pods = Pods(platform)

    # A pipeline of its own, as an exit handler can stand only at a pipeline's top.
    @dsl.pipeline(name="study")
    def study(request: str) -> None:
        close = pods.light(results.end_run(request=request, succeeded=False))
        with dsl.ExitHandler(close.set_display_name("Close the MLflow run"), name="Every step"):
            last = _steps(request, platform, promote=retrain)
            pods.light(results.end_run(request=request, succeeded=True)).after(last)

    @dsl.pipeline(name="neurocae-retrain" if retrain else "neurocae-train")
    def pipeline(
        repository: str,
        cache: str,
        revision: str = "main",
        cohort: str = COHORT,
        overrides: list[str] = [],  # noqa: B006 (Kubeflow reads defaults, and never changes them)
    ) -> None:
        resolved = preparing.resolve(
            repository=repository,
            revision=revision,
            cohort=cohort,
            overrides=overrides,
            cache=cache,
            images=" ".join(dict.fromkeys([platform.image, platform.training_image])),
            skip_if_done=retrain,
        )
        with dsl.If(pods.light(resolved).output != UNCHANGED, name="If anything is new"):
            study(request=resolved.output).set_caching_options(False)

    return pipeline


def _steps(request: str, platform: Platform, *, promote: bool) -> dsl.PipelineTask:
    pods = Pods(platform)
    fetched = pods.light(preparing.fetch(request=request, most_shards=platform.shards))
    manifest = fetched.outputs["manifest"]
    # The loops stay unnamed: the backend would not find what is collected from a named one.
    with dsl.ParallelFor(fetched.outputs["Output"], parallelism=platform.parallelism) as shard:
        normalised = pods.heavy(preparing.preprocess(manifest=manifest, shard=shard))
    checked = preparing.check_quality(manifest=manifest, shards=dsl.Collected(normalised.output))
    planned = pods.light(preparing.plan(verdicts=pods.light(checked).outputs["verdicts"]))
    study = planned.outputs["study"]

    with dsl.ParallelFor(planned.outputs["Output"], parallelism=platform.parallelism) as group:
        place = {"study": study, "group": group, "gpus": platform.gpu.count}
        pretrained = pods.training(training.pretrain(**place)).output
        finetuned = training.finetune(**place, autoencoders=pretrained)
        transferred = training.transfer(**place, sources=finetuned.output)
        pods.training(finetuned)
        pods.training(transferred)

    def fitted() -> dict[str, object]:
        """Collect the fits anew for each task, as the compiler rewrites a `Collected` in use."""
        stages = {"finetuned": finetuned, "transferred": transferred}
        return {"study": study} | {name: dsl.Collected(t.output) for name, t in stages.items()}

    evaluation = pods.heavy(results.evaluate(**fitted())).outputs["evaluation"]
    drawn = results.saliency(
        **fitted(), pretrained=dsl.Collected(pretrained), evaluation=evaluation
    )
    maps = pods.heavy(drawn).output
    reported = results.report(
        **fitted(), pretrained=dsl.Collected(pretrained), evaluation=evaluation, maps=maps
    )
    gathered = pods.light(reported).outputs["results"]
    registered = pods.light(
        results.register(
            **fitted(),
            pretrained=dsl.Collected(pretrained),
            evaluation=evaluation,
            results=gathered,
        )
    )
    return pods.heavy(results.promote(study=study)).after(registered) if promote else registered


class Pipeline(StrEnum):
    """The pipelines by name."""

    TRAIN = "train"
    RETRAIN = "retrain"
    PREDICT = "predict"

    def build(self, platform: Platform) -> GraphComponent:
        if self is Pipeline.PREDICT:
            return prediction_pipeline(platform)
        return training_pipeline(platform, retrain=self is Pipeline.RETRAIN)

    def compile(self, platform: Platform, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        package = folder / f"{self}.yaml"
        compiler.Compiler().compile(self.build(platform), str(package))
        return package
