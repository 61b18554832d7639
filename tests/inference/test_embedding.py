import io

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import neurocae
from neurocae.cli.app import app
from neurocae.inference.embedding import pooled, pooled_grid
from neurocae.inference.uploads import embed_uploads
from tests.cohorts import run
from tests.questions import question_cohort


@pytest.mark.parametrize(
    ("channels", "grid", "expected"),
    [(4, (40, 48, 40), [7, 9, 8]), (8, (2, 3, 2), [2, 3, 2]), (4096, (3, 4, 3), [1, 1, 1])],
)
def test_the_grid_is_as_fine_as_a_table_allows(channels, grid, expected):
    assert pooled_grid(channels, grid) == expected


def test_features_are_means_channel_by_channel():
    code = torch.arange(1024 * 4.0).view(1, 1024, 4, 1, 1)
    assert list(pooled(code)[:4]) == [0.5, 2.5, 4.5, 6.5]


def test_an_encoder_gives_features_and_no_prediction(workdir):
    table = question_cohort(workdir / "data", subjects=24)
    folder = str(run(table, workdir / "out", "tasks=[]") / "models/encoder")
    result = CliRunner().invoke(app, ["embed", folder, str(table), "no.nii"])
    assert result.stdout.startswith("path,status,reason,subject,session,feature_0,feature_1,")
    features = pd.read_csv(io.StringIO(result.stdout)).filter(like="feature_").to_numpy()
    assert np.isnan(features[-1]).all() and features.shape[1] <= 2048
    ill = pd.read_csv(table)["amyloid"] == "positive"
    spread = features[:-1].std(axis=0)
    gap = features[:-1][ill].mean(axis=0) - features[:-1][~ill].mean(axis=0)
    assert (abs(gap) > 1.7 * spread + 1e-3).any()

    model, scan = neurocae.load_model(folder), table.parent / "scans/s001.nii"
    for rows in (model.embed(scan), embed_uploads(model, [scan.read_bytes()])):
        assert list(rows.filter(like="feature_").iloc[0]) == pytest.approx(list(features[1]))
    assert model.embed("no.nii").shape == (1, 5 + features.shape[1])

    for arguments in (["predict", folder, str(scan)], ["serve", folder]):
        assert "neurocae embed" in str(CliRunner().invoke(app, arguments).exception)
