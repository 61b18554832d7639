"""The methods section says what the settings did, and nothing that they did not."""

import pandas as pd
import pytest

from neurocae.cohort.tasks import tasks_of
from neurocae.config import load_settings
from neurocae.report.cohort_tables import Cohort
from neurocae.report.methods_section import run_methods
from tests.scores import people

MMSE = "targets.cognition.column=mmse"
SEARCH = "search.learning_rate=[0.01,0.001]", "search.batch_size=[4,8]", "cv.inner_folds=2"


def methods(preset, *overrides, **columns):
    settings = load_settings(preset=preset, overrides=overrides)
    names = settings.tasks or settings.targets or ["ad_vs_nc"]
    tasks = [tasks_of(settings)[name] for name in names]
    scans = people(("AD", "NC"), 10, sex=["F", "F", "M", "M", ""] * 2)
    cohort = Cohort(scans.assign(**{"column:mmse": range(20, 30)} | columns), pd.DataFrame())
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
        (
            [None, MMSE],
            ["predicted mmse by regression", "solved by ridge regression", "Kruskal", "(MAE)"],
            ["classified AD", "Adam", "AUC", "Platt", "SVM", "logistic", "Classifiers"],
        ),
        (
            [None, MMSE, "models=cae,icae", "training.patience=3", *SEARCH],
            [
                "the squared error",
                "lowest cross-validated MAE",
                "by the MAE of 2 inner folds",
                "learning rate among 0.01 and 0.001; batch size among 4 and 8",
                "had not fallen for 3 epochs",
            ],
            ["cross-entropy", "without early stopping", "solved by ridge"],
        ),
        ([None, *SEARCH, "cv.inner_folds=0"], ["without early stopping"], ["grid search"]),
        (
            [None, "confounds=sex", "covariates=mmse"],
            ["To adjust for sex", "network's output with mmse", "were left out of the task"],
            ["regression on sex", "a missing sex"],
        ),
        (
            [None, "start_from=their/encoder", "preprocess.registration=mni"],
            ["an earlier model, their/encoder", "already in MNI space"],
            ["was solved on all training scans", "at random", "ICBM152", "shared a grid"],
        ),
    ],
)
def test_the_text_follows_the_settings(settings, present, absent):
    text = methods(*settings)
    assert [words for words in present if words not in text] == []
    assert [words for words in absent if words in text] == []


def test_the_split_is_described_as_it_came_out():
    given = methods(None, "cv.holdout=0", given_split=["test"] * 4 + ["train"] * 6)
    assert "A test set of 4 subjects, chosen by the cohort table's split, was held out" in given
    assert "scored on the hold-out" in given and "hash" not in given

    # With as many folds as sites, none can be held out.
    grouped = methods(None, "cv.group_by=site", "cv.folds=2", site=["a", "b"] * 5)
    assert "All subjects were divided into 2 cross-validation folds, keeping each site" in grouped
    assert "hold-out" not in grouped and "held out" not in grouped

    assert "in every fold (n = 3)" in methods(None, train_only=[True] * 3 + [False] * 7)


def test_only_the_tests_and_the_imputation_that_took_place_are_named():
    words = methods(None)
    assert "compared in sex" in words and "a missing sex was set to the training mean" in words
    assert "compared in age" not in words and "compared in site" not in words
