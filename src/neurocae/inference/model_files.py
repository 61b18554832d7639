"""The files of a model folder: their names, and the content of `model.json`."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from neurocae.cohort.tasks import Task, tasks_of
from neurocae.config import Settings, stored_settings
from neurocae.config.targets import ENCODER
from neurocae.evaluation.predictions import Calibration
from neurocae.support.errors import UserError
from neurocae.support.files import read_json, write_json
from neurocae.support.format_versions import MODEL_FORMAT, require_format

DESCRIPTION = "model.json"
REFERENCE = "reference.json"
OUT_OF_FOLD = "out-of-fold.csv"
HOLDOUT = "holdout.csv"
CLASS_MEANS = "class-means.safetensors"
SIGNATURES = "signatures.safetensors"
CONTROLS = "control-volumes.csv"
CARD = "card.html"


class Description(BaseModel):
    """The content of `model.json`: what a model is, how it was trained and how it scored."""

    model_config = ConfigDict(frozen=True)

    format: int = MODEL_FORMAT
    task: str
    classes: tuple[str, ...]
    """None for a regression or an encoder."""
    architecture: str
    networks: tuple[str, ...]
    """File names of the ensemble's members."""
    calibration: Calibration | None
    """Only a classifier has one."""
    skull_stripped: tuple[bool, ...]
    """The kinds of scan that it was trained on, and so accepts."""
    simulated: bool
    settings: Settings
    metrics: dict[str, Any]
    """`{model: {split: {metric: figures}}}`, the baselines included."""
    data_fingerprint: str
    code_version: str
    preprocessing_code: str
    """A hash of the code and the libraries that made the training scans."""

    @property
    def is_encoder(self) -> bool:
        """Whether it was only pretrained, and so gives features but no prediction."""
        return self.task == ENCODER

    @property
    def target(self) -> Task:
        """The task that it was trained for. Raises for an encoder, which has none."""
        self.require_target()
        return tasks_of(self.settings)[self.task]

    def require_target(self) -> None:
        """Refuse an encoder where a prediction is wanted."""
        if self.is_encoder:
            raise UserError(
                "This model is an encoder, which predicts nothing. Use it with `neurocae embed`, "
                "or train on labels with --set start_from=MODEL."
            )

    def save(self, folder: Path) -> None:
        write_json(folder / DESCRIPTION, self.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / DESCRIPTION).is_file():
            raise UserError(
                f"{folder} is not a model: it has no {DESCRIPTION}. Give a folder such as "
                "out/models/ad_vs_nc, or a name such as models:/neurocae-ad_vs_nc@challenger."
            )
        try:
            content = read_json(folder / DESCRIPTION)
            require_format(content, MODEL_FORMAT, source=folder / DESCRIPTION)
            settings = stored_settings(content["settings"], source=folder / DESCRIPTION)
            return cls.model_validate(content | {"settings": settings})
        except ValueError, KeyError, TypeError, AttributeError:
            raise UserError(f"{folder / DESCRIPTION} is damaged. Copy the model again.") from None
