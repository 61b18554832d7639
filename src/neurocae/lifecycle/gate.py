"""The gate: a challenger becomes champion only if it is good, and no worse than the champion."""

import tempfile
from dataclasses import replace
from pathlib import Path

from neurocae.cohort.columns import heading_of
from neurocae.config.schema import Promotion
from neurocae.config.targets import ENCODER
from neurocae.execution.run_folder import RunFolder
from neurocae.inference.model import Model
from neurocae.inference.model_files import Description
from neurocae.lifecycle.gate_rule import deficit, evidence, figures, objections
from neurocae.lifecycle.gate_scores import gate_scores
from neurocae.lifecycle.holdout import require_signatures
from neurocae.preprocessing.sources import LocalScans, scans_from_tags
from neurocae.storage.origin import COHORT_TAG, RUN_FOLDER_TAG
from neurocae.support.errors import UserError, some_of
from neurocae.support.progress import say
from neurocae.tracking.decision_history import (
    GATE_VERSION,
    SIMULATED_OVER_REAL,
    Decision,
    History,
    Version,
    clean_reason,
)
from neurocae.tracking.decisions import DecisionLog
from neurocae.tracking.lock import registry_lock
from neurocae.tracking.registry import CHALLENGER, model_name

_ATTEMPTS = 5


def promote(
    name: str,
    task: str,
    rule: Promotion,
    *,
    source: LocalScans | None = None,
    folder: RunFolder | None = None,
    version: str | None = None,
    force_reason: str | None = None,
) -> Decision:
    """Decide on `version`, by default the challenger. A refusal is an outcome, not an error.

    `source` has the hold-out's scans and `folder` caches them. Both default to the version's own.
    """
    log = DecisionLog(model_name(name, task))
    reason = None if force_reason is None else clean_reason(force_reason)
    for _ in range(_ATTEMPTS):
        history = log.read()
        challenger = _challenger(log.name, history, version)
        version = challenger.number
        settled = history.existing_decision(challenger, rule)
        if settled and settled == challenger.last and challenger.unfinished and not reason:
            decision = settled
        elif settled and (not reason or challenger == history.champion):
            return _announce(log, settled)
        elif reason:
            decision = _forced(history, challenger, reason)
        elif task == ENCODER:
            raise UserError(
                "An encoder predicts nothing, so the gate has no score to judge. To make it "
                f"champion: neurocae promote {ENCODER} --version {version} --force --reason TEXT"
            )
        else:
            decision = _judged(log, history, challenger, rule, source, folder)
        with registry_lock(log.name):
            if log.champion() == history.champion_number:
                log.apply(challenger, decision)
                return _announce(log, decision)
        say(f"The champion of {log.name} has changed meanwhile. Starting again.")
    raise UserError(f"The champion of {log.name} keeps changing. Run the gate again later.")


def _challenger(name: str, history: History, version: str | None) -> Version:
    number = version or history.aliases.get(CHALLENGER, "")
    if number not in history.versions:
        missing = f"version {version}" if version else CHALLENGER
        raise UserError(
            f"{name} has no {missing}. Give --version one of {some_of(history.versions)}."
        )
    return history.versions[number]


def _forced(history: History, challenger: Version, reason: str) -> Decision:
    if history.would_lose_real_data(challenger):
        raise UserError(f"{SIMULATED_OVER_REAL} Register it under another `name`.")
    return Decision(
        version=challenger.number, outcome="forced", reason=reason, champion=history.champion_number
    )


def _judged(
    log: DecisionLog,
    history: History,
    challenger: Version,
    rule: Promotion,
    source: LocalScans | None,
    folder: RunFolder | None,
) -> Decision:
    refusal = Decision(
        version=challenger.number,
        outcome="refused",
        reason=history.blocking_reason(challenger),
        champion=history.champion_number,
        rule=rule,
        gate_version=GATE_VERSION,
    )
    if refusal.reason:
        return refusal
    champion = history.comparable_champion(challenger)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        versions = [version for version in (challenger, champion) if version]
        folders = [log.registry.fetch(log.name, v.number, scratch / v.number) for v in versions]
        models = [Model(it) for it in folders]
        if champion and (reason := _other_target(*(it.description for it in models))):
            return refusal.model_copy(update={"reason": reason})
        for version, model in zip(versions, models, strict=True):
            require_signatures(model, f"{log.name} version {version.number}")
        source = source or _own_scans(challenger, scratch)
        scores = gate_scores(
            models, folders, rule, source, folder or _own_cache(challenger, scratch)
        )
    if champion and champion.promotion:
        scores = replace(scores, inherited=champion.promotion.deficit)
    failed = objections(scores, rule)
    return refusal.model_copy(
        update={
            "outcome": "refused" if failed else "promoted",
            "reason": " ".join([*failed, evidence(scores)]),
            "figures": figures(scores),
            "deficit": deficit(scores),
        }
    )


def _other_target(challenger: Description, champion: Description) -> str:
    """Return why the two cannot be compared, or "". A server's clients would notice the change."""
    ours, theirs = challenger.target, champion.target
    if (ours.column, ours.classes) == (theirs.column, theirs.classes):
        return ""
    new, old = (
        f"{heading_of(task.column)} as {' vs '.join(task.classes) or 'a number'}"
        for task in (ours, theirs)
    )
    return (
        f"It predicts {new}, but the champion predicts {old}, so they cannot be compared. Give "
        "the target another name, or replace the champion with `promote --force`."
    )


def _own_scans(version: Version, scratch: Path) -> LocalScans:
    try:
        if COHORT_TAG not in version.tags:
            raise UserError("It does not name its cohort.")
        return scans_from_tags(dict(version.tags), checkout=scratch / "data")
    except UserError as error:
        raise UserError(
            f"The gate needs the scans of version {version.number}. {error}\n"
            "If the cohort has moved, give it with --cohort."
        ) from None


def _own_cache(version: Version, scratch: Path) -> RunFolder:
    place = version.tags.get(RUN_FOLDER_TAG)
    return RunFolder(Path(place) if place and Path(place, "cache").is_dir() else scratch / "out")


def _announce(log: DecisionLog, decision: Decision) -> Decision:
    say(f"{log.name} version {decision.version}, {decision.outcome}: {decision.reason}")
    return decision
