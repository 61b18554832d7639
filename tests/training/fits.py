"""Short ways to fit a network, and to judge it."""

import torch

from neurocae.config import Fit, load_settings
from neurocae.evaluation.metrics import auc
from neurocae.training.fitting import class_numbers, fit_network, score
from neurocae.training.loop import Callbacks

CLASSES = ("AD", "NC")
CPU = torch.device("cpu")


def fit(scans, *overrides, model="icae", epochs=6, rate=3e-3, device="cpu", **options):
    return fit_network(
        model,
        scans,
        fit=Fit(epochs=epochs, learning_rate=rate),
        settings=load_settings(overrides=[f"device={device}", *overrides]),
        **{"classes": CLASSES, "seed": 0, "callbacks": Callbacks()} | options,
    )


def same_weights(one, other):
    theirs = other.state_dict()
    return all(torch.equal(values, theirs[name]) for name, values in one.state_dict().items())


def held_out_auc(trained, scans):
    logits = torch.tensor(score(trained, scans))
    return auc(class_numbers(scans, CLASSES), logits.softmax(1).numpy())
