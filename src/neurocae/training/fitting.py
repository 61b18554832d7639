"""Fitting a network to a table of scans, and scoring unseen scans with it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from neurocae.config import Fit, Settings
from neurocae.networks.assembly import Autoencoder, Classifier, NetworkSpec
from neurocae.networks.inflation import load_encoder
from neurocae.networks.traits import training_settings, weights_source
from neurocae.support.hashing import derive_seed
from neurocae.training.checkpoint import History
from neurocae.training.closed_form import cached_tissue_maps, initialise_head
from neurocae.training.device import choose_device
from neurocae.training.lineage import Lineage
from neurocae.training.loop import Callbacks, train
from neurocae.training.objectives import classification, outer_fold_scores
from neurocae.training.stages import autoencoder_stages, classifier_stages
from neurocae.training.volumes import Volumes
from neurocae.training.weights import Trained


def fit_network(
    architecture: str,
    scans: pd.DataFrame,
    *,
    classes: Sequence[str] = (),
    parent: Trained | None = None,
    keep_head: bool = False,
    fit: Fit,
    settings: Settings,
    seed: int,
    callbacks: Callbacks,
    outer_fold: pd.DataFrame | None = None,
) -> tuple[Trained, History]:
    """Train a classifier of `classes` or, given none, an autoencoder.

    `scans` has `subject, content_hash, volume` (a path) and, for a classifier, `label`.
    `outer_fold` has the same. It adds curves to a classifier's history, and changes nothing else.
    """
    volumes = open_volumes(
        scans, choose_device(settings.device), spare_gb=settings.training.memory_gb
    )
    torch.manual_seed(derive_seed(seed, "initial weights"))
    training = training_settings(architecture, settings.training)
    network = NetworkSpec(
        architecture,
        volumes.grid,
        training.dropout,
        training.standardise,
        tuple(classes),
        training.width,
        spacing=tuple(map(float, volumes.spacing)),
        grey_matter=settings.preprocess.input == "grey_matter",
    ).build()
    network.to(volumes.device)

    source = None if parent else weights_source(architecture, settings)
    if source:
        load_encoder(network.encoder, source)
    if parent and keep_head:
        network.load_state_dict(parent.network.state_dict())
    elif parent:
        network.take_encoder(parent.network)
    elif network.mean_image:
        network.mean_image.measure(volumes.batches())
    trained = Trained(network, Lineage.of(scans) | (parent.lineage if parent else Lineage()))

    if not classes and network.architecture.solve:
        with torch.no_grad():
            history = [
                {"loss": network.architecture.solve(network, volumes.batches(), len(volumes))}
            ]
        callbacks.on_scans(len(volumes))
        callbacks.on_epoch(history)
        return trained, history

    if isinstance(network, Autoencoder):
        stages = autoencoder_stages(network)
    else:
        objective = classification(class_numbers(scans, classes), training, volumes.device)
        pretrained = bool(parent or source)
        stages = classifier_stages(network, objective, fit, training, pretrained=pretrained)
    with cached_tissue_maps(network, settings.augment) as prepared:
        inputs = prepared(volumes)
        if outer_fold is not None and fit.epochs:
            unseen = prepared(open_volumes(outer_fold, volumes.device))
            labels = class_numbers(outer_fold, classes)
            callbacks = replace(
                callbacks, monitor=outer_fold_scores(network, unseen, labels, training)
            )
        solved = network.architecture.solve and not (parent and keep_head)
        if solved and isinstance(network, Classifier) and network.scaler:
            initialise_head(network, inputs, class_numbers(scans, classes), training.sparsity)
        history = train(
            trained,
            inputs,
            stages,
            fit=fit,
            training=training,
            augmentation=settings.augment,
            seed=seed,
            callbacks=callbacks,
        )
        if isinstance(network, Classifier) and network.scaler and fit.epochs:
            with torch.no_grad():
                network.scaler.measure(network.features(batch) for batch in inputs.batches())
    return trained, history


def score(trained: Trained, scans: pd.DataFrame) -> np.ndarray:
    """Return the logits, as scans × classes."""
    volumes = open_volumes(scans, next(trained.network.parameters()).device)
    with torch.no_grad():
        return torch.cat([trained.network(batch) for batch in volumes.batches()]).cpu().numpy()


def open_volumes(scans: pd.DataFrame, device: torch.device, *, spare_gb: float = 0) -> Volumes:
    return Volumes([Path(path) for path in scans["volume"]], device, spare_gb=spare_gb)


def class_numbers(scans: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    return np.array([classes.index(label) for label in scans["label"]])
