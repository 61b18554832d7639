"""What was decided about a model version, as it is kept on that version."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from neurocae.config import Promotion, stored_settings
from neurocae.support.errors import UserError, without_credentials
from neurocae.support.formats import MODEL_FORMAT

_LONGEST_REASON = 500  # The whole decision has to fit in one tag.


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

    @field_validator("rule", mode="before")
    @classmethod
    def _of_any_release(cls, rule: object) -> object:
        if not isinstance(rule, dict):
            return rule
        return stored_settings({"promotion": rule}, source="A decision in the registry").promotion

    @property
    def promoted(self) -> bool:
        return self.outcome in ("promoted", "forced", "restored")


def users_reason(text: str) -> str:
    words = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if not 0 < len(words) <= _LONGEST_REASON:
        raise UserError(f"--reason needs from 1 to {_LONGEST_REASON} characters.")
    return without_credentials(words)
