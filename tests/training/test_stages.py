import copy

import pytest
import torch

from neurocae.config import load_settings
from neurocae.support.errors import UserError
from neurocae.training import checkpoint, loop
from neurocae.training.checkpoint import Checkpoint
from neurocae.training.loop import Callbacks
from tests.networks.checkpoints import write_resnetv2_50
from tests.training.fits import fit, held_out_auc, same_weights


@pytest.fixture
def staged(tmp_path):
    file = write_resnetv2_50(tmp_path / "2d.safetensors", narrower=16)
    return [
        f"weights.resnet50v2={file}",
        "training.width=0.0625",
        "training.head_epochs=2",
        "training.unfreeze=[resnet50v2/stages.3, rieke/0]",
    ]


def moved(before, after, depth):
    """The layers, named down to this depth, whose weights differ."""
    earlier = dict(before.named_parameters())
    return {
        ".".join(name.split(".")[: 1 if name.startswith("head") else depth])
        for name, weights in after.named_parameters()
        if not torch.equal(weights, earlier[name])
    }


def test_the_head_learns_first_and_then_the_chosen_layers(scans, staged):
    start, head, both = (
        fit(scans[:6], *staged, model="resnet50v2", epochs=epochs)[0].network
        for epochs in (0, 2, 3)
    )
    assert moved(start, head, 3) == {"head"}
    assert moved(start, both, 3) == {"head", "encoder.stages.3"}
    assert all(weights.requires_grad for weights in both.parameters())


def test_random_weights_are_never_frozen(scans, staged):
    start, end = (fit(scans[:6], *staged, model="rieke", epochs=n)[0].network for n in (0, 1))
    assert moved(start, end, 2) == {"head", *(f"encoder.{layer}" for layer in range(4))}


def test_an_unknown_layer_is_an_error_that_lists_the_real_ones(scans, staged):
    with pytest.raises(UserError, match=r"no layer stage3\. Choose from stem, stages, norm"):
        fit(scans[:6], *staged, "training.unfreeze=[resnet50v2/stage3]", model="resnet50v2")
    with pytest.raises(UserError, match="network/layer"):
        load_settings(overrides=["training.unfreeze=[stages.3]"])


def test_hosseini_is_pretrained_one_layer_at_a_time(scans, monkeypatch):
    networks, unfreeze_only = [], loop.unfreeze_only

    def note(network, trainable):
        networks.append(copy.deepcopy(network))
        unfreeze_only(network, trainable)

    monkeypatch.setattr(loop, "unfreeze_only", note)
    autoencoder, history = fit(scans[:10], model="hosseini", classes=(), epochs=15, rate=0.01)
    monkeypatch.undo()
    for layer, first in enumerate([0, 5, 10]):
        changed = moved(networks[first], networks[first + 5], 2)
        assert changed == {f"encoder.{layer}", f"decoder.{layer}"}
        assert history[first + 4]["loss"] < history[first]["loss"]
    classifier, _ = fit(scans[:24], model="hosseini", parent=autoencoder, epochs=12)
    assert held_out_auc(classifier, scans[24:]) > 0.95


@pytest.mark.parametrize(
    ("model", "optimiser", "options"),
    [("resnet50v2", "sgd", {}), ("resnet50v2", "adam", {}), ("hosseini", "adam", {"classes": ()})],
)
def test_a_staged_fit_stopped_after_every_epoch_ends_with_the_same_weights(
    scans, staged, tmp_path, monkeypatch, model, optimiser, options
):
    def fit_with(callbacks):
        settings = [*staged, f"training.optimiser={optimiser}", "training.memory_gb=0.0001"]
        return fit(scans[:4], *settings, model=model, epochs=4, callbacks=callbacks, **options)

    def stop(history):
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "SAVE_EVERY_SECONDS", 0)
    saved = Checkpoint(tmp_path / "fit.safetensors")
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            fit_with(Callbacks(saved, on_epoch=stop))
    (resumed, history), (whole, whole_history) = fit_with(Callbacks(saved)), fit_with(Callbacks())
    assert history == whole_history
    assert same_weights(resumed.network, whole.network)
