import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from neurocae.evaluation import grey_matter_kernel
from neurocae.evaluation.baselines import demographics, svm
from neurocae.evaluation.grey_matter_kernel import gram_matrix, svm_features

LABELS = np.arange(40) % 2
TRAIN, TEST = np.arange(30), np.arange(30, 40)


def grey_matter():
    volumes = np.random.default_rng(0).normal(0.5, 0.05, (40, 12, 12, 12)).astype(np.float32)
    volumes[LABELS == 0, 2:7, 2:7, 2:7] -= 0.1
    return volumes


@pytest.fixture
def svm_logits(tmp_path):
    def logits(volumes):
        features = (svm_features(volume, (2, 2, 2)) for volume in volumes)
        return svm(gram_matrix(features, tmp_path), np.arange(40))(TRAIN, LABELS[TRAIN], TEST)

    return logits


def test_the_features_are_a_smoothed_map_at_about_4_mm():
    volume, spacing = grey_matter()[0, :9, :, :11], np.array([2, 1.3, 5])
    smooth = ndimage.gaussian_filter(volume, 8 / 2.355 / spacing)
    np.testing.assert_allclose(svm_features(volume, spacing), smooth[::2, ::3].ravel(), atol=1e-6)


def test_the_svm_is_the_same_in_blocks(svm_logits, monkeypatch):
    whole = svm_logits(grey_matter())
    monkeypatch.setattr(grey_matter_kernel, "_BLOCK_SIZE", 7)
    np.testing.assert_allclose(svm_logits(grey_matter()), whole, atol=1e-4)


def test_the_svm_finds_lost_grey_matter(svm_logits):
    logits = svm_logits(grey_matter())
    assert list(logits.argmax(1)) == list(LABELS[TEST])


def test_the_svm_fits_nothing_on_other_test_scans(svm_logits):
    changed = grey_matter()
    changed[31:] *= 3
    before, after = svm_logits(grey_matter()), svm_logits(changed)
    np.testing.assert_allclose(after[0], before[0], atol=1e-6)


@pytest.mark.parametrize("visits", [1, 3])
def test_the_svm_does_not_favour_the_larger_class(tmp_path, visits):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 0, 1], [8, 40, 50, 50])
    people = rng.normal(size=(len(labels), 4000)) + 0.25 * labels[:, None]
    subjects = np.repeat(np.arange(len(labels)), visits)
    scans = (people[subjects] + 0.1 * rng.normal(size=(len(subjects), 4000))).astype(np.float32)
    train, test = np.flatnonzero(subjects < 48), np.flatnonzero(subjects >= 48)
    logits = svm(gram_matrix(scans, tmp_path), subjects)(train, labels[subjects[train]], test)
    assert (logits.argmax(1) == labels[subjects[test]]).mean() > 0.9


def test_the_svm_can_learn_from_one_subject_of_a_class(tmp_path):
    features = np.array([[0], [1], [1], [0], [1]], np.float32)
    score = svm(gram_matrix(features, tmp_path), np.arange(5))
    assert list(score(np.arange(3), np.array([0, 1, 1]), np.array([3, 4])).argmax(1)) == [0, 1]


def test_sex_alone_is_enough_for_a_demographic_model():
    people = pd.DataFrame({"age": np.nan, "sex": np.where(LABELS == 0, "F", "M")})
    assert list(demographics(people)(TRAIN, LABELS[TRAIN], TEST).argmax(1)) == list(LABELS[TEST])


def test_there_is_no_demographic_model_without_age_or_sex():
    assert demographics(pd.DataFrame({"age": [np.nan] * 4, "sex": ""})) is None
    assert demographics(pd.DataFrame({"age": [np.nan] * 4, "sex": "F"})) is None
