"""A study's git repository, through the git program."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from neurocae.support.errors import ServiceError, UserError, refuse_credentials, without_credentials

_TIMEOUT_SECONDS = 45
# The token is read from the environment when git asks, so it is in no argument, URL or file.
_TOKEN_HELPER = '!f() { echo "username=${GIT_USERNAME:-git}"; echo "password=$GIT_TOKEN"; }; f'


def git(*arguments: str, folder: Path, stdin: str | None = None) -> str:
    """Run git in `folder` and return its output. A failure raises ServiceError."""
    helper = ["-c", f"credential.helper={_TOKEN_HELPER}"] if os.environ.get("GIT_TOKEN") else []
    bundle = os.environ.get("SSL_CERT_FILE")
    trust = {"GIT_SSL_CAINFO": bundle} if bundle else {}  # git ignores the usual variable.
    try:
        return subprocess.run(
            ["git", *helper, *arguments],
            cwd=folder,
            input=stdin,
            env=trust | dict(os.environ) | {"GIT_TERMINAL_PROMPT": "0"},
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        ).stdout.strip()
    except subprocess.CalledProcessError as error:
        cause = " ".join(error.stderr.split())
    except subprocess.TimeoutExpired:
        cause = f"no answer in {_TIMEOUT_SECONDS} s"
    except FileNotFoundError:
        cause = "git is not installed"
    raise ServiceError(without_credentials(f"git {arguments[0]} failed: {cause}"))


def refuse_git_credentials(repository: str) -> None:
    where = "GIT_USERNAME and GIT_TOKEN (Secret neurocae-git)"
    refuse_credentials(repository, what="The repository's URL", where=where)


def clone(repository: str, folder: Path) -> None:
    """Clone into a scratch folder, which is emptied first. No files are checked out."""
    refuse_git_credentials(repository)
    shutil.rmtree(folder, ignore_errors=True)
    git("clone", "--quiet", "--no-checkout", "--", repository, str(folder), folder=Path.cwd())


def check_out(repository: str, revision: str, folder: Path) -> str:
    """Check out a branch, tag or commit into a scratch folder, and return the commit's hash."""
    clone(repository, folder)
    for name in (f"origin/{revision}", revision):
        try:
            arguments = ["--verify", "--end-of-options", f"{name}^{{commit}}"]
            commit = git("rev-parse", *arguments, folder=folder)
        except ServiceError:
            continue
        git("checkout", "--quiet", "--detach", commit, folder=folder)
        return commit
    raise UserError(f"{repository} has no branch, tag or commit {revision}.")


@dataclass(frozen=True)
class Head:
    """A git checkout and its current commit."""

    top: Path
    commit: str
    repository: str
    """The URL of its `origin`, or else its own path."""


def checkout_around(file: Path) -> Path | None:
    """Find the top folder of the git checkout that the file is in, or was in."""
    folder = next(parent for parent in file.absolute().parents if parent.is_dir())
    try:
        return Path(git("rev-parse", "--show-toplevel", folder=folder))
    except ServiceError:
        return None


def clone_address(top: Path) -> str:
    """Return the checkout's `origin` URL without credentials, or else its own path."""
    has_remote = "origin" in git("remote", folder=top).split()
    address = git("remote", "get-url", "origin", folder=top) if has_remote else str(top)
    return without_credentials(address)


def committed_head(table: Path) -> Head | None:
    """Find a table's checkout, if neither it nor a `.dvc` file has uncommitted changes."""
    if not (top := checkout_around(table)):
        return None
    try:
        pinned = git("ls-files", "--", "*.dvc", folder=top)
        changes = ["--porcelain", "--untracked-files=all", "--", "*.dvc", str(table)]
        if not pinned or git("status", *changes, folder=top):
            return None
        return Head(top, git("rev-parse", "HEAD", folder=top), clone_address(top))
    except ServiceError:
        return None


def first_commit_since(top: Path, seconds: int, pattern: str) -> str | None:
    """Find the first commit after a Unix time that changes a matching file."""
    since = f"--since=@{seconds}"
    commits = git("log", "--all", "--format=%H", "--reverse", since, "--", pattern, folder=top)
    return commits.partition("\n")[0] or None
