import html
import re
from pathlib import Path

import pandas as pd
import pytest

from neurocae.imaging.quality import CHECKS, UNCHECKED_MEASURES
from neurocae.report import quality_page
from neurocae.report.quality_page import rank_scans

# Of all these, the coarse voxels are nearest to their limit.
USUAL = {"voxel_mm": 6.0, "tissue_order": 0.92, "coverage": 1.0, "tilt": 5.0, "scale": 0.95}


def measures_of(**changes):
    return pd.DataFrame([USUAL | change for change in changes.values()], index=list(changes))


def page_of(measures, overlays=None, folder=Path()):
    scans = pd.DataFrame({"subject": measures.index, "status": "ok", "simulated": False, "row": 1})
    scans[["session", "diagnosis", "reason", "qc"]] = ""
    overlays = overlays or [None] * len(scans)
    page = quality_page.quality_page(
        scans, measures.reset_index(drop=True), overlays, folder=folder
    )
    return html.unescape(page)


def test_a_weakness_common_to_all_scans_does_not_hide_a_scans_fault():
    measures = measures_of(
        best={"tissue_order": 0.95, "tilt": 2, "voxel_mm": 6.000001},
        usual={},
        large={"scale": 1.05},
        tilted={"tilt": 23},
        cut={"coverage": 0.984},
    )
    page = page_of(measures)

    assert re.findall(r"<strong>(\w+)<", page) == ["cut", "tilted", "large", "usual", "best"]
    assert re.findall(r"Weakest: <a [^>]+>(\w+)</a> (\S+) <small>\(limit: ([^;]+)", page)[:3] == [
        (
            "coverage",
            "0.984",
            f"at least {next(c.limit for c in CHECKS if c.measure == 'coverage')}",
        ),
        ("tilt", "23", "at most 65"),
        ("scale", "1.05", "at most 1.25"),
    ]
    assert rank_scans(measures).loc["tilted", "quality"] == pytest.approx((65 - 23) / (65 - 5))


def test_coarse_voxels_count_where_they_are_the_exception():
    ranking = rank_scans(measures_of(a={"voxel_mm": 1}, b={"voxel_mm": 1, "tilt": 20}, coarse={}))
    assert ranking["rank"].to_dict() == {"coarse": 0, "b": 1, "a": 2}
    assert ranking.loc["coarse", "weakest"] == "voxel_mm"


def test_the_weakest_of_a_rejected_scan_is_the_one_that_its_reason_names():
    ranking = rank_scans(measures_of(t2={"tissue_order": 0.6, "scale": 3}, usual={}))
    assert ranking.loc["t2", "weakest"] == "tissue_order"
    assert ranking.loc["t2", "quality"] < 0


def test_a_single_scan_and_scans_without_measures_are_ranked():
    assert rank_scans(measures_of(only={})).loc["only", "weakest"] == "voxel_mm"
    ranking = rank_scans(pd.DataFrame([USUAL, {}]))
    assert list(ranking["rank"]) == [1, 0]
    assert "Weakest" not in page_of(pd.DataFrame([{}, {}], index=["a", "b"]))


def test_the_limit_on_voxels_is_not_held_against_unregistered_scans():
    ranking = rank_scans(pd.DataFrame({"smoothness": [0.9, 0.5], "voxel_mm": [10, 1]}))
    assert list(ranking["weakest"]) == ["smoothness"] * 2
    assert list(ranking["rank"]) == [1, 0]


def test_every_measure_is_explained():
    meanings = {check.measure: check.meaning for check in CHECKS} | UNCHECKED_MEASURES
    page = page_of(pd.DataFrame(dict.fromkeys(meanings, 1.0), index=["a"]))
    for name, meaning in meanings.items():
        assert meaning and re.search(f'<tr id="{name}">.*{re.escape(meaning)}', page)
    assert "at least 0.68, at most 1.25" in page


def test_only_the_worst_pictures_are_embedded_in_a_long_page(tmp_path, monkeypatch):
    monkeypatch.setattr(quality_page, "_MAX_EMBEDDED", 1)
    measures = measures_of(best={"tilt": 1}, worst={"tilt": 30}, middle={"tilt": 10})
    overlays = [tmp_path / f"{name}.jpg" for name in measures.index]
    overlays[1].write_bytes(b"abc")

    page = page_of(measures, overlays, tmp_path / "preprocessed")

    sources = re.findall(r'<img [^>]*src="([^"]+)"', page)
    assert sources == ["data:image/jpeg;base64,YWJj", "../middle.jpg", "../best.jpg"]
