"""A registered model's versions, and the promotion decisions that are stored on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from neurocae.config import Promotion, stored_settings
from neurocae.support.errors import UserError, without_credentials
from neurocae.support.format_versions import MODEL_FORMAT

GATE_VERSION = 2
"""Raised when the rule changes, so that what an earlier rule refused is judged anew."""

SIMULATED_OVER_REAL = "A model from simulated data never replaces one from real data."

_MAX_REASON_LENGTH = 500  # The whole decision has to fit in one tag.


class Deficit(BaseModel):
    """The AUC, or a regression's skill, that successive promotions have lost, less their gains."""

    model_config = ConfigDict(frozen=True)

    auc: float = 0.0
    standard_error: float = 0.0

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: object) -> object:
        if isinstance(stored, dict) and "out_of_fold" in stored:  # 0.1.0 kept one for each split.
            return {"auc": max(stored.values())}
        return stored


class Decision(BaseModel):
    """A promotion, refusal or rollback, as it is stored in a version's tag."""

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
    def _migrate(cls, rule: object) -> object:
        if not isinstance(rule, dict):
            return rule
        return stored_settings({"promotion": rule}, source="A decision in the registry").promotion

    @property
    def promoted(self) -> bool:
        return self.outcome in ("promoted", "forced", "restored")


def clean_reason(text: str) -> str:
    """Validate the text of `--reason`, and reduce it to one line without credentials."""
    words = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if not 0 < len(words) <= _MAX_REASON_LENGTH:
        raise UserError(f"--reason needs from 1 to {_MAX_REASON_LENGTH} characters.")
    return without_credentials(words)


@dataclass(frozen=True)
class Version:
    """A registered version, with the decisions made about it."""

    number: str
    simulated: bool
    recipes: frozenset[str]
    """Hashes of its data and settings, and of its weights. Either one identifies the model."""
    decisions: tuple[Decision, ...]
    unfinished: bool
    """Its last decision was written, but the command died before it had carried it out."""
    tags: Mapping[str, str]

    @property
    def last(self) -> Decision | None:
        return self.decisions[-1] if self.decisions else None

    @property
    def promotion(self) -> Decision | None:
        """The promotion that last made it champion. Being restored does not count."""
        promotions = [d for d in self.decisions if d.outcome in ("promoted", "forced")]
        return promotions[-1] if promotions else None

    @property
    def rolled_back(self) -> bool:
        return self.last is not None and self.last.outcome == "rolled back"


@dataclass(frozen=True)
class History:
    """The versions and aliases of one registered model."""

    versions: Mapping[str, Version]
    aliases: Mapping[str, str]
    champion: Version | None

    @property
    def champion_number(self) -> str | None:
        return self.champion.number if self.champion else None

    def existing_decision(self, version: Version, rule: Promotion) -> Decision | None:
        """Return the decision that still holds, or None where the gate has to decide anew."""
        last, champion = version.last, self.champion_number
        if version.number == champion:
            if last and last.promoted and version.unfinished:
                return last
            reason = "It is the champion already."
            return Decision(version=version.number, outcome="promoted", reason=reason)
        if last is None:
            return None
        if version.rolled_back:
            reason = "It was rolled back, and only `promote --force` brings it back."
        elif last.promoted and not version.unfinished:
            reason = "It has been champion and was replaced. `promote --force` brings it back."
        else:
            same_rule = last.rule is None or (last.rule, last.gate_version) == (rule, GATE_VERSION)
            return last if last.champion == champion and same_rule else None
        return Decision(version=version.number, outcome="refused", reason=reason)

    def blocking_reason(self, version: Version) -> str:
        """Return why the version cannot be promoted whatever its scores, or ""."""
        if self.would_lose_real_data(version):
            return SIMULATED_OVER_REAL
        for other in self.versions.values():
            # A scheduled run on unchanged data makes the same model again under a new number.
            if other.rolled_back and other.recipes & version.recipes:
                return f"It has the data and settings of version {other.number}, now rolled back."
        return ""

    def would_lose_real_data(self, version: Version) -> bool:
        return version.simulated and self.champion is not None and not self.champion.simulated

    def comparable_champion(self, version: Version) -> Version | None:
        """Return the champion to beat. A simulated model is not compared with a real one."""
        comparable = self.champion and self.champion.simulated == version.simulated
        return self.champion if comparable else None
