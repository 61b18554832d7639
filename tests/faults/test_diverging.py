"""A fit whose numbers stop being finite."""

from pathlib import Path

from neurocae.training.optimiser import Optimiser
from tests.faults.outcomes import fits, statuses, versions
from tests.faults.processes import forked


def test_a_learning_rate_far_too_high_is_named_and_costs_only_its_fit(options):
    wild = "--set=finetune.learning_rate=1.0e+30", "--set=finetune.epochs=1"
    ending = forked("run", *options, *wild)
    assert ending.told(2, "finetune/ad_vs_nc/", "diverged", "learning_rate"), ending
    assert "FAILED" in statuses() and "RUNNING" not in statuses()
    assert not versions()
    assert forked("pretrain", *options).told(0, "1 of 2 fits are still to do")


def test_weights_spoilt_by_an_epochs_last_step_reach_no_checkpoint(undisturbed, options):
    def passing_fault(patch):
        step = Optimiser.step

        def spoiling(optimiser, done):
            step(optimiser, done)
            optimiser.method.param_groups[0]["params"][0].data.fill_(float("nan"))

        patch.setattr(Optimiser, "step", spoiling)

    one_step = *options, "--set=training.batch_size=16"
    assert forked("pretrain", *one_step, fault=passing_fault).told(2, "diverged")
    assert not fits() and not list(Path("out/cache/work").glob("*/fit.safetensors"))
    assert forked("pretrain", *one_step).told(0)
