"""A label holds only for the visits that it was given at, and no one date decides for everyone."""

import pytest

from neurocae.cohort.importers import import_study
from tests.cohort.studies import adni_image, adnimerge, column, month, sessions, t1w, tsv, write


@pytest.mark.parametrize(
    "heading",
    [
        *("diagnosis_bl", "DX_bl", "DX.bl", "diagnosis_sc", "baseline_diagnosis", "group_baseline"),
        *("Diagnosis (baseline)", "Diagnosis at entry", "Research Group", "Group"),
    ],
)
def test_a_baseline_diagnosis_labels_only_the_baseline(tmp_path, heading):
    for subject, session in ((1, "sc"), (1, "M00"), (1, "M24"), (2, "M24")):
        t1w(tmp_path, f"ADNI901S000{subject}", session)
    rows = ["sub-ADNI901S0001,LMCI", "sub-ADNI901S0002,CN"]
    tsv(tmp_path / "participants.tsv", f"participant_id,{heading}", *rows)
    assert column(import_study(tmp_path)) == ["MCI", "MCI", "", ""]


@pytest.mark.parametrize(("first", "later"), [("01", "02"), ("pre", "post"), ("V2", "V10")])
def test_the_baseline_among_sessions_with_other_names(tmp_path, first, later):
    baseline = t1w(tmp_path, "01", first)
    for subject in ("01", "02"):
        t1w(tmp_path, subject, later)
    tsv(tmp_path / "participants.tsv", "participant_id,diagnosis_bl", "01,CN", "02,CN")
    cohort = import_study(tmp_path).cohort
    assert cohort.loc[cohort["diagnosis"] != "", "path"].tolist() == [str(baseline)]


def test_a_baseline_diagnosis_that_is_repeated_in_every_row(tmp_path):
    for session in ("M00", "M48"):
        t1w(tmp_path, "01", session)
    rows = ["ses-M00,MCI,70", "ses-M48,MCI,70"]
    sessions(tmp_path, "01", *rows, header="session_id,diagnosis_bl,age_bl")
    imported = import_study(tmp_path)
    assert (column(imported), column(imported, "age")) == (["MCI", ""], [70, 74])


def test_a_persons_latest_diagnosis_does_not_replace_the_one_at_baseline(tmp_path):
    t1w(tmp_path, "01", "M00")
    tsv(tmp_path / "participants.tsv", "participant_id,diagnosis,diagnosis_bl", "01,AD,MCI")
    assert column(import_study(tmp_path)) == ["MCI"]


@pytest.mark.parametrize("heading", ["research_group,notes", "diagnosis,diagnosis_bl"])
def test_a_column_that_follows_the_visits_labels_each_of_them(tmp_path, heading):
    for session in ("M00", "M12", "M24"):
        t1w(tmp_path, "01", session)
    rows = ["M00,CN,CN", "M12,CN,SCD", "M24,AD,AD"]
    sessions(tmp_path, "01", *rows, header=f"session_id,{heading}")
    assert column(import_study(tmp_path)) == ["NC", "NC", "AD"]


def staggered(root, name=lambda months: f"M{months:02}"):
    """An early converter, a recent one whose scan is too new to label, and controls."""
    histories = {"early": (0, "MCI", "AD"), "recent": (36, "MCI", "AD")}
    histories |= {f"z{start:02}": (start, "CN", "CN") for start in range(1, 36, 4)}
    for subject, (start, first, second) in histories.items():
        t1w(root, subject, name(0))
        rows = [f"{name(0)},{first},,{month(start)}", f"{name(12)},{second},,{month(start + 12)}"]
        sessions(root, subject, *rows)


@pytest.mark.parametrize("year", ["2021", "2101"])
@pytest.mark.parametrize("where", ["named", "numbered", "baseline", "participants"])
def test_a_mistyped_year_leaves_recent_scans_censored(tmp_path, year, where):
    staggered(tmp_path, *([lambda months: f"V{months}"] if where == "numbered" else []))
    table = tmp_path / "sub-z05/sub-z05_sessions.tsv"
    if where == "participants":
        table = tsv(tmp_path / "participants.tsv", "participant_id,date", f"z05,{year}-01-01")
    else:
        table.write_text(table.read_text().replace("2010" if where == "baseline" else "2011", year))
    imported = import_study(tmp_path)
    assert column(imported)[:2] == ["pMCI", "MCI"]
    assert any(note.startswith(f"{table}, row") and year in note for note in imported.notes)


@pytest.mark.parametrize("year", ["2021", "2101"])
def test_a_mistyped_year_in_adni_is_replaced_by_the_visits_schedule(tmp_path, year):
    histories = {"901_S_0001": {0: "MCI", 12: "Dementia"}, "901_S_0002": {0: "MCI", 13: "MCI"}}
    table = adnimerge(tmp_path, histories, ends=24)
    table.write_text(table.read_text().replace("2011-04", f"{year}-04"))
    for ptid in histories:
        adni_image(tmp_path, ptid)
    adni_image(tmp_path, "901_S_0002", month(13))
    imported = import_study(tmp_path)
    assert column(imported) == ["MCI", "MCI", "MCI"]
    assert any("the tables end on 2012-03-15" in note for note in imported.notes)


def test_a_postponed_visit_and_sessions_that_are_no_months_keep_their_dates(tmp_path):
    for subject in "123":
        t1w(tmp_path / "measured", subject, "M1")
        sessions(tmp_path / "measured", subject, f"M1,MCI,,{month(0)}", f"M2,MCI,,{month(40)}")
    assert column(import_study(tmp_path / "measured")) == ["sMCI"] * 3
    t1w(tmp_path / "late", "1", "M36")
    sessions(tmp_path / "late", "1", f"M00,CN,,{month(0)}", f"M36,CN,,{month(48)}")
    assert column(import_study(tmp_path / "late"), "date") == [str(month(48))]


def test_without_dates_pmci_needs_as_long_a_follow_up_as_smci(tmp_path):
    histories = [("M12,AD", "M36,AD"), ("M12,AD",), ("M12,MCI", "M36,MCI"), ("M12,MCI",)]
    for subject, later in enumerate(histories):
        t1w(tmp_path, subject, "M00")
        sessions(tmp_path, subject, "sc,MCI", "M00,MCI", *later, header="session_id,diagnosis")
    assert column(import_study(tmp_path)) == ["pMCI", "MCI", "sMCI", "MCI"]


def test_an_undated_scan_is_placed_by_a_dated_visit(tmp_path):
    staggered(tmp_path)
    for subject, start in (("early", 0), ("recent", 36)):
        sessions(tmp_path, subject, "M00,MCI,,", f"M12,AD,,{month(start + 12)}")
    assert column(import_study(tmp_path))[:2] == ["pMCI", "MCI"]


def test_a_scan_dated_in_the_future_is_left_out(tmp_path):
    adni_image(tmp_path, "901_S_0001")
    adni_image(tmp_path, "901_S_0001", "2101-03-15")
    write(tmp_path / "DXSUM.csv", "RID,EXAMDATE,DIAGNOSIS", f"1,{month(0)},1")
    assert "is in the future" in import_study(tmp_path).left_out[0].reason
