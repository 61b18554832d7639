import nibabel as nib
import numpy as np
import pytest

from neurocae.cli.cohort_commands import DEMO_SUBJECTS
from neurocae.cohort.phantom import simulate_head
from neurocae.cohort.simulate import simulate_cohort
from neurocae.cohort.splits import in_holdout
from neurocae.cohort.table import read_cohort
from neurocae.support.errors import UserError


def test_atrophy_darkens_the_hippocampus_and_amygdala_and_nothing_else():
    heads = [simulate_head(seed=3, atrophy=atrophy) for atrophy in (0, 0.25, 0.65, 1)]
    volumes = [head.image.get_fdata() for head in heads]
    assert np.all(np.diff([volume.sum() for volume in volumes]) < 0)
    changed = np.argwhere(volumes[0] - volumes[-1] > 0.05 * volumes[0].max())
    mni = nib.affines.apply_affine(
        np.linalg.inv(heads[0].to_scanner) @ heads[0].image.affine, changed
    )
    assert len(mni) > 200
    assert np.all(
        (np.abs(mni[:, 0]) < 48) & (mni[:, 1] > -48) & (mni[:, 1] < 12) & (mni[:, 2] < 18)
    )


def test_the_demo_has_five_hold_out_subjects_in_each_class(tmp_path):
    cohort = read_cohort(simulate_cohort(tmp_path, subjects=DEMO_SUBJECTS, seed=0, voxel_mm=12))
    held_out = cohort[[in_holdout(subject, 0.2) for subject in cohort["subject"]]]
    assert held_out["diagnosis"].value_counts()[["NC", "sMCI", "pMCI", "AD"]].min() >= 5
    assert cohort["simulated"].all()


def test_a_larger_cohort_extends_a_smaller_one_and_effect_changes_only_the_patients(tmp_path):
    def files(name, **options):
        cohort = read_cohort(simulate_cohort(tmp_path / name, seed=1, voxel_mm=6, **options))
        return {
            (row.subject, row.diagnosis): nib.load(row.path).get_fdata().tobytes()
            for row in cohort.itertuples()
        }

    small, large, null = (
        files("a", subjects=6),
        files("b", subjects=8),
        files("c", subjects=6, effect=0),
    )
    assert small.items() <= large.items()
    assert {key[1] for key in small if small[key] == null[key]} == {"NC"}


def test_a_real_table_is_never_overwritten(tmp_path):
    (tmp_path / "cohort.csv").write_text("subject;path;diagnosis\n")
    with pytest.raises(UserError, match="not a simulated cohort"):
        simulate_cohort(tmp_path, subjects=2, seed=0)
