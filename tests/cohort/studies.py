"""Downloads of invented subjects. Most images are empty files, as their names tell enough."""

import datetime
import re

from dateutil.relativedelta import relativedelta

BEST = "MPR; GradWarp; B1 Correction; N3; Scaled"
START = datetime.date(2010, 3, 15)


def month(number):
    return START + relativedelta(months=number)


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def adni_image(root, ptid, date=START, description=BEST, image=1, *, folder=None, suffix=".nii"):
    name = re.sub("[; ]", "_", description)
    file = f"ADNI_{ptid}_MR_{name}_Br_20990101123456789_S77_I{image}{suffix}"
    tree = root / "ADNI" / ptid / name / f"{date}_09_30_00.0" / (folder or f"I{image}")
    return write(tree / file)


def adnimerge(root, histories, *, ends=120):
    """`histories` gives each PTID its diagnoses by month. A bystander's visit ends the table."""
    rows = [
        f"{int(ptid[6:])},{ptid},{f'm{at:02}' if at else 'bl'},{month(at)},{history.get(0, '')},"
        f"{diagnosis},70.0,Female,{int(ptid[:3])},28,{at},{at}"
        for ptid, history in (histories | {"999_S_9999": {ends: "CN"}}).items()
        for at, diagnosis in history.items()
    ]
    header = "RID,PTID,VISCODE,EXAMDATE,DX_bl,DX,AGE,PTGENDER,SITE,MMSE,Month,M"
    return write(root / "ADNIMERGE_01Jan2021.csv", header, *rows)


def t1w(root, subject, session="", *, name="T1w.nii.gz"):
    parts = [f"sub-{subject}", *([f"ses-{session}"] if session else [])]
    return write(root.joinpath(*parts, "anat", "_".join([*parts, name])))


def tsv(path, *lines):
    return write(path, *(line.replace(",", "\t") for line in lines))


def sessions(root, subject, *rows, header="session_id,diagnosis,age,examination_date"):
    return tsv(root / f"sub-{subject}/sub-{subject}_sessions.tsv", header, *rows)


def column(imported, name="diagnosis"):
    return imported.cohort[name].tolist()


def reasons(imported):
    return dict(imported.left_out)
