"""The methods section says what the settings did, and nothing that they did not."""

import pandas as pd
import pytest

from neurocae.cohort.tasks import TASKS
from neurocae.config import load_settings
from neurocae.report.cohort_tables import Cohort
from neurocae.report.methods_section import run_methods
from tests.scores import people


def methods(preset, *overrides):
    settings = load_settings(preset=preset, overrides=overrides)
    tasks = [TASKS[name] for name in settings.tasks or ["ad_vs_nc"]]
    cohort = Cohort(people(("AD", "NC"), 10, sex=["F", "F", "M", "M", ""] * 2), pd.DataFrame())
    transferred = [task for task in tasks if task.source]
    return " ".join(
        run_methods(
            settings, cohort, tasks=tasks, transferred=transferred, baselines=(), simulated=False
        )
    )


@pytest.mark.parametrize(
    ("settings", "present", "absent"),
    [
        (
            ["paper"],
            [
                "then diffeomorphically",
                "drawn 20 times",
                "each of cae, icae and hosseini was first pretrained",
                "Each of korolev and rieke was initialised at random",
                "the convolutions of the same fold's AD vs NC classifier",
                "ratio was chosen among 0.5 and 0.8 by the AUC of 5 inner folds",
                "β₂ = 0.9)",
            ],
            ["standardised", "soft-thresholded", "peak", "ImageNet", "three classes"],
        ),
        (
            ["rao"],
            ["113×137×113", "ImageNet", "stochastic gradient", "first 5 epochs", "three classes"],
            ["autoencoder", "Adam", "class-weighted", "L1", "dropout", "standardised"],
        ),
        (
            [None, "cv.holdout=0", "preprocess.registration=none", "pretrain.epochs=0"],
            ["All subjects were divided", "already shared a grid", "regression on sex."],
            ["held out", "hold-out", "ICBM152", "pretrained"],
        ),
    ],
)
def test_the_text_follows_the_settings(settings, present, absent):
    text = methods(*settings)
    assert [words for words in present if words not in text] == []
    assert [words for words in absent if words in text] == []


def test_only_the_tests_and_the_imputation_that_took_place_are_named():
    words = methods(None)
    assert "compared in sex" in words and "a missing sex was set to the training mean" in words
    assert "compared in age" not in words and "compared in site" not in words
