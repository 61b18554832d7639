"""The methods section's sentences on training."""

from collections.abc import Iterator, Sequence

from neurocae.cohort.tasks import Task, tasks_of
from neurocae.config import Augment, Fit, Settings
from neurocae.config.network_table import NETWORKS, network_entry
from neurocae.networks.traits import (
    FEATURES_AT_FULL_RATE,
    given_weights,
    pretrains,
    training_settings,
)
from neurocae.report.formatting import capitalised
from neurocae.support.plurals import counted, listed


def training_sentences(settings: Settings, transferred: Sequence[Task]) -> Iterator[str]:
    """Describe the networks, their training stages, the optimiser and the augmentation."""
    names = [f"{NETWORKS[m].title} ({m})" if m in NETWORKS else m for m in settings.models]
    yield f"We trained, in 3D, {listed(names)}."
    for model in settings.models:
        if describe := network_entry(model).describe:
            yield describe(settings)
    narrowed = [model for model in settings.models if network_entry(model).uses_width]
    if narrowed and settings.training.width < 1:
        yield f"In {listed(narrowed)}, {settings.training.width:.0%} of the channels were kept."
    yield from _stages(settings, transferred)
    yield from _optimisation(settings)
    yield from _regularisation(settings)
    yield from _augmentation(settings.augment)


def _stages(settings: Settings, transferred: Sequence[Task]) -> Iterator[str]:
    models, training = settings.models, settings.training
    pretrained = [m for m in models if pretrains(m, settings)]
    given = {m: source for m in models if (source := given_weights(m, settings))}
    solved = [m for m in models if network_entry(m).closed_form]
    if by_epochs := [model for model in pretrained if model not in solved]:
        yield (
            f"In each fold, {_which(by_epochs, settings)} first pretrained as an autoencoder on "
            "all training scans, without their labels, for "
            f"{_duration(settings.pretrain, settings)}."
        )
    for words, imagenet in (("ImageNet weights inflated to 3D", True), ("given weights", False)):
        if started := [m for m, source in given.items() if (source == "imagenet") == imagenet]:
            yield capitalised(f"{_which(started, settings)} initialised with {words}.")
    if random := [m for m in models if m not in (*pretrained, *given, *solved)]:
        yield capitalised(f"{_which(random, settings)} initialised at random.")
    yield f"Classifiers were trained for {_duration(settings.finetune, settings)}."
    for task in transferred:
        source, transfer = tasks_of(settings)[str(task.source)].title, settings.transfer
        if transfer.epochs:
            start = "" if transfer.keep_head else "the convolutions of "
            yield (
                f"For {task.title}, training instead started from {start}the same fold's {source} "
                f"classifier, and ran for {_duration(transfer, settings)}."
            )
        else:
            yield f"For {task.title}, the same fold's {source} classifier was applied unchanged."
    if pretrained or given or transferred:
        if training.head_epochs:
            first = counted(training.head_epochs, "epoch")
            yield f"With a pretrained encoder, only the head was trained in the first {first}."
        if layers := [name for name in training.unfreeze if name.split("/")[0] in models]:
            yield f"Of a pretrained encoder, only these layers were unfrozen: {listed(layers)}."


def _optimisation(settings: Settings) -> Iterator[str]:
    training = settings.training
    method = f"Adam (β₁ = {training.momentum:g}, β₂ = {training.beta2:g})"
    if training.optimiser == "sgd":
        method = f"stochastic gradient descent (momentum {training.momentum:g})"
    decay = f", weight decay {_decimal(training.weight_decay)}" if training.weight_decay else ""
    loss = "class-weighted cross-entropy" if training.class_weights else "cross-entropy"
    yield (
        f"We minimised the {loss} with {method}, batches of {training.batch_size}{decay} and a "
        f"{training.schedule.replace('_', '-')} learning-rate schedule, without early stopping."
    )


def _regularisation(settings: Settings) -> Iterator[str]:
    training, search, models = settings.training, settings.search, settings.models
    searching = bool(settings.candidates())

    def among(values: Sequence[float]) -> str:
        return (
            f"chosen among {listed(map(_decimal, values))} by the AUC of "
            f"{settings.cv.inner_folds} inner folds"
        )

    factors = {"L1": training.l1, "L2": training.l2}
    if searching and search.penalty:
        yield f"The weights had L1 and L2 penalties, whose coefficient was {among(search.penalty)}."
    elif used := [f"an {name} penalty of {_decimal(f)}" for name, f in factors.items() if f]:
        yield f"The weights had {listed(used)}."
    if dropping := [model for model in models if network_entry(model).uses_dropout]:
        subject = capitalised(_which(dropping, settings))
        if searching and search.dropout:
            yield f"{subject} given Gaussian dropout, whose ratio was {among(search.dropout)}."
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


def _duration(fit: Fit, settings: Settings) -> str:
    peak = "peak " if settings.training.schedule == "one_cycle" else ""
    return f"{counted(fit.epochs, 'epoch')} ({peak}learning rate {_decimal(fit.learning_rate)})"


def _decimal(number: float) -> str:
    return f"{number:.10f}".rstrip("0").rstrip(".")
