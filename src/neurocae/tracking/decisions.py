"""A registered model's decisions, kept as tags on its versions."""

from mlflow.entities.model_registry import ModelVersion

from neurocae.support.errors import UserError
from neurocae.tracking.connection import connect, explained
from neurocae.tracking.descriptions import with_decision
from neurocae.tracking.history import Decision, History, Version
from neurocae.tracking.registry import CHAMPION, Registry
from neurocae.tracking.tags import FOLDER_TAG, RECIPE_TAG, WEIGHTS_TAG

_RECORD = "neurocae.decision."
_OUTCOME = "decision"


class DecisionLog:
    def __init__(self, name: str) -> None:
        self.name = name
        self.registry = Registry()
        self._client = connect()

    def read(self, *, strict: bool = True) -> History:
        """Unless `strict`, a champion that is not one of our models counts as none."""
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

    @explained()
    def enact(self, version: Version, decision: Decision) -> None:
        """Record the decision, then carry it out: the alias never moves without a record."""
        self.record(version, decision)
        if decision.promoted:
            self._client.set_registered_model_alias(self.name, CHAMPION, version.number)
        page = self._client.get_model_version(self.name, version.number).description or ""
        text = with_decision(page, f"{decision.outcome}: {decision.reason}")
        self._client.update_model_version(self.name, version.number, text)
        self._client.set_model_version_tag(self.name, version.number, _OUTCOME, decision.outcome)

    @explained()
    def record(self, version: Version, decision: Decision) -> None:
        if decision != version.last:
            key = f"{_RECORD}{len(version.decisions) + 1:03d}"
            content = decision.model_dump_json()
            self._client.set_model_version_tag(self.name, version.number, key, content)


def _version(stored: ModelVersion) -> Version:
    tags = stored.tags
    try:
        decisions = [
            Decision.model_validate_json(tags[key])
            for key in sorted(tags)
            if key.startswith(_RECORD)
        ]
    except ValueError:
        raise UserError(
            f"A {_RECORD}* tag of {stored.name} version {stored.version} is damaged, or is from a "
            "newer neurocae. Fix the tag in MLflow, or upgrade."
        ) from None
    return Version(
        number=str(stored.version),
        simulated=tags["simulated"] == "true",
        recipes=frozenset({tags[RECIPE_TAG], tags[WEIGHTS_TAG]}),
        decisions=tuple(decisions),
        unfinished=bool(decisions) and tags.get(_OUTCOME) != decisions[-1].outcome,
        tags=tags,
    )
