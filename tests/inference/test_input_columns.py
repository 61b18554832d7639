"""Covariates and confounds, from tables and other sources to the values that a model takes."""

from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from neurocae.cohort.columns import column_key
from neurocae.cohort.tasks import tasks_of
from neurocae.config import Settings
from neurocae.inference.input_columns import InputColumns, MissingColumnError
from neurocae.inference.listed_scan import ListedScan
from neurocae.inference.scan_listing import Wanted, list_scans
from neurocae.networks.table_inputs import TableInput
from neurocae.support.errors import UserError

TRAINING = {
    "MMSE": [20.0, 24.0, 28.0],
    "z": [-1.5, 0.0, 1.5],
    "tau (CSF)": [1.0, 2.0],
    "tau (PET)": [1.0, 2.0],
    "age": [60.0, 80.0],
    "sex": ["F", "M"],
    "site": ["Guys", "01", "1"],
    "diagnosis": ["NC", "AD"],
    "smoker": ["yes", "no", "none"],
}


def inputs_of(*names, other_fold=()):
    settings = Settings(covariates=names, targets={"y": {"column": "y"}})
    target = tasks_of(settings)["y"]
    description = SimpleNamespace(settings=settings, is_encoder=False, target=target)
    fitted = [TableInput.fit(pd.Series(TRAINING[name], name=column_key(name))) for name in names]
    specs = [SimpleNamespace(confounds=(), covariates=it) for it in (fitted, other_fold)]
    return InputColumns(description, specs)


def read(inputs, given, count=1):
    return inputs.read([ListedScan(Path("a.nii"))] * count, given, advice="Give it.")


def from_table(folder, inputs, *lines, given=None):
    (table := folder / "cohort.csv").write_text("\n".join(lines))
    wanted = Wanted(ages=True, inputs=inputs.names, given=inputs.select(given or {}))
    return inputs.read(list_scans([table, folder / "z.nii"], wanted=wanted), given or {}, advice="")


@pytest.mark.parametrize(
    ("name", "cell", "value"),
    [
        ("MMSE", "23,5", 23.5),
        ("z", -1, -1.0),
        ("age", "089Y", 89.0),
        ("sex", "female", "F"),
        ("site", "GUYS", "GUYS"),
        ("site", "1", "1"),
        ("diagnosis", "CN", "nc"),
        ("smoker", True, "yes"),
        ("smoker", "none", "none"),
    ],
)
def test_the_spellings_of_training_are_known(name, cell, value):
    (scan,) = read(inputs := inputs_of(name), {name.upper(): cell})
    assert (scan.values, scan.rejection) == ({column_key(name): value}, "")
    assert not inputs.warning(scan.values)


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [
        ("MMSE", None, "MMSE, which is missing."),
        ("MMSE", -4, "'-4' counts as missing"),
        ("MMSE", "high", "'high' is not a number"),
        ("MMSE", "inf", "not a number"),
        ("MMSE", 1e39, "cannot be 1e+39"),
        ("MMSE", "1,234", "decimal comma"),
        ("age", 200, "from 0 to 130"),
        ("sex", "Q", "Unknown sex"),
        ("site", "?", "missing"),
    ],
)
def test_a_bad_value_rejects_only_its_scan(name, cell, words):
    bad, good = read(inputs_of(name), {name: [cell, TRAINING[name][0]]}, count=2)
    assert words in bad.rejection and not good.rejection


def test_new_categories_and_distant_numbers_get_a_warning():
    other_fold = [TableInput.fit(pd.Series(["IOP"], name="site"))]
    inputs = inputs_of("site", "MMSE", other_fold=other_fold)
    usual, odd = read(inputs, {"site": ["IOP", "Leeds"], "MMSE": [30, 99]}, count=2)
    assert not inputs.warning(usual.values) and not odd.rejection
    assert "'Leeds' is none of those" in (warning := inputs.warning(odd.values))
    assert "MMSE is 99, against a mean of 24" in warning


def test_a_table_comes_before_given_values_and_a_bad_age_stops_no_other_scan(tmp_path):
    lines = "PTID,file,Age (years),Gender", "a,a.nii,70,M", "b,b.nii,old,F", "c,c.nii,71,"
    inputs, given = inputs_of("age", "sex", "site"), {"centre": "Guys", "sex": "F"}
    first, second, third, file = from_table(tmp_path, inputs, *lines, given=given)
    assert (first.values, first.age) == ({"age": 70, "sex": "M", "site": "Guys"}, 70)
    assert "'old'" in second.rejection and "sex, which is missing" in third.rejection
    assert "age, which is missing" in file.rejection


@pytest.mark.parametrize("header", ["subject,path,other", "subject,path,MMSE"])
def test_a_table_without_the_values_is_an_error(tmp_path, header):
    with pytest.raises(MissingColumnError, match=r"MMSE, but .*cohort\.csv has no such column"):
        from_table(tmp_path, inputs_of("MMSE"), header, "a,a.nii,")


def test_one_column_does_not_serve_for_two(tmp_path):
    inputs = inputs_of("tau (CSF)", "tau (PET)")
    with pytest.raises(MissingColumnError, match=r"tau \(CSF\)\. Give it"):
        read(inputs, {"tau (PET)": 1})
    with pytest.raises(MissingColumnError, match=r"tau \(CSF\), but"):
        from_table(tmp_path, inputs, "subject,path,tau (PET)", "a,a.nii,1")


def test_a_list_has_a_value_for_each_scan():
    with pytest.raises(UserError, match="a list of 3"):
        read(inputs_of("MMSE"), {"MMSE": [20, 21]}, count=3)


def test_a_study_folder_gives_its_own_ages(tmp_path):
    for subject in ("sub-01", "sub-02"):
        (folder := tmp_path / subject / "anat").mkdir(parents=True)
        (folder / f"{subject}_T1w.nii").write_bytes(subject.encode() * 100)
    rows = "participant_id\tdiagnosis\tage\nsub-01\tAD\t71\nsub-02\tNC\tn/a\n"
    (tmp_path / "participants.tsv").write_text(rows)
    known, unknown = inputs_of("age").read(list_scans([tmp_path]), {}, advice="")
    assert known.values == {"age": 71} and "missing" in unknown.rejection
