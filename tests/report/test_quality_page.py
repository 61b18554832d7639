import re

import pandas as pd

from neurocae.report import quality_page


def test_only_the_worst_pictures_are_inside_a_long_page(tmp_path, monkeypatch):
    monkeypatch.setattr(quality_page, "_MOST_EMBEDDED", 1)
    names = ["best", "worst", "middle"]
    overlays = [tmp_path / f"{name}.jpg" for name in names]
    overlays[1].write_bytes(b"abc")
    scans = pd.DataFrame({"subject": names, "status": "ok", "simulated": False, "row": 1})
    scans[["session", "diagnosis", "reason", "qc"]] = ""
    measures = pd.DataFrame({"quality": [0.9, 0.1, 0.5]})

    page = quality_page.quality_page(scans, measures, overlays, folder=tmp_path / "preprocessed")

    sources = re.findall(r'<img [^>]*src="([^"]+)"', page)
    assert sources == ["data:image/jpeg;base64,YWJj", "../middle.jpg", "../best.jpg"]
