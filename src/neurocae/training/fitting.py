"""Fitting a network to a table of scans, and scoring unseen scans with it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import torch

from neurocae.config import Fit, Settings
from neurocae.networks.assembly import Autoencoder, Classifier, NetworkSpec
from neurocae.networks.inflation import load_encoder
from neurocae.networks.table_inputs import fit_inputs
from neurocae.networks.traits import training_settings, weights_source
from neurocae.support.hashing import derive_seed
from neurocae.training.checkpoint import History
from neurocae.training.closed_form import cached_tissue_maps, initialise_head, solve_regression
from neurocae.training.device import choose_device
from neurocae.training.examples import Examples
from neurocae.training.lineage import Lineage
from neurocae.training.loop import Callbacks, train
from neurocae.training.objectives import monitored_scores, supervised
from neurocae.training.stages import autoencoder_stages, classifier_stages
from neurocae.training.volumes import Volumes
from neurocae.training.weights import Trained


def fit_network(
    architecture: str,
    scans: pd.DataFrame,
    *,
    classes: Sequence[str] = (),
    confounds: Sequence[str] = (),
    parent: Trained | None = None,
    keep_head: bool = False,
    fit: Fit,
    settings: Settings,
    seed: int,
    callbacks: Callbacks,
    monitored: pd.DataFrame | None = None,
    stop: Callable[[History], bool] = lambda history: False,
) -> tuple[Trained, History]:
    """Train a classifier of `classes`, a regression given one, or an autoencoder given none.

    `scans` has `subject, content_hash, volume` (a path) and, unless for an autoencoder, `label` and
    the columns that `confounds` names. `monitored` has the same, and adds curves to the history.
    `stop` is given that history after each epoch.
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
        confounds=fit_inputs(scans, confounds),
    ).build()
    network.to(volumes.device)

    source = None if parent else weights_source(architecture, settings)
    if source:
        load_encoder(network.encoder, source)
    if parent and keep_head and isinstance(network, Classifier):
        network.take_head(parent.network)
    elif parent:
        network.take_encoder(parent.network)
    elif network.mean_image:
        network.mean_image.measure(volumes.batches())
    trained = Trained(network, Lineage.of(scans) | (parent.lineage if parent else Lineage()))
    run_epochs = partial(
        train, trained, fit=fit, training=training, augmentation=settings.augment, seed=seed
    )

    def solved(loss: float) -> tuple[Trained, History]:
        callbacks.on_scans(len(volumes))
        callbacks.on_epoch(history := [{"loss": loss}])
        return trained, history

    solve = network.architecture.solve
    if isinstance(network, Autoencoder):
        if not solve:
            return trained, run_epochs(volumes, autoencoder_stages(network), callbacks=callbacks)
        with torch.no_grad():
            return solved(solve(network, volumes.batches(), len(volumes)))

    assert isinstance(network, Classifier)
    if network.spec.is_regression:
        values = scans["label"].to_numpy(float)
        network.target_scale.copy_(torch.tensor([values.mean(), values.std() or 1.0]))
    with cached_tissue_maps(network, settings.augment) as prepared:
        examples = Examples.of(network, prepared(volumes), scans)

        def follow_confounds() -> None:
            if not solve:  # Otherwise the features never change, and once is enough.
                examples.measure_confounds(network)

        if solve:
            examples.measure_confounds(network)
            if network.spec.is_regression:
                return solved(solve_regression(network, examples))
            if network.scaler and not (parent and keep_head):
                initialise_head(network, examples, training.sparsity)
        if monitored is not None and fit.epochs:
            unseen = Examples.of(
                network, prepared(open_volumes(monitored, volumes.device)), monitored
            )
            callbacks = replace(callbacks, monitor=monitored_scores(network, unseen, training))
        objective, pretrained = supervised(examples, training), bool(parent or source)
        stages = classifier_stages(network, objective, fit, training, pretrained=pretrained)
        history = run_epochs(
            examples.volumes, stages, callbacks=callbacks, before_epoch=follow_confounds, stop=stop
        )
        follow_confounds()
        if network.scaler and fit.epochs:
            with torch.no_grad():
                network.scaler.measure(examples.features(network))
    return trained, history


def score(trained: Trained, scans: pd.DataFrame) -> np.ndarray:
    """Return the logits, as scans × classes, or a regression's numbers, as scans × 1."""
    network = cast(Classifier, trained.network)
    volumes, outputs, done = open_volumes(scans, network.readout.device), [], 0
    with torch.no_grad():
        for batch in volumes.batches():
            outputs.append(network.predict(batch, scans.iloc[done : (done := done + len(batch))]))
    return torch.cat(outputs).cpu().numpy()


def open_volumes(scans: pd.DataFrame, device: torch.device, *, spare_gb: float = 0) -> Volumes:
    return Volumes([Path(path) for path in scans["volume"]], device, spare_gb=spare_gb)


def class_numbers(scans: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    return np.array([classes.index(label) for label in scans["label"]])
