"""Give the alias back to the champion before this one."""

from neurocae.support.errors import UserError
from neurocae.support.progress import say
from neurocae.tracking.decisions import DecisionLog
from neurocae.tracking.history import SIMULATED_OVER_REAL, Decision, users_reason
from neurocae.tracking.lock import registry_lock
from neurocae.tracking.registry import model_name


def rollback(name: str, task: str, *, reason: str | None = None) -> Decision:
    """Each call goes one promotion further back. Gives the decision on the restored version."""
    ledger = DecisionLog(model_name(name, task))
    words = "" if reason is None else f" {users_reason(reason)}"
    ledger.registry.require_aliases(ledger.name)
    with registry_lock(ledger.name):
        return _restore_previous(ledger, task, words)


def _restore_previous(ledger: DecisionLog, task: str, words: str) -> Decision:
    history = ledger.read()
    if (champion := history.champion) is None:
        raise UserError(f"{ledger.name} has no champion to roll back.")
    previous = history.versions.get((champion.promotion and champion.promotion.champion) or "")
    if previous is None or previous.rolled_back:
        raise UserError(
            f"Version {champion.number} of {ledger.name} has no earlier champion to go back to. "
            f"`neurocae promote {task} --version N --force --reason …` installs any version."
        )
    if history.would_lose_real_data(previous):
        raise UserError(f"Version {previous.number} cannot be restored. {SIMULATED_OVER_REAL}")

    # The mark comes first: were we killed after the move, the next gate could undo it.
    if not champion.rolled_back:
        withdrawal = Decision(
            version=champion.number,
            outcome="rolled back",
            reason=f"Version {previous.number} is restored.{words}",
            champion=champion.number,
        )
        ledger.enact(champion, withdrawal)
    restoration = Decision(
        version=previous.number,
        outcome="restored",
        reason=f"Version {champion.number} is rolled back.{words}",
        champion=champion.number,
    )
    ledger.enact(previous, restoration)
    say(f"{ledger.name} version {previous.number} is champion again.")
    return restoration
