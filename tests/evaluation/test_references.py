import numpy as np
import pandas as pd

from neurocae.evaluation.references import demographics, svm

LABELS = np.arange(40) % 2
TRAIN, TEST = np.arange(30), np.arange(30, 40)


def grey_matter():
    volumes = np.random.default_rng(0).normal(0.5, 0.05, (40, 12, 12, 12)).astype(np.float32)
    volumes[LABELS == 0, 2:7, 2:7, 2:7] -= 0.1
    return volumes


def test_the_svm_finds_lost_grey_matter():
    logits = svm(grey_matter(), (2, 2, 2))(TRAIN, LABELS[TRAIN], TEST)
    assert list(logits.argmax(1)) == list(LABELS[TEST])


def test_the_svm_fits_nothing_on_other_test_scans():
    changed = grey_matter()
    changed[31:] *= 3
    before, after = (
        svm(v, (2, 2, 2))(TRAIN, LABELS[TRAIN], TEST) for v in (grey_matter(), changed)
    )
    np.testing.assert_allclose(after[0], before[0], atol=1e-6)


def test_sex_alone_is_enough_for_a_demographic_model():
    people = pd.DataFrame({"age": np.nan, "sex": np.where(LABELS == 0, "F", "M")})
    assert list(demographics(people)(TRAIN, LABELS[TRAIN], TEST).argmax(1)) == list(LABELS[TEST])


def test_there_is_no_demographic_model_without_age_or_sex():
    assert demographics(pd.DataFrame({"age": [np.nan] * 4, "sex": ""})) is None
