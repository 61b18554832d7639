"""The tutorial's results. test_pages.py checks that its commands parse."""

import io

import pandas as pd
import pytest

from tests.cohorts import command
from tests.docs.manual import Page

TUTORIAL = Page("docs/tutorial.md")


@pytest.mark.slow
def test_the_tutorial_ends_with_a_promoted_model(tmp_path):
    printed = {
        words[1]: command(*words, cwd=tmp_path).stdout
        for words in TUTORIAL.example_commands()
        if words != ["neurocae", "ui"]  # It runs until it is stopped.
    }
    shown_table, shown_predictions = TUTORIAL.blocks("csv")
    assert (tmp_path / "cohort.csv").read_text().startswith(shown_table)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(printed["predict"])),
        pd.read_csv(io.StringIO(shown_predictions)),
        atol=0.1,  # Training differs a little between CPUs.
    )
    assert "challenger, champion" in printed["models"]
