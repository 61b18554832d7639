"""Store a registered model's promotion decisions as tags on its versions, and list them."""

from collections.abc import Iterator

from mlflow.entities.model_registry import ModelVersion

from neurocae.storage.origin import REVISION_TAG
from neurocae.support.errors import UserError
from neurocae.tracking.connection import connect, mlflow_errors
from neurocae.tracking.decision_history import Decision, History, Version
from neurocae.tracking.registry import CHAMPION, Registry
from neurocae.tracking.registry_pages import with_decision
from neurocae.tracking.tags import DATA_FINGERPRINT_TAG, FOLDER_TAG, RECIPE_TAG, WEIGHTS_TAG

_DECISION_TAG_PREFIX = "neurocae.decision."
_OUTCOME_TAG = "decision"


class DecisionLog:
    """Reads and writes the promotion decisions of one registered model."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.registry = Registry()
        self._client = connect()

    def read(self, *, strict: bool = True) -> History:
        """Read the history. Unless `strict`, a champion that is not our model counts as none."""
        aliases = self.registry.require_aliases(self.name)
        stored = [v for v in self.registry.versions(self.name) if FOLDER_TAG in v.tags]
        versions = {str(version.version): _version(version) for version in stored}
        if strict and CHAMPION in aliases and aliases[CHAMPION] not in versions:
            raise UserError(
                f"The champion of {self.name}, version {aliases[CHAMPION]}, was not registered by "
                "neurocae. Move or delete the alias in MLflow."
            )
        return History(versions, aliases, versions.get(aliases.get(CHAMPION, "")))

    def champion(self) -> str | None:
        return self.registry.require_aliases(self.name).get(CHAMPION)

    @mlflow_errors()
    def apply(self, version: Version, decision: Decision) -> None:
        """Record the decision, then carry it out: the alias never moves without a record."""
        self.record(version, decision)
        if decision.promoted:
            self._client.set_registered_model_alias(self.name, CHAMPION, version.number)
        page = self._client.get_model_version(self.name, version.number).description or ""
        text = with_decision(page, f"{decision.outcome}: {decision.reason}")
        self._client.update_model_version(self.name, version.number, text)
        self._client.set_model_version_tag(
            self.name, version.number, _OUTCOME_TAG, decision.outcome
        )

    @mlflow_errors()
    def record(self, version: Version, decision: Decision) -> None:
        """Store the decision as the version's next tag, unless it repeats the last one."""
        if decision != version.last:
            key = f"{_DECISION_TAG_PREFIX}{len(version.decisions) + 1:03d}"
            content = decision.model_dump_json()
            self._client.set_model_version_tag(self.name, version.number, key, content)


def _version(stored: ModelVersion) -> Version:
    tags = stored.tags
    try:
        decisions = [
            Decision.model_validate_json(tags[key])
            for key in sorted(tags)
            if key.startswith(_DECISION_TAG_PREFIX)
        ]
    except ValueError:
        raise UserError(
            f"A {_DECISION_TAG_PREFIX}* tag of {stored.name} version {stored.version} is damaged, "
            "or is from a newer neurocae. Fix the tag in MLflow, or upgrade."
        ) from None
    return Version(
        number=str(stored.version),
        simulated=tags["simulated"] == "true",
        recipes=frozenset({tags[RECIPE_TAG], tags[WEIGHTS_TAG]}),
        decisions=tuple(decisions),
        unfinished=bool(decisions) and tags.get(_OUTCOME_TAG) != decisions[-1].outcome,
        tags=tags,
    )


def histories() -> Iterator[tuple[str, History]]:
    """Yield each of our registered models with its history. A shared server may hold others."""
    for name in Registry().names():
        if "'" not in name and (history := DecisionLog(name).read(strict=False)).versions:
            yield name, history


def version_columns(history: History) -> tuple[str, ...]:
    """Return the headings of a model's table in `neurocae models`."""
    return "version", "aliases", "network", *_score_columns(history).values(), "data", "decision"


def _score_columns(history: History) -> dict[str, str]:
    """Map tags to headings, for the metrics that any version has. An encoder has none."""
    return {
        f"{split}_{metric}": f"{title} {metric.upper()}"
        for metric in ("auc", "mae")
        if any(f"cv_{metric}" in version.tags for version in history.versions.values())
        for split, title in (("cv", "cv"), ("holdout", "hold-out"))
    }


def version_row(history: History, version: Version) -> tuple[str, ...]:
    """Return a version's cells under `version_columns`."""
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
        *(tags.get(tag, "–") for tag in _score_columns(history)),
        data,
        version.last.outcome if version.last else "–",
    )


def decision_lines(history: History) -> list[str]:
    """Describe each decision in one line, the oldest first."""
    decisions = [
        decision for version in history.versions.values() for decision in version.decisions
    ]
    return [
        f"{decision.time:%Y-%m-%d %H:%M} UTC  version {decision.version} "
        f"{decision.outcome}: {decision.reason}"
        for decision in sorted(decisions, key=lambda decision: decision.time)
    ]
