"""The methods section's sentences on training."""

from collections.abc import Iterator, Sequence
from typing import Any

from neurocae.cohort.tasks import Task, tasks_of
from neurocae.config import Augment, Fit, Settings
from neurocae.config.network_table import NETWORKS, network_entry
from neurocae.config.training_schema import VALIDATION_FOLDS
from neurocae.networks.traits import (
    FEATURES_AT_FULL_RATE,
    given_weights,
    pretrains,
    training_settings,
)
from neurocae.report.formatting import METRIC_NAMES, capitalised
from neurocae.support.plurals import counted, listed


def training_sentences(
    settings: Settings, tasks: Sequence[Task], transferred: Sequence[Task]
) -> Iterator[str]:
    """Describe the networks, their training stages, the optimiser and the augmentation."""
    names = [f"{NETWORKS[m].title} ({m})" if m in NETWORKS else m for m in settings.models]
    yield f"We trained, in 3D, {listed(names)}."
    for model in settings.models:
        if describe := network_entry(model).describe:
            yield describe(
                settings.changed({"pretrain": {"epochs": 0}} if settings.start_from else {})
            )
    narrowed = [model for model in settings.models if network_entry(model).uses_width]
    if narrowed and settings.training.width < 1:
        yield f"In {listed(narrowed)}, {settings.training.width:.0%} of the channels were kept."
    yield from _starts(settings)
    regressions = [task for task in tasks if task.is_regression]
    solved = [model for model in settings.models if network_entry(model).closed_form]
    if regressions and solved:
        yield (
            f"For {listed(task.name for task in regressions)}, the head of {listed(solved)} was "
            "not trained by epochs but solved by ridge regression on the tanh of its features, "
            "with the penalty and the gain (1 to 2) that had the "
            "least leave-one-out error on the training subjects."
        )
    sources = [tasks_of(settings)[str(task.source)] for task in transferred]
    all_solved = len(solved) == len(settings.models)
    stepped = [task for task in (*tasks, *sources) if not (all_solved and task.is_regression)]
    if stepped:  # Otherwise none of these settings had any effect.
        yield from _stages(settings, stepped, [task for task in transferred if task in stepped])
        yield from _optimisation(settings, stepped)
        yield from _regularisation(settings, stepped)
        yield from _search(settings, stepped)
        yield from _augmentation(settings.augment)


def _starts(settings: Settings) -> Iterator[str]:
    models = settings.models
    if settings.start_from:
        head = (
            ", its head included where that fitted the task" if settings.transfer.keep_head else ""
        )
        yield (
            f"There was no pretraining in this study: {_which(models, settings)} initialised with "
            f"the weights of an earlier model, {settings.start_from}{head}."
        )
        return
    pretrained = [m for m in models if pretrains(m, settings)]
    given = {m: source for m in models if (source := given_weights(m, settings))}
    solved = [m for m in models if network_entry(m).closed_form]
    if by_epochs := [model for model in pretrained if model not in solved]:
        yield (
            f"In each fold, {_which(by_epochs, settings)} first pretrained as an autoencoder on "
            "all training scans, without their labels, for "
            f"{counted(settings.pretrain.epochs, 'epoch')} ({_rate(settings.pretrain, settings)})."
        )
    for words, imagenet in (("ImageNet weights inflated to 3D", True), ("given weights", False)):
        if started := [m for m, source in given.items() if (source == "imagenet") == imagenet]:
            yield capitalised(f"{_which(started, settings)} initialised with {words}.")
    if random := [m for m in models if m not in (*pretrained, *given, *solved)]:
        yield capitalised(f"{_which(random, settings)} initialised at random.")


def _stages(
    settings: Settings, tasks: Sequence[Task], transferred: Sequence[Task]
) -> Iterator[str]:
    models, training = settings.models, settings.training
    trained = "Networks" if any(task.is_regression for task in tasks) else "Classifiers"
    yield f"{trained} were trained for {_supervised_duration(settings.finetune, settings)}."
    for task in transferred:
        source, transfer = tasks_of(settings)[str(task.source)], settings.transfer
        kind = "network" if source.is_regression else "classifier"
        parent = f"the same fold's {_named(source)} {kind}"
        whole = transfer.keep_head and len(source.outputs) == len(task.outputs)
        if transfer.epochs:
            yield (
                f"For {_named(task)}, training instead started from "
                f"{'' if whole else 'the convolutions of '}{parent}, and ran for "
                f"{_supervised_duration(transfer, settings)}."
            )
        else:
            yield f"For {_named(task)}, {parent} was applied unchanged."
    started = any(pretrains(m, settings) or given_weights(m, settings) for m in models)
    if started or transferred or settings.start_from:
        if training.head_epochs:
            first = counted(training.head_epochs, "epoch")
            yield f"With a pretrained encoder, only the head was trained in the first {first}."
        if layers := [name for name in training.unfreeze if name.split("/")[0] in models]:
            yield f"Of a pretrained encoder, only these layers were unfrozen: {listed(layers)}."


def _named(task: Task) -> str:
    return task.title if task.column == "diagnosis" else task.name


def _optimisation(settings: Settings, tasks: Sequence[Task]) -> Iterator[str]:
    training = settings.training
    method = f"Adam (β₁ = {training.momentum:g}, β₂ = {training.beta2:g})"
    if training.optimiser == "sgd":
        method = f"stochastic gradient descent (momentum {training.momentum:g})"
    decay = f", weight decay {_decimal(training.weight_decay)}" if training.weight_decay else ""
    entropy = "class-weighted cross-entropy" if training.class_weights else "cross-entropy"
    losses = {
        "the squared error of the standardised target" if task.is_regression else f"the {entropy}"
        for task in tasks
    }
    yield (
        f"We minimised {listed(sorted(losses), 'or')} with {method}, batches of "
        f"{training.batch_size}{decay} and a {training.schedule.replace('_', '-')} learning-rate "
        f"schedule{'' if training.patience else ', without early stopping'}."
    )
    if training.patience:
        yield (
            f"For early stopping, a first fit left out one of up to {VALIDATION_FOLDS} inner "
            "folds, and ended once the loss there had not fallen for "
            f"{counted(training.patience, 'epoch')}. The fit was then repeated on all training "
            "subjects, up to the epoch of the lowest loss."
        )


def _searched(settings: Settings) -> dict[str, Sequence[Any]]:
    return settings.search.lists() if settings.candidates() else {}


def _among(values: Sequence[Any], settings: Settings, tasks: Sequence[Task]) -> str:
    return f"chosen among {_values(values)} {_by_inner_folds(settings, tasks)}"


def _values(values: Sequence[Any]) -> str:
    return listed(_decimal(it) if isinstance(it, float) else str(it).lower() for it in values)


def _by_inner_folds(settings: Settings, tasks: Sequence[Task]) -> str:
    metrics = sorted({METRIC_NAMES[task.metric] for task in tasks})
    folds = f"{'up to ' if settings.cv.group_by else ''}{settings.cv.inner_folds} inner folds"
    return f"by the {listed(metrics, 'or')} of {folds}"


def _search(settings: Settings, tasks: Sequence[Task]) -> Iterator[str]:
    """Describe the searched settings that `_regularisation` does not."""
    searched = _searched(settings).items()
    if grid := [
        f"{k.replace('_', ' ')} among {_values(v)}"
        for k, v in searched
        if k not in ("dropout", "penalty")
    ]:
        yield (
            f"In each fold, a grid search chose {_by_inner_folds(settings, tasks)}, in place of "
            f"any value given here: {'; '.join(grid)}."
        )


def _regularisation(settings: Settings, tasks: Sequence[Task]) -> Iterator[str]:
    training, searched, models = settings.training, _searched(settings), settings.models
    factors = {"L1": training.l1, "L2": training.l2}
    if "penalty" in searched:
        chosen = _among(searched["penalty"], settings, tasks)
        yield f"The weights had L1 and L2 penalties, whose coefficient was {chosen}."
    elif used := [f"an {name} penalty of {_decimal(f)}" for name, f in factors.items() if f]:
        yield f"The weights had {listed(used)}."
    if dropping := [model for model in models if network_entry(model).uses_dropout]:
        subject = capitalised(_which(dropping, settings))
        if "dropout" in searched:
            chosen = _among(searched["dropout"], settings, tasks)
            yield f"{subject} given Gaussian dropout, whose ratio was {chosen}."
        elif training.dropout:
            yield f"{subject} given Gaussian dropout of ratio {training.dropout:g}."
    scaled = [model for model in models if training_settings(model, training).standardise]
    if centred := [model for model in scaled if not network_entry(model).reads_intensities]:
        where = _where(centred, settings)
        yield capitalised(f"{where}the mean training image was subtracted from the input.")
    if scaled:
        yield capitalised(
            f"{_where(scaled, settings)}the head's features were standardised, and with n > "
            f"{FEATURES_AT_FULL_RATE:,} of them, the learning rate of its first weights was "
            f"divided by √(n / {FEATURES_AT_FULL_RATE:,})."
        )
    sparse = [model for model in models if training_settings(model, training).sparsity]
    if sparse and training.optimiser == "adam":
        yield capitalised(
            f"{_where(sparse, settings)}the head's first weights were soft-thresholded after each "
            f"step, at {training.sparsity:g} standard errors of their gradient."
        )


def _augmentation(limits: Augment) -> Iterator[str]:
    changes = {
        f"rotation (up to {limits.rotation:g}°)": limits.rotation,
        f"shift ({100 * limits.shift:g}%)": limits.shift,
        f"scaling ({100 * limits.scale:g}%)": limits.scale,
        f"brightness ({100 * limits.brightness:g}%)": limits.brightness,
        f"contrast ({100 * limits.contrast:g}%)": limits.contrast,
        "left–right flips": limits.flip,
    }
    if used := [words for words, amount in changes.items() if amount]:
        yield f"Training scans were augmented by random {listed(used)}."


def _which(models: Sequence[str], settings: Settings) -> str:
    """Give the subject and verb of a sentence about some of the networks."""
    if len(models) == len(settings.models):
        return "the network was" if len(models) == 1 else "each network was"
    if len(models) == 1:
        return f"the {models[0]} network was"
    return f"each of {listed(models)} was"


def _where(models: Sequence[str], settings: Settings) -> str:
    """Give a phrase that limits a sentence to some networks; empty if it applies to all."""
    return f"in {listed(models)}, " if len(models) < len(settings.models) else ""


def _supervised_duration(fit: Fit, settings: Settings) -> str:
    searched = _searched(settings)
    epochs = "a searched number of epochs" if "epochs" in searched else counted(fit.epochs, "epoch")
    rate = "" if "learning_rate" in searched else f" ({_rate(fit, settings)})"
    return f"{'at most ' if settings.training.patience else ''}{epochs}{rate}"


def _rate(fit: Fit, settings: Settings) -> str:
    peak = "peak " if settings.training.schedule == "one_cycle" else ""
    return f"{peak}learning rate {_decimal(fit.learning_rate)}"


def _decimal(number: float) -> str:
    return f"{number:.10f}".rstrip("0").rstrip(".")
