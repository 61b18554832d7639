"""Give the alias back to the champion before this one."""

from neurocae.support.errors import UserError
from neurocae.support.progress import say
from neurocae.tracking.decision_history import SIMULATED_OVER_REAL, Decision, clean_reason
from neurocae.tracking.decisions import DecisionLog
from neurocae.tracking.lock import registry_lock
from neurocae.tracking.registry import model_name


def rollback(name: str, task: str, *, reason: str | None = None) -> Decision:
    """Each call goes one promotion further back. Gives the decision on the restored version."""
    log = DecisionLog(model_name(name, task))
    note = "" if reason is None else f" {clean_reason(reason)}"
    log.registry.require_aliases(log.name)
    with registry_lock(log.name):
        return _restore_previous(log, task, note)


def _restore_previous(log: DecisionLog, task: str, note: str) -> Decision:
    history = log.read()
    if (champion := history.champion) is None:
        raise UserError(f"{log.name} has no champion to roll back.")
    previous = history.versions.get((champion.promotion and champion.promotion.champion) or "")
    if previous is None or previous.rolled_back:
        raise UserError(
            f"Version {champion.number} of {log.name} has no earlier champion to go back to. "
            f"`neurocae promote {task} --version N --force --reason …` installs any version."
        )
    if history.would_lose_real_data(previous):
        raise UserError(f"Version {previous.number} cannot be restored. {SIMULATED_OVER_REAL}")

    # Record this first: after a kill between the two, the next gate could undo the rollback.
    if not champion.rolled_back:
        withdrawal = Decision(
            version=champion.number,
            outcome="rolled back",
            reason=f"Version {previous.number} is restored.{note}",
            champion=champion.number,
        )
        log.apply(champion, withdrawal)
    restoration = Decision(
        version=previous.number,
        outcome="restored",
        reason=f"Version {champion.number} is rolled back.{note}",
        champion=champion.number,
    )
    log.apply(previous, restoration)
    say(f"{log.name} version {previous.number} is champion again.")
    return restoration
