"""A command that has nothing to do does not wait for the heavy libraries."""

import sys

from tests.cohorts import QUICK, blob_cohort, command, run, set_options

LISTING_ITS_IMPORTS = """
import atexit, sys
from neurocae.cli.app import main
atexit.register(lambda: print(*sys.modules))
main()
"""


def test_finished_steps_import_only_what_checks_them(workdir):
    table = blob_cohort(workdir / "data", subjects=20, diagnoses=("NC", "AD"))
    run(table, workdir / "out", until="finetune")

    def imported(step):
        arguments = step, table, "--out=out", *set_options(*QUICK)
        done = command(sys.executable, "-c", LISTING_ITS_IMPORTS, *arguments, cwd=workdir)
        return {"mlflow", "torch", "sklearn", "matplotlib", "scipy.stats"} & set(
            done.stdout.split()
        )

    assert imported("plan") == set()
    assert imported("finetune") == {"mlflow"}
