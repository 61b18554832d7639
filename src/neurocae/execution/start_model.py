"""`start_from`: the encoder or model that a study starts from, and whom it has seen already."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import or_
from pathlib import Path
from typing import Self

import nibabel as nib
import pandas as pd

from neurocae.cohort.duplicates import TOO_FEW_SUBJECTS
from neurocae.config import Settings
from neurocae.execution import layout
from neurocae.inference import model_files
from neurocae.inference.model_files import Description
from neurocae.preprocessing.scan_cache import with_volumes
from neurocae.storage.synced_folder import SyncedFolder
from neurocae.support.errors import UserError
from neurocae.support.files import write_json
from neurocae.support.hashing import digest, file_digest
from neurocae.support.progress import say
lazy from neurocae.inference.cohort_recognition import recognised
lazy from neurocae.inference.recognition import Signatures, id_key
lazy from neurocae.tracking.connection import tracking_uri
lazy from neurocae.tracking.registry import Registry
lazy from neurocae.training.lineage import Lineage
lazy from neurocae.training.weights import read_header

# These shape the encoder, so they have to be the model's.
_INHERITED = ("width", "standardise", "as_published")
_REGISTERED = "models:"


def with_start_model(settings: Settings, *, out: Path | None) -> Settings:
    """Fix `start_from` to one version or folder, and take over its preprocessing and network.

    `out` is the run folder. Without one, as in a pipeline, the model has to be registered.
    """
    if not (source := settings.start_from):
        return settings
    if settings.tasks == ():
        raise UserError("start_from needs a task to train. Give labels, or leave start_from out.")
    if source.startswith(_REGISTERED):
        source = Registry().pin(source)
    elif out is None:
        raise UserError(
            f"A pipeline cannot reach the folder {source}. Give start_from as models:/…."
        )
    elif (folder := Path(source).expanduser().resolve()).is_relative_to(out.resolve()):
        raise UserError(f"This run would replace {source}, its start. Choose another --out folder.")
    else:
        source = str(folder)
    description = StartModel.open(source).description
    theirs = description.settings
    changed = settings.changed(
        {
            "start_from": source,
            "models": (description.architecture,),
            "preprocess": dict(theirs.preprocess)
            | {"orientation": settings.preprocess.orientation},
            "training": {name: getattr(theirs.training, name) for name in _INHERITED},
        }
    )
    say(f"Starting from {source} ({description.architecture}), with its preprocessing.")
    return changed


@dataclass(frozen=True)
class StartModel:
    source: str
    folder: Path
    description: Description

    @classmethod
    def open(cls, source: str) -> Self:
        is_registered = source.startswith(_REGISTERED)
        folder = _downloaded(source, tracking_uri())[1] if is_registered else Path(source)
        return cls(source, folder, Description.load(folder))

    @property
    def digest(self) -> str:
        names = [*self.description.networks, model_files.SIGNATURES]
        if missing := [name for name in names if not (self.folder / name).is_file()]:
            raise UserError(f"{self.source} has no {missing[0]}. Copy or train the model again.")
        return digest([file_digest(self.folder / name) for name in names])

    def copy_into_plan(self, scans: pd.DataFrame, cache: SyncedFolder, out: Path) -> set[str]:
        """Write its weights, lineage and signatures for the fits. Gives the subjects it has seen.

        Its subjects' IDs get a prefix, since every site has a sub-01.
        """
        prefix = f"{self.digest[:6]}:"
        headers = [read_header(self.folder / name) for name in self.description.networks]
        self._require_same_grid(tuple(headers[0]["blueprint"]["grid"]), scans, cache)
        theirs = reduce(or_, (Lineage.from_json(header["lineage"]) for header in headers))
        own, *older = self._signatures(theirs).renamed(prefix)
        signatures = replace(own, inherited=tuple(older))

        matches = recognised(signatures, scans, cache)
        seen = {
            *matches["subject"],
            *scans.loc[scans["content_hash"].isin(theirs.images), "subject"],
        }
        ids = set(map(id_key, theirs.subjects))
        if seen and 2 * sum(id_key(subject) in ids for subject in seen) > len(seen):
            # It is the same study, whose later visits may no longer look alike.
            seen |= {subject for subject in scans["subject"] if id_key(subject) in ids}
        subjects = {prefix + subject for subject in theirs.subjects} | seen

        (target := out / layout.START).mkdir(parents=True)
        for name in self.description.networks:
            shutil.copyfile(self.folder / name, target / name)
        signatures.save(target)
        lineage = Lineage(frozenset(subjects), theirs.images).to_json()
        content = {"networks": self.description.networks, "lineage": lineage}
        write_json(target / layout.START_INDEX, content)
        return seen

    def _signatures(self, lineage: Lineage) -> Signatures:
        signatures = Signatures.load(self.folder)
        signed = signatures.all_subjects if signatures else set()
        if not signatures or not signed >= lineage.subjects or len(signed) <= TOO_FEW_SUBJECTS:
            raise UserError(
                f"{self.source} cannot recognise its training subjects, who must not be tested on: "
                f"it has signatures of only {len(signed)}. Train it again, on more subjects."
            )
        return signatures

    def _require_same_grid(self, grid: tuple, scans: pd.DataFrame, cache: SyncedFolder) -> None:
        path = with_volumes(cache, scans.iloc[:1])["volume"].item()
        if (shape := nib.Nifti1Image.from_filename(path).shape) != grid:
            ours, theirs = ("×".join(map(str, sides)) for sides in (shape, grid))
            raise UserError(
                f"The scans' grid is {ours}, but {self.source} was trained without registration "
                f"on a grid of {theirs}. Prepare the scans as its own were."
            )


@cache
def _downloaded(uri: str, store: str) -> tuple[tempfile.TemporaryDirectory, Path]:
    """Download a version once for the process, at whose end the folder goes."""
    scratch, registry = tempfile.TemporaryDirectory(), Registry()
    return scratch, registry.download(registry.resolve(uri), Path(scratch.name))
