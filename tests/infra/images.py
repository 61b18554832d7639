"""The Dockerfile's targets, built with buildah on a Debian base that needs no registry."""

import json
import os
import shutil
import ssl
import subprocess
from pathlib import Path

from filelock import FileLock

from neurocae.support.hashing import digest, file_digest
from tests.infra.processes import ROOT, clean_environment, output_of, tool

BASE = "localhost/neurocae-base"
# Tests reach no index but PyPI, so its CUDA build of torch stands in for the CPU build.
TORCH_INDEX = "https://pypi.org/simple"
PACKAGES = ("src/neurocae", "components", "pipelines")
# What a kept image is rebuilt for. The project's own code is copied in afresh anyway.
RECIPE = ("docker/Dockerfile", "docker/install", "docker/mlflow_server.py", "requirements.lock")


class Container:
    """One container for many commands, as making one can cost a copy of the whole image."""

    def __init__(self, buildah, image):
        self._buildah = buildah
        self._name = output_of(*buildah, "from", "--pull-never", image)
        self.root = Path(output_of(*buildah, "mount", self._name))
        self.config = json.loads(output_of(*buildah, "inspect", "--type=image", image))["OCIv1"]

    def command(self, command, *, env=None, mounts=()):
        """The host's command that runs `command` inside, as the image's own user."""
        options = [f"--env={name}={value}" for name, value in (env or {}).items()]
        options += [f"--volume={path}:{path}" for path in mounts]
        return [*self._buildah, "run", "--isolation=chroot", *options, self._name, "--", *command]

    def run(self, command, *, env=None, mounts=()):
        """Each of `mounts` appears under its own path; user 10001 must be allowed into it."""
        return subprocess.run(
            self.command(command, env=env, mounts=mounts),
            env=clean_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def refresh_code(self):
        (installed,) = self.root.glob("opt/venv/lib/python3*/site-packages")
        for source in (ROOT / name for name in PACKAGES):
            shutil.rmtree(installed / source.name)
            shutil.copytree(source, installed / source.name)

    def remove(self):
        output_of(*self._buildah, "rm", self._name)


class Builder:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._buildah = self._store("overlay")
        # Overlay cannot be stacked on every file system; vfs always works, by copying.
        if subprocess.run([*self._buildah, "info"], capture_output=True).returncode:
            self._buildah = self._store("vfs")

    def container(self, target):
        recipe = digest([file_digest(ROOT / name) for name in RECIPE])
        image = f"localhost/neurocae-{target}:{recipe}"
        if not self._has(image):
            self._build(target, image)
        return Container(self._buildah, image)

    def context_of(self, checkout):
        """The files of a checkout that its .dockerignore lets into a build."""
        (checkout / "Dockerfile").write_text("FROM scratch\nCOPY . /\n")
        output_of(*self._buildah, "build", "--tag=localhost/context", checkout)
        container = Container(self._buildah, "localhost/context")
        files = [file for file in container.root.rglob("*") if file.is_file()]
        container.remove()
        return {file.relative_to(container.root).as_posix() for file in files}

    def _store(self, driver):
        places = [f"--root={self._folder / driver}", f"--runroot={self._folder / driver}-state"]
        return [tool("buildah"), *places, f"--storage-driver={driver}"]

    def _has(self, image):
        return not subprocess.run([*self._buildah, "images", image], capture_output=True).returncode

    def _build(self, target, image):
        with FileLock(self._folder / "base.lock"):  # Workers share a kept folder.
            if not self._has(BASE):
                self._build_base()
        options = [f"--build-arg=BASE={BASE}", f"--target={target}", f"--tag={image}"]
        if bundle := os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile:
            options.append(f"--secret=id=ca,src={bundle}")
        options.append(f"--build-arg=TORCH_INDEX={TORCH_INDEX}")
        build = [*self._buildah, "build", "--isolation=chroot", "--pull-never", "--layers=false"]
        output_of(*build, *options, "--file=docker/Dockerfile", ".", cwd=ROOT)

    def _build_base(self):
        archive = self._folder / "base.tar"
        # With git in the base, the Dockerfile's apt step is quick for every target.
        include = "--include=ca-certificates,git"
        output_of(tool("mmdebstrap"), "--variant=minbase", include, "bookworm", archive)
        empty = output_of(*self._buildah, "from", "scratch")
        output_of(*self._buildah, "add", empty, archive, "/")
        root = Path(output_of(*self._buildah, "mount", empty))
        # Debian has no Python 3.15 yet.
        python = f"python={(ROOT / '.python-version').read_text().strip()}"
        places = f"--prefix={root}/opt/python", "--relocate-prefix=/opt/python"
        channel = "--override-channels", "--channel=conda-forge"
        output_of(tool("micromamba"), "create", "--yes", "--always-copy", *places, *channel, python)
        (root / "usr/local/bin/python3").symlink_to("/opt/python/bin/python3")
        output_of(*self._buildah, "commit", "--rm", empty, BASE)
        archive.unlink()
