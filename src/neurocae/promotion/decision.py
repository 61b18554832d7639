"""What was decided about a model version, as it is kept on that version."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from neurocae.config import Promotion, stored_settings
from neurocae.support.errors import UserError, without_credentials
from neurocae.support.formats import MODEL_FORMAT

GATE_VERSION = 2
"""Raised when the rule changes, so that what an earlier rule refused is judged anew."""

_LONGEST_REASON = 500  # The whole decision has to fit in one tag.


class Deficit(BaseModel):
    """The AUC that successive promotions have lost, less what they have gained."""

    model_config = ConfigDict(frozen=True)

    auc: float = 0.0
    standard_error: float = 0.0

    @model_validator(mode="before")
    @classmethod
    def _of_any_release(cls, stored: object) -> object:
        if isinstance(stored, dict) and "out_of_fold" in stored:  # 0.1.0 kept one for each split.
            return {"auc": max(stored.values())}
        return stored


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
    gate_version: int = 1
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
