"""The tutorial's results, checked from the wheel. test_pages.py checks that its commands parse."""

import io

import pandas as pd

from tests.docs.manual import Page

TUTORIAL = Page("docs/tutorial.md")


def check_the_tutorial(run, folder):
    printed = {
        words[1]: run(*words, cwd=folder)
        for words in TUTORIAL.example_commands()
        if words != ["neurocae", "ui"]  # It runs until it is stopped.
    }
    shown_table, shown_predictions = TUTORIAL.blocks("csv")
    assert (folder / "cohort.csv").read_text().startswith(shown_table)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(printed["predict"])),
        pd.read_csv(io.StringIO(shown_predictions)),
        atol=0.1,  # Training differs a little between CPUs.
    )
    assert "challenger, champion" in printed["models"]
