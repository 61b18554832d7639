import json

import nibabel as nib
import numpy as np
import pytest

from neurocae.cohort.importers import import_study
from tests.cohort.studies import column, reasons, t1w, tsv


def image(root, name, shape=(176, 240, 256), spacing=(1, 1, 1), kind=nib.Nifti1Header, **tags):
    """Only the header is read."""
    header = kind()
    header.set_data_shape(shape)
    header.set_sform(np.diag([*spacing, 1]), code=1)
    path = t1w(root, "01", name=f"{name}.nii")
    path.write_bytes(header.binaryblock)
    path.with_suffix(".json").write_text(json.dumps(tags))
    return path


@pytest.fixture
def bids(tmp_path):
    tsv(tmp_path / "participants.tsv", "participant_id,diagnosis", "sub-01,AD")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "details", "reason"),
    [
        ("acq-cspine_T1w", {}, "not of the brain"),
        ("acq-a_T1w", {"BodyPart": "CSPINE"}, "not of the brain"),
        ("acq-loc_T1w", {}, "a localiser"),
        ("acq-a_T1w", {"SeriesDescription": "AAHead_Scout"}, "a localiser"),
        ("acq-highres_T1w", {"shape": (400, 400, 80), "spacing": [0.5] * 3}, "part of the brain"),
        ("acq-a_T1w", {"shape": (176, 240, 120)}, "a smaller field of view"),
        ("acq-a_T1w", {"shape": (256, 256, 35), "spacing": (0.9, 0.9, 5)}, "thick slices"),
        ("acq-a_T1w", {"MRAcquisitionType": "2D"}, "a 2D sequence"),
        ("acq-fast_T1w", {"shape": (88, 120, 128), "spacing": (2, 2, 2)}, "larger voxels"),
        ("acq-a_T1w", {"shape": (176, 240, 256, 4)}, "not a readable 3D image"),
        ("acq-a_T1w", {"shape": (256, 256, 1)}, "not a readable 3D image"),
        ("acq-a_ce-gadovist_T1w", {}, "with contrast agent"),
        ("acq-aGad_T1w", {}, "with contrast agent"),
        ("acq-a_part-phase_T1w", {}, "not a magnitude image"),
        ("acq-a_inv-1_T1w", {}, "one inversion"),
        ("acq-a_space-MNI_T1w", {}, "a derived image"),
        ("acq-a_UNIT1", {}, "UNI"),
    ],
)
def test_the_3d_scan_of_the_brain_beats_what_comes_first_by_name(bids, name, details, reason):
    other, best = image(bids, name, **details), image(bids, "acq-mprage_T1w")
    imported = import_study(bids)
    assert column(imported, "path") == [str(best)]
    assert reason in reasons(imported)[other]


@pytest.mark.parametrize(
    "best_first",
    [
        ("rec-rms", "echo-1", "echo-2"),
        ("run-1", "echo-1_run-1", "echo-2_run-1"),
        ("rec-norm_run-1", "rec-norm_run-2", "rec-a_run-1", "rec-ND_run-1"),
        ("acq-z_run-1", "acq-a_run-2", "acq-a_run-10"),
        ("ce-none", "ce-gd"),
    ],
)
def test_versions_of_one_scan(bids, best_first):
    for entities in reversed(best_first):
        best = image(bids, f"{entities}_T1w")
        assert column(import_study(bids), "path") == [str(best)]


def test_a_damaged_file_is_not_chosen_and_a_damaged_sidecar_does_no_harm(bids):
    t1w(bids, "01", name="run-1_T1w.nii.gz").write_bytes(b"\x1f\x8b\x08 cut short")
    best = image(bids, "run-2_T1w", kind=nib.Nifti2Header)
    best.with_suffix(".json").write_text("[{")
    assert column(import_study(bids), "path") == [str(best)]


@pytest.mark.parametrize("name", ["T1w", "UNIT1"])
def test_a_sessions_only_t1_is_left_to_quality_control(bids, name):
    slab = image(bids, name, shape=(176, 10, 176))
    assert column(import_study(bids), "path") == [str(slab)]
