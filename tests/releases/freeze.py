"""Record what a release stores, from simulated data. Run it once, with that release installed:

    python tests/releases/freeze.py /study

The work folder must not exist. MLflow stores its path, so give one that tells of no machine.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pandas as pd

TARGET = Path(__file__).resolve().parent / version("neurocae")
STUDY = [
    "preprocess.shape=[24,32,24]",
    "cv.folds=2",
    "cv.holdout=0.25",
    "tasks=ad_vs_nc",
    "finetune.epochs=20",
    "saliency.methods=[gradient]",
    "promotion.min_subjects=3",
    "promotion.margin=0.2",
]
MODELS = {
    "tcae": [],
    "icae": ["models=icae", "preprocess.registration=diffeomorphic"],
    "batch-norm": ["models=korolev", "training.width=0.125"],
    "three-classes": ["models=cae", "tasks=ad_mci_nc", "preprocess.input=grey_matter"],
}


def neurocae(*arguments, settings=(), **variables):
    command = [sys.executable, "-m", "neurocae", *arguments, *(f"--set={it}" for it in settings)]
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def pack(name, *paths):
    def anonymous(entry):
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    with tarfile.open(TARGET / f"{name}.tar.xz", "w:xz", preset=9) as archive:
        for path in paths:
            archive.add(path, filter=anonymous)


def freeze_study():
    """Version 1 is promoted, replaced by version 2, and restored by a rollback."""
    neurocae("init", settings=STUDY)
    neurocae("simulate", "data", "--subjects=96", "--voxel=4", "--effect=2")
    everyone = pd.read_csv("data/cohort.csv")
    everyone.head(56).to_csv("data/four-classes.csv", index=False)
    everyone[everyone["diagnosis"].isin(["AD", "NC"])].to_csv("data/cohort.csv", index=False)
    for settings in (["finetune.epochs=15"], []):
        neurocae("run", "data/cohort.csv", "--out=out", settings=settings)
        neurocae("promote", "ad_vs_nc")
    neurocae("rollback", "ad_vs_nc", "--reason=A trial of the rollback.")
    pack("study", "out", "mlflow.db", "mlruns")
    for name in ("params.yaml", "dvc.yaml", "data/cohort.csv"):
        shutil.copy(name, TARGET)


def freeze_imported_table():
    people = pd.read_csv("data/cohort.csv").head(4)
    for number, path in enumerate(people["path"], 1):
        folder = Path(f"bids/sub-0{number}/ses-M00/anat")
        folder.mkdir(parents=True)
        shutil.copy(f"data/{path}", folder / f"sub-0{number}_ses-M00_T1w.nii.gz")
    people["participant_id"] = [f"sub-0{number}" for number in range(1, 5)]
    columns = ["participant_id", "diagnosis", "age", "sex"]
    people[columns].to_csv("bids/participants.tsv", sep="\t", index=False)
    neurocae("import", "bids", "--out=imported.csv")
    shutil.copy("imported.csv", TARGET)


def freeze_models():
    """Each with three scans that it has not seen, raw and as it normalised them."""
    neurocae("simulate", "unseen", "--subjects=4", "--voxel=4", "--effect=2", "--seed=9")
    cohort = pd.read_csv("unseen/cohort.csv").drop_duplicates("diagnosis").tail(3)
    cohort.to_csv("unseen/three.csv", index=False)
    scans, tables = [f"unseen/{path}" for path in cohort["path"]], []
    for kind, settings in MODELS.items():
        elsewhere = {"MLFLOW_TRACKING_URI": f"sqlite:///{Path('other.db').resolve()}"}
        neurocae("run", "data/four-classes.csv", "--out=other", settings=settings, **elsewhere)
        (model,) = Path("other/models").glob("*/model.json")
        shutil.copytree(model.parent, f"models/{kind}")
        table = pd.read_csv(io.StringIO(neurocae("predict", f"models/{kind}", *scans)))
        neurocae("preprocess", "unseen/three.csv", "--out=three", settings=settings)
        Path("normalised", kind).mkdir(parents=True)
        table["normalised"] = [
            shutil.copy(f"three/preprocessed/{row.path}", f"normalised/{kind}/{row.subject}.nii")
            for row in pd.read_csv("three/preprocessed/qc.csv").itertuples()
        ]
        tables.append(table.drop(columns="reason").assign(model=kind))
    champion = neurocae("predict", "models:/neurocae-ad_vs_nc@champion", *scans)
    tables.append(
        pd.read_csv(io.StringIO(champion)).drop(columns="reason").assign(model="champion")
    )
    pd.concat(tables).set_index("model").to_csv(TARGET / "probabilities.csv")
    pack("models", "models", "normalised", *scans)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    TARGET.mkdir()
    freeze_study()
    freeze_imported_table()
    freeze_models()
