"""The researcher's path and the Python examples, as the manual has them, in one working folder.

The tests go on from each other's state. The scans are tiny, and a params.yaml says so.
"""

import io
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from neurocae.cli.app import main
from neurocae.tracking.registry import Registry
from tests.cohort.studies import adni_image, adnimerge
from tests.cohorts import DARKENING, QUICK, blob_cohort, read_table, write_blob
from tests.docs.manual import PAGES, SHELL, Page

MODEL = "neurocae-ad_vs_nc"
# Servers run until they are stopped; tests/inference starts them on ports of its own.
NOT_TYPED = ("neurocae ui", "neurocae serve ", "curl ")
WALKED = ("promotion-and-serving", "prediction", "external-validation", "saliency", "networks")


def download(subjects):
    """An ADNI folder, in which every second subject is ill."""
    histories = {f"901_S_{n:04d}": {0: "Dementia" if n % 2 else "CN"} for n in range(subjects)}
    for number, ptid in enumerate(histories):
        image = adni_image(Path(), ptid, image=number + 1)
        write_blob(image, seed=number, darkening=DARKENING["AD"] * (number % 2))
    adnimerge(Path("ADNI"), histories)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    settings = {key: yaml.safe_load(value) for key, value in (it.split("=") for it in QUICK)}
    (folder / "params.yaml").write_text(yaml.safe_dump(settings))
    for name in ("scan.nii.gz", "a.nii.gz"):
        write_blob(folder / name, seed=1000, darkening=DARKENING["AD"])
    write_blob(folder / "b.nii.gz", seed=1001)
    return folder


@pytest.fixture
def follow(folder, monkeypatch, capsys):
    """`follow(page, text)` types the page's block that has `text`, and gives what it printed."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [*sys.path])  # MLflow puts a loaded model's code there.

    def type_block(page, text):
        (block,) = (block for block in page.blocks(*SHELL) if text in block)
        for program, *arguments in page.commands(block):
            if program == "export":
                for name, value in (it.replace("$PWD", str(folder)).split("=") for it in arguments):
                    monkeypatch.setenv(name, value)
                monkeypatch.syspath_prepend(os.environ["PYTHONPATH"])
            elif not " ".join([program, *arguments]).startswith(NOT_TYPED):
                assert program == "neurocae"
                monkeypatch.setattr(sys, "argv", [program, *arguments])
                with pytest.raises(SystemExit) as stopped:
                    main()
                assert stopped.value.code == 0, (arguments, capsys.readouterr().err)
        return capsys.readouterr().out

    return type_block


def python_examples(page):
    """The variables that each leaves behind."""
    for block in page.blocks("python"):
        exec(compile(block, page.name, "exec"), variables := {})
        yield variables


def test_the_readme_leads_from_a_download_to_a_champion_and_again_next_month(follow):
    for version, subjects in [("1", 60), ("2", 64)]:
        download(subjects)
        printed = follow(PAGES[0], "neurocae import")
        assert pd.read_csv(io.StringIO(printed))["prediction"].tolist() == ["AD"]
        assert Registry().aliases(MODEL)["champion"] == version


def test_promotion_and_serving(follow):
    page = Page("docs/promotion-and-serving.md")
    assert MODEL in follow(page, "neurocae rollback")
    assert Registry().aliases(MODEL)["champion"] == "1"


def test_prediction(follow):
    page = Page("docs/prediction.md")
    follow(page, "--report")
    assert len(list(Path("pages").glob("*.html"))) == 1
    ours, mlflows = (example["table"] for example in python_examples(page))
    assert ours["prediction"].tolist() == ["AD", "NC"]
    assert mlflows["p_AD"][0] == pytest.approx(ours["p_AD"][0], abs=1e-6)


def test_external_validation(follow):
    page = Page("docs/external-validation.md")
    table = blob_cohort(Path("oasis"), subjects=12, diagnoses=("NC", "AD"))
    for number, row in read_table(table).iterrows():  # Images that no model has seen.
        write_blob(table.parent / row.path, seed=2000 + number, darkening=DARKENING[row.diagnosis])
    follow(page, "neurocae test")
    assert Path("oasis-test/report.html").exists()
    (example,) = python_examples(page)
    assert example["metrics"]["auc"]["value"] > 0.9


def test_the_saliency_of_one_scan(follow):
    shutil.rmtree("maps")
    follow(Page("docs/saliency.md"), "neurocae predict")
    assert list(Path("maps").rglob("*occlusion*.nii.gz"))


def test_a_network_of_your_own(follow):
    page = Page("docs/networks.md")
    (source,) = page.blocks("python")
    Path("lab_nets.py").write_text(source)
    follow(page, "lab_nets.Small")
    assert "lab_nets.Small" in set(read_table("out/predictions.csv")["model"])


def test_no_other_page_has_a_python_example():
    with_examples = {page.path.stem for page in PAGES if page.blocks("python")}
    assert with_examples <= {*WALKED, "your-question"}, "follow the new example here"
