"""The pipelines by name."""

from enum import StrEnum
from pathlib import Path

from kfp import compiler
from kfp.dsl.graph_component import GraphComponent

from pipelines.platform import Platform
from pipelines.prediction import prediction_pipeline
from pipelines.training import training_pipeline


class Pipeline(StrEnum):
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
