"""Users' names stay text through a run, the gate and a prediction."""

import csv
import html
import io
import os
import sys

import pytest

from neurocae.cli.app import main
from neurocae.cohort.splits import in_holdout
from neurocae.support.table_io import read_csv, unquote_formula
from tests.cohorts import QUICK, blob_cohort, read_table, set_options

NAMES = ["../x", "=1+1", "<script>", "a'b", "Zoë 7", "$x^$", "[/b]", "-rf", "007", "NA", '"a",b']
FOLDER = "-rf a'b [b] $x^$ Zoë #1 5% <script>"
HOLDOUT = 0.4


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Each name is a subject, a session, a site and a file; with a digit added, a rejected scan."""
    table = blob_cohort(tmp_path / FOLDER, subjects=44, diagnoses=("NC", "AD"))
    monkeypatch.chdir(table.parent)
    rows = read_table(table).assign(qc="")
    for at, name in enumerate([*NAMES, *(f"{name}2" for name in NAMES[:7])]):
        file = f"{name.replace('/', '')}.nii"
        (table.parent / rows.at[at, "path"]).rename(file)
        rows.loc[at, ["subject", "path", "qc"]] = name, file, "rejected" * (name not in NAMES)
    odd = [NAMES[at // 2 % 7] for at in range(len(rows))]
    rows.assign(session=odd, site=odd).to_csv(table, index=False)
    return rows


@pytest.mark.parametrize("name", ["a?b", "a%41"])
def test_a_working_folder_that_mlflow_would_take_for_another(name, neurocae, workdir, monkeypatch):
    (workdir / name).mkdir()
    monkeypatch.chdir(name)
    code, said = neurocae("models")
    assert (code, "would write to another folder" in said) == (2, True)
    assert list(workdir.rglob("*")) == [workdir / name]


def test_through_run_promote_and_predict(study, tmp_path, monkeypatch, capsys):
    def neurocae(*arguments):
        monkeypatch.setattr(sys, "argv", ["neurocae", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        shown = capsys.readouterr()
        assert stopped.value.code == 0, shown.err
        return shown

    monkeypatch.setattr("signal.signal", lambda *_: None)
    settings = set_options(*QUICK, f"cv.holdout={HOLDOUT}", "promotion.min_subjects=2")
    assert FOLDER in neurocae("run", "cohort.csv", f"--out={FOLDER}", *settings).err
    out = tmp_path / FOLDER / FOLDER
    assert set(NAMES) <= set(read_csv(out / "predictions.csv")["subject"])
    for page in out.rglob("*.html"):
        assert "<script>" not in page.read_text(), page
    for page in ("report.html", "preprocessed/qc.html"):
        text = html.unescape((out / page).read_text())
        assert [name for name in NAMES[:7] if f"{name}2" not in text] == []

    held_out = {name for name in NAMES if in_holdout(name, HOLDOUT)}
    assert len(held_out) >= 3
    assert held_out <= set(read_csv(out / "models/ad_vs_nc/holdout.csv")["subject"])
    assert "version 1, promoted" in neurocae("promote", "ad_vs_nc", *settings).err
    assert "champion" in neurocae("models").out

    files = list(study["path"][: len(NAMES)])
    model = "models:/neurocae-ad_vs_nc@champion"
    shown = neurocae("predict", model, "--saliency=maps", "--", *files, os.fsdecode(b"Zo\xeb"))
    _, *rows, latin_1 = csv.reader(io.StringIO(shown.out))
    assert [(unquote_formula(row[0]), row[1]) for row in rows] == [(file, "ok") for file in files]
    assert latin_1[:2] == ["Zo\\udceb", "rejected"]
    assert all(f"{file}: saliency in maps/" in shown.err for file in files)
    assert len(list((out.parent / "maps").iterdir())) == len(files)

    for text in [shown.out, *(file.read_text() for file in out.rglob("*.csv"))]:
        cells = {cell for row in csv.reader(io.StringIO(text)) for cell in row}
        assert not [cell for cell in cells if cell.startswith(("=", "-rf"))]
    assert [entry.name for entry in tmp_path.iterdir()] == [FOLDER]
