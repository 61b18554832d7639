import pytest
import torch

from neurocae.networks.assembly import NetworkSpec
from neurocae.training.batching import micro_batches_that_fit
from neurocae.training.fitting import open_volumes
from neurocae.training.loop import Callbacks
from tests.training.fits import CLASSES, CPU, fit, held_out_auc


def learnt_auc(scans, *overrides, **options):
    """The mean held-out AUC of two fits from the same initial weights, with opposite labels.

    Many a random network ranks so plain a lesion perfectly. What the initial weights add to one
    fit they take from the other, so without learning this is 0.5 whatever the seed.
    """
    swapped = scans.assign(label=scans["label"].map(dict(zip(CLASSES, CLASSES[::-1], strict=True))))
    aucs = [
        held_out_auc(fit(rows[:24], *overrides, **options)[0], rows[24:])
        for rows in (scans, swapped)
    ]
    return sum(aucs) / 2


def test_an_untrained_network_does_not_pass_for_a_trained_one(scans):
    assert learnt_auc(scans, model="rieke", epochs=0) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("model", "epochs"),
    [
        ("hosseini", 6),
        ("korolev", 4),
        ("rieke", 4),
        ("resnet50v2", 5),
        ("inception_resnet_v2", 10),
        ("dense_attention", 2),
        ("resnet18", 2),
    ],
)
def test_every_network_learns_a_lesion(scans, model, epochs):
    assert learnt_auc(scans, "training.width=0.125", model=model, epochs=epochs) > 0.8


def test_sgd_learns_a_lesion(scans):
    assert learnt_auc(scans, "training.optimiser=sgd", model="rieke", rate=0.03, epochs=3) > 0.8


def test_baselines_are_standardised_only_when_asked(scans):
    asked = "training.as_published=false"
    assert not fit(scans[:4], model="rieke", epochs=0)[0].network.spec.standardise
    assert fit(scans[:4], asked, model="rieke", epochs=0)[0].network.spec.standardise
    assert learnt_auc(scans, asked, model="rieke", epochs=3) > 0.8


def test_batch_norm_ends_with_the_statistics_of_the_training_scans(scans):
    convolution, norm, *_ = fit(scans[:20], model="rieke", epochs=1)[0].network.encoder[0]
    maps = convolution(open_volumes(scans, CPU).batch(range(20)))
    torch.testing.assert_close(norm.running_mean, maps.mean(dim=(0, 2, 3, 4)))


def test_gradient_accumulation_gives_the_same_steps_as_a_whole_batch(scans):
    sgd, sizes = ["training.optimiser=sgd", "training.batch_size=7"], []
    options = {"model": "hosseini", "epochs": 1, "rate": 0.1}
    whole, whole_history = fit(scans[:14], *sgd, **options)
    accumulated, history = fit(
        scans[:14],
        *sgd,
        "training.memory_gb=0.00015",
        callbacks=Callbacks(None, sizes.append),
        **options,
    )
    assert len(sizes) > 2
    assert len(set(sizes)) > 1  # Unequal micro_batches must not count alike.
    assert history[0] == pytest.approx(whole_history[0])
    torch.testing.assert_close(accumulated.network.state_dict(), whole.network.state_dict())


def test_the_size_of_a_micro_batch_follows_from_what_the_backward_pass_needs():
    network = torch.nn.Sequential(torch.nn.Linear(100, 150), torch.nn.ReLU())
    # Its input and its output, 250 numbers of 4 bytes; not its weights.
    assert micro_batches_that_fit(network, torch.rand(1, 100), gigabytes=7.5e-6).max_size == 7


@pytest.mark.parametrize(
    ("grid", "standardise", "sizes"),
    [((16, 16, 16), False, [1] * 5), ((8, 8, 8), False, [3, 2]), ((16, 16, 16), True, [3, 2])],
)
def test_a_scan_goes_alone_only_where_it_has_statistics_of_its_own(grid, standardise, sizes):
    network = NetworkSpec("rieke", grid, 0, standardise, CLASSES).build()
    micro_batches = micro_batches_that_fit(network, torch.rand(1, 1, *grid), gigabytes=1e-9).split(
        range(5)
    )
    assert [len(micro_batch) for micro_batch in micro_batches] == sizes
