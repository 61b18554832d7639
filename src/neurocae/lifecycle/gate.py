"""The gate: a challenger becomes champion only if it is good, and no worse than the champion."""

import tempfile
from pathlib import Path

import pandas as pd

from neurocae.cohort.table import in_visit_order
from neurocae.config.schema import Promotion
from neurocae.evaluation.intervals import bootstrap_seed
from neurocae.evaluation.model_comparison import CompleteCases, complete_cases, pair_aucs
from neurocae.execution.run_folder import RunFolder
from neurocae.inference import model_files
from neurocae.inference.model import Model
from neurocae.inference.model_files import Description
from neurocae.lifecycle.gate_rule import Scores, deficit, evidence, figures, objections
from neurocae.lifecycle.holdout import require_signatures, score_holdout
from neurocae.preprocessing.sources import LocalScans, scans_from_tags
from neurocae.storage.origin import COHORT_TAG, RUN_FOLDER_TAG
from neurocae.support.errors import UserError, some_of
from neurocae.support.progress import say
from neurocae.support.table_io import read_csv
from neurocae.tracking.decision_history import (
    GATE_VERSION,
    SIMULATED_OVER_REAL,
    Decision,
    Deficit,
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
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        source = source or _own_scans(challenger, scratch)
        folder = folder or _own_cache(challenger, scratch)
        scores = _scores(
            log, challenger, history.comparable_champion(challenger), source, folder, scratch
        )
    failed = objections(scores, rule)
    return refusal.model_copy(
        update={
            "outcome": "refused" if failed else "promoted",
            "reason": " ".join([*failed, evidence(scores)]),
            "figures": figures(scores),
            "deficit": deficit(scores),
        }
    )


def _scores(
    log: DecisionLog,
    challenger: Version,
    champion: Version | None,
    source: LocalScans,
    folder: RunFolder,
    scratch: Path,
) -> Scores:
    versions = [version for version in (challenger, champion) if version]
    folders = [log.registry.fetch(log.name, v.number, scratch / v.number) for v in versions]
    models = [Model(it) for it in folders]
    for version, model in zip(versions, models, strict=True):
        require_signatures(model, f"{log.name} version {version.number}")
    description = models[0].description
    holdout, left_out = score_holdout(
        models, read_csv(folders[0] / model_files.HOLDOUT), source, folder
    )
    out_of_fold = [read_csv(it / model_files.OUT_OF_FOLD) for it in folders]
    cv = {model: splits["cv"]["auc"] for model, splits in description.metrics.items()}
    return Scores(
        holdout=pair_aucs(description.classes, *holdout),
        out_of_fold_auc=cv[description.architecture]["value"],
        out_of_fold_low=cv[description.architecture]["low"],
        out_of_fold_high=cv[description.architecture]["high"],
        out_of_fold_subjects=pair_aucs(description.classes, out_of_fold[0]).subjects,
        demographics_auc=cv.get("demographics", {}).get("value"),
        complete_cases=_complete_cases(description, out_of_fold[0], source.cohort),
        shared=pair_aucs(description.classes, *out_of_fold) if champion else None,
        inherited=champion.promotion.deficit if champion and champion.promotion else Deficit(),
        left_out=left_out,
    )


def _complete_cases(
    description: Description, out_of_fold: pd.DataFrame, cohort: pd.DataFrame
) -> CompleteCases | None:
    """Compare with the age-and-sex baseline. Those come from the table: a model holds none."""
    task = description.target
    visits = task.labelled(in_visit_order(cohort[cohort["qc"] != "rejected"]))
    cases = visits.drop_duplicates(["subject", "label"])  # A first visit may have been unusable.
    seed = bootstrap_seed(description.settings.seed, task)
    return complete_cases(out_of_fold, cases, task.classes, seed=seed)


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
