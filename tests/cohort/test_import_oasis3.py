import pytest

from neurocae.cohort.importers import import_study
from neurocae.support.errors import UserError
from tests.cohort.studies import column, reasons, t1w, tsv, write

ONE = "OAS39001"


def image(root, subject=ONE, day=100, name="T1w", folder="anat2/NIFTI"):
    file = f"sub-{subject}_sess-d{day:04}_{name}.nii.gz"
    return write(root / f"{subject}_MR_d{day:04}" / folder / file)


def ratings(root, histories):
    """`histories` gives each subject's CDR and dx1 by day."""
    rows = [
        f"{subject},{subject}_UDSb4_d{day:04},{day},{70 + day / 365.25:.2f},{cdr},{cause}"
        for subject, history in histories.items()
        for day, (cdr, cause) in history.items()
    ]
    header = "OASISID,OASIS_session_label,days_to_visit,age at visit,CDRTOT,dx1"
    return write(root / "OASIS3_UDSb4_cdr.csv", header, *rows)


def test_a_download_with_its_tables_in_a_folder_beside_it(tmp_path):
    scans = tmp_path / "scans"
    first, later = image(scans, name="run-01_T1w"), image(scans, day=1461, folder="anat1")
    others = [image(scans, name="run-02_T1w", folder="anat3"), image(scans, name="T2w")]
    image(scans, day=800)
    files = tmp_path / "OASIS3_data_files/scans"
    ratings(files / "UDSb4/csv", {ONE: {10: (0, "Cognitively normal"), 1500: (1, "AD Dementia")}})
    write(files / "demo/OASIS3_demographics.csv", "OASISID,AgeatEntry,GENDER", f"{ONE},70.0,2")
    imported = import_study(scans)
    assert imported.study == "OASIS-3"
    rows = imported.cohort[["subject", "session", "diagnosis", "age", "sex"]].to_numpy().tolist()
    assert rows == [
        [ONE, "d0100", "NC", 70.3, "F"],
        [ONE, "d0800", "", 72.2, "F"],
        [ONE, "d1461", "AD", 74.0, "F"],
    ]
    assert column(imported, "path")[::2] == [str(first), str(later)]
    assert reasons(imported).keys() == set(others)


@pytest.mark.parametrize(
    ("cdr", "cause", "expected"),
    [
        (0, "No dementia", "NC"),
        (0, ".", "NC"),
        (0.5, "", "AD"),
        (0.5, "AD dem w/CVD not contrib", "AD"),
        (2, "DAT", "AD"),
        (0.5, "uncertain dementia", "MCI"),
        (0.5, "0.5 in memory only", "MCI"),
        (0.5, "uncertain- possible NON AD dem", ""),
        (1, "DLBD- primary", ""),
        (1, "AD dem cannot be primary", ""),
        (0, "AD Dementia", ""),
        ("", "Cognitively normal", ""),
    ],
)
def test_the_rating_and_its_cause_give_the_label(tmp_path, cdr, cause, expected):
    image(tmp_path)
    ratings(tmp_path, {ONE: {100: (cdr, cause)}})
    assert column(import_study(tmp_path)) == [expected]


def test_progression_is_counted_in_days(tmp_path):
    mci, ad, lewy = (0.5, "uncertain dementia"), (1, "AD Dementia"), (1, "DLBD- primary")
    later = [{800: ad, 1200: ad}, {800: ad}, {1200: mci}, {500: lewy, 1200: mci}]
    histories = {f"OAS3900{n}": {-1: mci, 100: mci} | visits for n, visits in enumerate(later)}
    ratings(tmp_path, histories)
    for subject in histories:
        image(tmp_path, subject)
    assert column(import_study(tmp_path)) == ["pMCI", "MCI", "sMCI", "MCI"]


def test_the_older_clinical_table_and_the_minimum_age(tmp_path):
    image(tmp_path)
    header = "ADRC_ADRCCLINICALDATA ID,Subject,Date,Age,M/F,cdr,dx1,ageAtEntry"
    write(tmp_path / "export.csv", header, f"{ONE}_ClinicalData_d0090,{ONE},,,M,0,No dementia,50")
    assert column(import_study(tmp_path), "reason") == ["under 60 years old"]
    imported = import_study(tmp_path, min_age=0)
    assert (column(imported), column(imported, "sex")) == (["NC"], ["M"])


def test_downloaded_as_bids_a_person_has_the_same_id(tmp_path):
    t1w(tmp_path / "bids", ONE, "d0100")
    ratings(tmp_path, {ONE: {100: (1, "DAT")}})
    for expected in ("AD", "NC"):  # The dataset's own diagnoses come first, once it has any.
        imported = import_study(tmp_path / "bids")
        assert (column(imported, "subject"), column(imported)) == ([ONE], [expected])
        tsv(tmp_path / "bids/participants.tsv", "participant_id,diagnosis", f"sub-{ONE},CN")


def test_the_users_own_diagnoses_may_replace_the_ratings(tmp_path):
    image(tmp_path)
    with pytest.raises(UserError, match=r"OASIS-3 download with no clinical ratings.*--table"):
        import_study(tmp_path)
    write(tmp_path / "mine.csv", "subject,diagnosis", f"{ONE},pMCI")
    assert column(import_study(tmp_path)) == ["pMCI"]


@pytest.mark.parametrize("days", ["1300", "01300", "1300.0", '"1,300"', "1.300"])
def test_days_as_spreadsheets_write_them(tmp_path, days):
    image(tmp_path, day=1310)
    write(tmp_path / "cdr.csv", "OASISID,days_to_visit,CDRTOT", f"{ONE},{days},1")
    assert column(import_study(tmp_path)) == ["AD"]


def test_bad_rows_are_named(tmp_path):
    image(tmp_path)
    rows = [f"{ONE},0,0", f"{ONE},0,1", f"{ONE},soon,0", "9001,5,0", f"{ONE},9,7"]
    write(tmp_path / "OASIS3_UDSb4_cdr.csv", "OASISID,days_to_visit,CDRTOT", *rows)
    problems = r"(?s)row 3: two diagnoses.*row 4: 'soon'.*row 5: '9001'.*row 6: the CDR"
    with pytest.raises(UserError, match=problems):
        import_study(tmp_path)
