"""A model of AD, MCI and NC, from training to the server."""

import numpy as np
import pytest
import requests

from neurocae.config import Promotion
from neurocae.lifecycle.gate import promote
from tests.cohorts import blob_cohort, read_table, run
from tests.inference.test_serving import serving


def test_a_three_class_model_is_registered_gated_and_served(registered, mlflow_url, workdir):
    table = blob_cohort(workdir / "data", subjects=75, diagnoses=("NC", "MCI", "AD"))
    settings = [f"name={registered.name}", "tasks=ad_mci_nc", "cv.holdout=0.3"]
    out = run(table, workdir / "out", *settings)
    assert (out / "figures/ad_mci_nc-confusion.svg").exists()
    classes = read_table(out / "evaluation/classes.csv").query("model == 'nae' and split == 'cv'")
    assert list(classes["class"]) == ["AD", "MCI", "NC"]
    assert promote(registered.name, "ad_mci_nc", Promotion(min_subjects=3)).promoted

    run(table, workdir / "worse", *settings, "finetune={epochs: 1, learning_rate: 1.0e-9}")
    rival = promote(registered.name, "ad_mci_nc", Promotion(min_subjects=3))
    assert (rival.promoted, rival.champion) == (False, "1")

    held_out = read_table(out / "predictions.csv").query("model == 'nae' and split == 'holdout'")
    case = held_out.query("label == 'MCI'").iloc[0]
    scan = (table.parent / "scans" / f"{case['subject']}.nii").read_bytes()
    champion = f"models:/{registered.name}-ad_mci_nc@champion"
    with serving(workdir, champion, MLFLOW_TRACKING_URI=mlflow_url) as (url, _):
        (answer,) = requests.post(f"{url}/invocations", data=scan, timeout=120).json()[
            "predictions"
        ]
    columns = ["p_AD", "p_MCI", "p_NC"]
    served = [answer[column] for column in columns]
    np.testing.assert_allclose(served, case[columns].astype(float), atol=1e-4)
    assert sum(served) == pytest.approx(1)
