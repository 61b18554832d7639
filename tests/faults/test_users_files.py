"""What neurocae did not write, it leaves alone; nor do two runs share a folder."""

from pathlib import Path

import pytest

from neurocae.storage.versioned_data import make_study_folder
from neurocae.support.files import atomic_file
from neurocae.training.optimiser import Optimiser
from tests.faults.outcomes import statuses
from tests.faults.processes import before, forked

MINE = b"mine \xff\r\nwithout a last newline"


def plant(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(MINE)
    return lambda: all(Path(name).read_bytes() == MINE for name in names)


def test_a_second_run_is_turned_away_and_leaves_the_firsts_files_alone(options):
    def meanwhile(patch):
        def start_another(*_):
            patch.undo()
            with atomic_file(Path("out/cache/being-written")) as temporary:
                temporary.touch()
                print(forked("plan", *options))

        before(patch, Optimiser, "step", start_another)

    ending = forked("pretrain", *options, fault=meanwhile)
    assert ending.told(0, "status=2, said='Another run is using out"), ending
    assert statuses() == {"FINISHED"}


def test_files_beside_ours_outlive_a_run_with_other_settings(options, finished_copy):
    folders = {file.parent for file in Path("out").rglob("*") if "cache" not in file.parts}
    intact = plant(*(f / name for f in folders for name in ("notes.txt", ".partial-notes")))
    assert forked("run", *options, "--set=tasks=[ad_vs_nc]").told(0)
    assert not Path("out/models/pmci_vs_smci/fold-0.safetensors").exists()
    assert intact()


@pytest.mark.parametrize(
    "name",
    ["cache/lock", "cache/work/a", "receipts/plan.json", "preprocessed/qc.csv", "plan/params.yaml"],
)
def test_a_file_with_one_of_our_names_stops_the_run(options, name):
    intact = plant(f"out/{name}")
    assert forked("plan", *options).told(2, "is in the way")
    assert intact()


def test_a_link_with_one_of_our_names_stops_the_run(options):
    Path("out").mkdir()
    Path("out/splits.csv").symlink_to("../unmounted/splits.csv")
    assert forked("plan", *options).told(2, "splits.csv is in the way")
    assert Path("out/splits.csv").is_symlink()


def test_a_folder_from_before_there_were_marks_is_still_ours(options, finished_copy):
    next(Path("out/receipts").glob("folder-*")).unlink()
    assert forked("plan", *options).told(0)


def test_reproduce_does_not_check_out_over_a_folder(options, finished_copy):
    intact = plant("again/cache/study/thesis.tex")
    ending = forked("reproduce", "models:/neurocae-pmci_vs_smci/1", "--out=again")
    assert ending.told(2, "again/cache is in the way") and intact()


def test_saliency_maps_go_beside_what_is_there(undisturbed, workdir):
    intact = plant("maps/s000.nii", "maps/s000-saliency-native.nii.gz")
    model, scan = undisturbed.folder / "out/models/pmci_vs_smci", "scans/s000.nii"
    assert forked("predict", model, undisturbed.table.parent / scan, "--saliency=maps").told(0)
    assert intact() and len(list(Path("maps").iterdir())) == 3


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["simulate", "."], "cohort.csv"),
        (["simulate", ".", "--voxel=4"], "scans/sim0-0001.nii.gz"),
        (["demo", "."], "data/cohort.csv"),
    ],
)
def test_a_simulation_replaces_nothing_of_the_users(workdir, arguments, name):
    intact = plant(name)
    assert forked(*arguments).told(2, name, "Choose another folder") and intact()


def test_a_table_with_a_simulated_column_may_still_be_the_users(workdir):
    text = "subject,path,diagnosis,age,sex,simulated\nann,scans/ann.nii,NC,70,F,no\n"
    Path("cohort.csv").write_text(text)
    assert forked("simulate", ".", "--subjects=1").told(2, "not a simulated cohort")
    assert Path("cohort.csv").read_text() == text


def test_import_keeps_a_file_that_is_no_cohort_table(undisturbed, workdir):
    intact = plant("cohort.csv")
    ending = forked("import", undisturbed.table.parent, f"--table={undisturbed.table}")
    assert ending.told(2, "is left as it is") and intact()


def test_init_keeps_settings_and_only_adds_to_ignore_files(workdir):
    intact = plant("params.yaml", "dvc.yaml")
    plant(".gitignore")
    Path(".dvc").mkdir()
    for _ in range(2):
        make_study_folder(workdir, {"params.yaml": "", "dvc.yaml": ""})
    assert intact()
    assert Path(".gitignore").read_bytes().startswith(MINE + b"\n/data\n")
    assert Path(".gitignore").read_bytes().count(b"/data") == 1
