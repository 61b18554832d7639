"""What was decided about a model version, as it is kept on that version."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from neurocae.config.schema import Promotion
from neurocae.support.formats import MODEL_FORMAT


class Deficit(BaseModel):
    """How far a model's AUC lies below the best champion before it; never negative."""

    model_config = ConfigDict(frozen=True)

    holdout: float = 0.0
    out_of_fold: float = 0.0


class Decision(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = MODEL_FORMAT
    version: str
    outcome: Literal["promoted", "refused", "forced", "rolled back", "restored"]
    reason: str
    champion: str | None = None
    """The version that was champion until then."""
    figures: dict[str, Any] = {}
    rule: Promotion | None = None
    deficit: Deficit = Deficit()
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def promoted(self) -> bool:
        return self.outcome in ("promoted", "forced", "restored")
