"""Make a folder a git and DVC project that keeps patient data out of git."""

import logging
from pathlib import Path

from dvc.repo import Repo

from neurocae.storage.git import git
from neurocae.support.files import write_text

_IGNORE_FILES = {
    ".gitignore": "/data\n/out\n/mlflow.db*\n/mlruns\n",
    ".dvcignore": "__pycache__/\n.partial-*\n.DS_Store\n",
}


def make_study_folder(folder: Path, files: dict[str, str]) -> list[str]:
    """Write those of the files that are not there yet, and give the names of the others."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    folder.mkdir(parents=True, exist_ok=True)
    kept = [name for name in files if (folder / name).exists()]
    for name in files.keys() - kept:
        write_text(folder / name, files[name])
    for name, text in _IGNORE_FILES.items():
        with (folder / name).open("ab+") as file:  # It may be the user's, so it is only added to.
            file.seek(0)
            theirs = file.read()
            added = [line for line in text.encode().splitlines() if line not in theirs.splitlines()]
            unended = added and theirs and not theirs.endswith(b"\n")
            file.writelines(line + b"\n" for line in ([b"", *added] if unended else added))

    if not (folder / ".dvc").exists():
        # A repository of its own, even inside another: pipelines expect the study at the top.
        git("init", "--quiet", "--initial-branch=main", folder=folder)
        with Repo.init(str(folder)) as repo, repo.config.edit() as config:
            config["core"].update(analytics=False, check_update=False)
    return kept
