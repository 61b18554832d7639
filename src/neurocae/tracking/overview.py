"""The registry as text."""

from collections.abc import Iterator

from neurocae.storage.origin import REVISION_TAG
from neurocae.tracking.decisions import DecisionLog
from neurocae.tracking.history import History, Version
from neurocae.tracking.registry import Registry
from neurocae.tracking.tags import DATA_FINGERPRINT_TAG

COLUMNS = ("version", "aliases", "network", "cv AUC", "hold-out AUC", "data", "decision")


def histories() -> Iterator[tuple[str, History]]:
    """Our registered models; a shared server may hold others."""
    for name in Registry().names():
        if "'" not in name and (history := DecisionLog(name).read(strict=False)).versions:
            yield name, history


def row(history: History, version: Version) -> tuple[str, ...]:
    tags = version.tags
    aliases = sorted(alias for alias, number in history.aliases.items() if number == version.number)
    data = f"fingerprint {tags[DATA_FINGERPRINT_TAG][:6]}"
    if revision := tags.get(REVISION_TAG):
        data = f"revision {revision[:8]}"
    if version.simulated:
        data += ", simulated"
    return (
        version.number,
        ", ".join(aliases),
        tags["architecture"],
        tags["cv_auc"],
        tags.get("holdout_auc", "–"),
        data,
        version.last.outcome if version.last else "–",
    )


def decision_lines(history: History) -> list[str]:
    decisions = [
        decision for version in history.versions.values() for decision in version.decisions
    ]
    return [
        f"{decision.time:%Y-%m-%d %H:%M} UTC  version {decision.version} "
        f"{decision.outcome}: {decision.reason}"
        for decision in sorted(decisions, key=lambda decision: decision.time)
    ]
