"""The papers' experiments, as sets of arms that are scored on the same folds."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from neurocae.config import Settings
from neurocae.config.schema import Changes
from neurocae.networks.traits import given_weights, pretrains

NO_SEARCH: Changes = {"cv": {"inner_folds": 0}}


@dataclass(frozen=True)
class Arm:
    """One condition of an experiment: a network with some settings changed."""

    model: str
    variant: str = ""
    """Empty for the unchanged network, the only kind that can be registered."""
    changes: Changes = field(default_factory=dict)
    transfers: bool = True
    """Whether training starts from the source task's classifier, if the task has a source."""
    labels: int | None = None
    """The maximum number of labelled training subjects."""

    @property
    def name(self) -> str:
        return f"{self.model}-{self.variant}" if self.variant else self.model


@dataclass(frozen=True)
class Row:
    """A row of an experiment's table: an arm and its label."""

    arm: Arm
    method: str
    penalty: float | None = None


def arms(settings: Settings, *, transferred: bool) -> list[Arm]:
    """List the arms that are trained for a task, the unchanged networks first."""
    rows = [
        row for table in comparisons(settings, transferred=transferred).values() for row in table
    ]
    listed = [*map(Arm, settings.models), *(row.arm for row in rows)]
    return list({arm.name: arm for arm in listed}.values())


def comparisons(settings: Settings, *, transferred: bool) -> dict[str, list[Row]]:
    """Give the rows of each experiment that is enabled and applies to the task."""
    ablated = ablated_models(settings)
    tables = {
        "pretraining": [_pretraining(m, settings, transferred) for m in settings.models],
        "label_curve": [_label_curve(model, settings, transferred) for model in ablated],
        "transfer": [_transfer(model, settings) for model in settings.models if transferred],
        "regularisation": [_regularisation(model, settings) for model in ablated],
        "penalty_sweep": [_penalty_sweep(model, settings) for model in ablated],
    }
    return {
        name: [row for part in parts for row in part]
        for name, parts in tables.items()
        if parts and name in settings.experiments
    }


def ablated_models(settings: Settings) -> list[str]:
    """List the networks that the ablations vary: `ablation.models`, or else all."""
    return [m for m in settings.models if m in (settings.ablation.models or settings.models)]


def _pretraining(model: str, settings: Settings, transferred: bool) -> Iterator[Row]:
    # Transfer would be a second difference between the two.
    direct = Arm(model, "untransferred", transfers=False) if transferred else Arm(model)
    if settings.start_from:
        scratch = {"start_from": None, "pretrain": {"epochs": 0}}
        yield Row(Arm(model, "scratch", scratch, transfers=False), "scratch")
        yield Row(direct, "given weights")
    elif pretrains(model, settings):
        yield Row(Arm(model, "scratch", {"pretrain": {"epochs": 0}}, transfers=False), "scratch")
        yield Row(direct, "autoencoder")
    else:
        yield Row(direct, "given weights" if given_weights(model, settings) else "scratch")


def _label_curve(model: str, settings: Settings, transferred: bool) -> Iterator[Row]:
    """Vary the number of labels. The autoencoder still gets all of the fold's scans."""
    for row in _pretraining(model, settings, transferred):
        for count in sorted(set(settings.ablation.labels)):
            variant = "-".join(filter(None, [row.arm.variant, f"labels_{count}"]))
            # Inner folds of so few subjects could not choose anything.
            changes = row.arm.changes | NO_SEARCH
            yield Row(replace(row.arm, variant=variant, changes=changes, labels=count), row.method)
        yield row


def _transfer(model: str, settings: Settings) -> Iterator[Row]:
    yield from _pretraining(model, settings, transferred=True)
    unchanged = Arm(model, "unchanged", {"transfer": {"epochs": 0}})
    yield Row(unchanged, "source unchanged")
    yield Row(Arm(model), "transfer")


def _regularisation(model: str, settings: Settings) -> Iterator[Row]:
    dropout, l1, l2 = settings.training.dropout, settings.training.l1, settings.training.l2
    yield Row(_regularised(model, 0, 0, 0), "none")
    yield Row(_regularised(model, 0, l1, l2), "L1 + L2")
    yield Row(_regularised(model, dropout, 0, 0), "dropout")
    yield Row(_regularised(model, dropout, l1, 0), "dropout + L1")
    yield Row(_regularised(model, dropout, 0, l2), "dropout + L2")
    yield Row(_regularised(model, dropout, l1, l2), "dropout + L1 + L2")


def _penalty_sweep(model: str, settings: Settings) -> Iterator[Row]:
    for method, l1, l2 in (("L1", 1, 0), ("L2", 0, 1), ("L1 + L2", 1, 1)):
        for factor in sorted(set(settings.ablation.penalties)):
            arm = _regularised(model, settings.training.dropout, l1 * factor, l2 * factor)
            yield Row(arm, method, factor)


def _regularised(model: str, dropout: float, l1: float, l2: float) -> Arm:
    """Make an arm named after its values, so that its seed is the same in every experiment."""
    values = {"dropout": float(dropout), "l1": float(l1), "l2": float(l2)}
    variant = "-".join(f"{name}_{value}" for name, value in values.items() if value)
    return Arm(model, variant or "unregularised", {"training": values} | NO_SEARCH)
