"""`--fold K`: processes that train side by side into one folder."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from neurocae.execution.folder_checks import fold_lock
from tests.cohorts import QUICK, blob_cohort, command, set_options


@pytest.mark.slow
def test_folds_side_by_side_give_the_results_of_one_run(workdir, finished):
    def run(*options):
        arguments = "run", finished.table, "--out=out", *set_options(*QUICK), *options
        return command("neurocae", *arguments, cwd=workdir).stderr

    with ThreadPoolExecutor(2) as pool:
        said = list(pool.map(run, ["--fold=0", "--fold=1"]))
    assert all("3 of 3 fits are still to do" in words for words in said)
    assert not (workdir / "mlflow.db").exists()
    assert "0 of 6 fits are still to do" in run()
    ours, theirs = (out / "predictions.csv" for out in (workdir / "out", finished.out))
    assert ours.read_text() == theirs.read_text()


def test_while_a_fold_trains_only_another_fold_of_the_same_plan_may_join(workdir, neurocae):
    table = blob_cohort(workdir / "data", subjects=20, diagnoses=("NC", "AD"))
    arguments = "run", table, "--out=out", *set_options(*QUICK)
    assert neurocae(*arguments, "--fold=0")[0] == 0
    with fold_lock(workdir / "out", 0):
        for options, words in [
            ([], "Another run is using"),
            (["--fold=0"], "Another process is training fold 0"),
            (["--fold=1", "--set=seed=1"], "with other data, settings or code"),
            (["--fold=2"], "from 0 to 1"),
        ]:
            code, said = neurocae(*arguments, *options)
            assert code == 2 and words in said
        code, said = neurocae(*arguments, "--fold=1")
    assert code == 0 and "2 of 2 fits are still to do" in said
