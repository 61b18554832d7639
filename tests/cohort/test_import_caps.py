import pytest

from neurocae.cli.cohort_commands import import_
from neurocae.cohort.importers import import_study
from neurocae.cohort.table import read_cohort
from tests.cohort.studies import column, reasons, sessions, t1w, tsv, write


def t1_linear(root, subject, session):
    """The whole image and the cropped one."""
    folder = root / f"subjects/sub-{subject}/ses-{session}/t1_linear"
    start = f"sub-{subject}_ses-{session}_T1w_space-MNI152NLin2009cSym"
    return [write(folder / f"{start}{crop}_res-1x1x1_T1w.nii.gz") for crop in ("", "_desc-Crop")]


def test_each_session_is_listed_once_with_the_labels_of_the_bids_beside_it(tmp_path):
    caps = tmp_path / "caps"
    whole, cropped = t1_linear(caps, "ADNI901S0007", "M000")
    gone, only = t1_linear(caps, "ADNI901S0007", "M036")
    gone.unlink()
    grey = write(whole.parents[1] / "t1/spm/sub-ADNI901S0007_ses-M000_T1w_segm-graymatter.nii")
    t1w(tmp_path / "bids", "ADNI901S0007", "M000")
    tsv(tmp_path / "bids/participants.tsv", "participant_id,sex", "sub-ADNI901S0007,F")
    sessions(tmp_path / "bids", "ADNI901S0007", "ses-M000,MCI,70,n/a", "ses-M036,AD,73,n/a")
    for source in (caps, caps / "subjects"):
        imported = import_study(source)
        assert imported.cohort.loc[:, "subject":"diagnosis"].to_numpy().tolist() == [
            ["901_S_0007", "M000", str(whole), "pMCI"],
            ["901_S_0007", "M036", str(only), "AD"],
        ]
        assert reasons(imported).keys() == {cropped, grey}


@pytest.mark.parametrize(("heading", "cell"), [("age", "70"), ("qc", "rejected")])
def test_a_table_in_the_folder_labels_it(tmp_path, heading, cell):
    whole, _ = t1_linear(tmp_path, "01", "M00")
    assert column(import_study(tmp_path / "subjects/sub-01")) == [""]
    tsv(tmp_path / "labels.tsv", f"participant_id,diagnosis,{heading}", f"sub-01,sMCI,{cell}")
    imported = import_study(tmp_path)
    assert (column(imported, "path"), column(imported)) == ([str(whole)], ["sMCI"])
    assert column(imported, heading) in ([70], ["rejected"])


def test_a_table_that_lists_each_scan_twice_is_corrected(tmp_path):
    images = {number: t1_linear(tmp_path / "caps", number, "M00") for number in "123"}
    tsv(tmp_path / "caps/labels.tsv", "participant_id,diagnosis", *(f"sub-{n},CN" for n in "123"))
    rows = [f"sub-1,{path},NC," for path in images["1"]]
    rows += [f"sub-2,{images['2'][0]},NC,rejected", f"sub-2,{images['2'][1]},NC,"]
    out = write(
        tmp_path / "cohort.csv", "subject,path,diagnosis,qc", *rows, f"sub-3,{images['3'][1]},AD,"
    )
    import_(tmp_path / "caps", out)
    assert read_cohort(out)[["path", "diagnosis", "qc"]].to_numpy().tolist() == [
        [str(images["1"][0]), "NC", ""],
        [str(images["2"][1]), "NC", ""],
        [str(images["3"][1]), "AD", ""],
    ]
