import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

from neurocae.cohort.splits import inner_folds
from neurocae.cohort.tasks import Task
from neurocae.config import Training, load_settings
from neurocae.networks.assembly import NetworkSpec
from neurocae.support.errors import UserError
from neurocae.training import batching, checkpoint, volumes
from neurocae.training.checkpoint import Checkpoint
from neurocae.training.examples import Examples
from neurocae.training.fitting import open_volumes
from neurocae.training.loop import Callbacks
from neurocae.training.objectives import supervised
from neurocae.training.search import search
from tests.training.fits import CLASSES, CPU, fit, held_out_auc, same_weights


@pytest.mark.parametrize("model", ["cae", "icae"])
def test_a_pretrained_network_learns_a_lesion(scans, model):
    unseen, contrasts, aucs = open_volumes(scans[24:], CPU).batch(range(16)), [], []
    for seed in range(3):
        autoencoder, _ = fit(scans[:8], model=model, classes=(), epochs=100, seed=seed)
        lesion = autoencoder.network(unseen).sigmoid()[:, 0, 2:6, 2:6, 2:6].mean(dim=(1, 2, 3))
        contrasts.append((lesion[1::2].min() - lesion[0::2].max()).item())
        classifier, _ = fit(scans[:24], model=model, parent=autoencoder, seed=seed)
        aucs.append(held_out_auc(classifier, scans[24:]))
    # The median, as now and then so small an autoencoder settles on the mean image.
    assert np.median(contrasts) > 0.05  # The lesion is in the reconstructions.
    assert np.mean(aucs) > 0.95


def test_the_parent_passes_on_its_encoder_and_its_lineage_but_its_head_only_if_asked(scans):
    parent, _ = fit(scans[:20])
    child, _ = fit(scans[20:30], epochs=0, parent=parent)
    assert same_weights(child.network.encoder, parent.network.encoder)
    assert not same_weights(child.network.head, parent.network.head)
    assert child.lineage.subjects == set(scans["subject"][:30])
    assert child.lineage.images == set(scans["content_hash"][:30])
    unchanged, _ = fit(scans[20:30], epochs=0, parent=parent, keep_head=True)
    assert same_weights(unchanged.network, parent.network)


@pytest.mark.parametrize("classes", [CLASSES, ()])
def test_an_interrupted_fit_resumes_to_the_same_weights(scans, tmp_path, monkeypatch, classes):
    monkeypatch.setattr(checkpoint, "SAVE_EVERY_SECONDS", 0)
    saved, seen = Checkpoint(tmp_path / "fit.safetensors"), []

    def stop_in_the_third_epoch(count):
        seen.append(count)
        if sum(seen) > 90:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(scans, classes=classes, callbacks=Callbacks(saved, stop_in_the_third_epoch))
    seen.clear()
    resumed, history = fit(scans, classes=classes, callbacks=Callbacks(saved, seen.append))
    whole, whole_history = fit(scans, classes=classes)
    assert sum(seen) == 4 * len(scans)
    assert history == whole_history
    assert same_weights(resumed.network, whole.network)


def test_a_truncated_checkpoint_is_not_trusted(scans, tmp_path):
    saved = Checkpoint(tmp_path / "fit.safetensors")
    first, _ = fit(scans, epochs=2, callbacks=Callbacks(saved))
    saved.path.write_bytes(saved.path.read_bytes()[:-100])
    assert same_weights(fit(scans, epochs=2, callbacks=Callbacks(saved))[0].network, first.network)


def test_streamed_scans_give_the_same_weights_as_resident_ones(scans, monkeypatch):
    resident, _ = fit(scans, epochs=2)
    monkeypatch.setattr(volumes, "RESIDENT_BYTES_ON_CPU", 0)
    assert same_weights(fit(scans, epochs=2)[0].network, resident.network)


@pytest.mark.parametrize("classes", [CLASSES, ()])
def test_taking_a_few_scans_at_a_time_changes_no_step(scans, monkeypatch, classes):
    plain = ["training.optimiser=sgd", "training.dropout=0"]
    whole, history = fit(scans[:20], *plain, classes=classes, epochs=2)
    monkeypatch.setattr(batching, "_CPU_CHUNK_VOXELS", 3 * 16**3)
    chunked, chunked_history = fit(scans[:20], *plain, classes=classes, epochs=2)
    assert chunked_history[-1] == pytest.approx(history[-1], rel=1e-3)
    torch.testing.assert_close(
        chunked.network.state_dict(), whole.network.state_dict(), atol=1e-5, rtol=1e-2
    )
    assert not same_weights(chunked.network, whole.network)  # The sums were taken another way.


def test_the_loss_is_scikit_learns_balanced_entropy_plus_the_penalties():

    network = NetworkSpec("icae", (8, 8, 8), 0, False, CLASSES).build()
    labels, batch = np.array([0, 1, 1, 1, 1]), torch.rand(5, 1, 8, 8, 8)
    examples = Examples(SimpleNamespace(device=CPU), labels, np.zeros((5, 0)), np.arange(5))
    values = supervised(examples, Training(l1=0.01, l2=0.1))(network, [batch], [0, 1, 2, 3, 4])
    entropy = log_loss(
        labels,
        network(batch).double().softmax(1).detach(),
        sample_weight=compute_sample_weight("balanced", labels),
    )
    kernels = torch.cat(
        [w.flatten() for n, w in network.named_parameters() if n.endswith("weight")]
    )
    penalty = (0.01 * kernels.abs().sum() + 0.1 * kernels.square().sum()).item()
    assert values["loss"].item() == pytest.approx(entropy + penalty, rel=1e-5)


def test_sparsity_takes_the_weight_off_features_without_evidence(scans):
    unused = [
        (fit(scans, f"training.sparsity={sparsity}")[0].network.readout == 0).float().mean()
        for sparsity in (0, 1.5)
    ]
    assert unused[0] < 0.2 < 0.5 < unused[1]


def test_a_diverging_loss_is_an_error_that_names_the_fix(scans):
    with pytest.raises(UserError, match=r"diverged.*learning_rate"):
        fit(scans, rate=1e30, classes=())


def test_the_search_takes_the_best_candidate_and_never_tests_on_a_training_subject(scans):
    visits = pd.concat([scans, scans]).sort_values("subject", kind="stable")
    grid = ["search.dropout=[0.1,0.5]", "search.penalty=[0,0.01]", "cv.inner_folds=3"]
    tested = []

    settings = load_settings(overrides=grid)

    def trial(train, test, changes, name):
        training = settings.changed(changes).training
        assert set(train["subject"]).isdisjoint(test["subject"])
        tested.extend(test["subject"])
        return training.dropout - training.l2

    folds = inner_folds(visits, Task("task", CLASSES), settings.cv, 3, seed=0)
    best = settings.changed(search(visits, folds, settings.candidates(), trial)).training
    assert (best.dropout, best.l1, best.l2) == (0.5, 0, 0)
    assert sorted(tested) == sorted(list(scans["subject"]) * 4)


def test_training_imports_none_of_the_platforms_libraries():
    program = "import sys, neurocae.training.fitting; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"mlflow", "kfp", "dvc", "boto3", "monai", "nilearn", "SimpleITK"}.isdisjoint(loaded)


@pytest.mark.parametrize("model", ["nae", "icae", "rieke"])
def test_the_outer_folds_curves_show_overfitting_and_change_nothing(scans, model):
    misleading = scans[20:].assign(label=scans["label"][20:].map({"AD": "NC", "NC": "AD"}))
    plain, _ = fit(scans[:20], model=model, epochs=3)
    monitored, history = fit(scans[:20], model=model, epochs=3, monitored=misleading)
    assert same_weights(plain.network, monitored.network)
    assert history[-1]["outer_fold_cross_entropy"] > history[-1]["cross_entropy"]
