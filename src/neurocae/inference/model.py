"""A trained model with its preprocessing and calibration: raw scan in, prediction out."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from operator import or_
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError

from neurocae.evaluation.predictions import probability_columns
from neurocae.imaging.normalise import Normalised, normalise
from neurocae.imaging.scan_comparison import MeanScan
from neurocae.imaging.stored import as_stored
from neurocae.inference.controls import Controls
from neurocae.inference.drift import DriftReference
from neurocae.inference.embedding import feature_table, pooled
from neurocae.inference.input_columns import Given, InputColumns
from neurocae.inference.listed_scan import ListedScan, printable
from neurocae.inference.model_files import Description
from neurocae.inference.recognition import Signatures, TrainingScans, flag_other_visits
from neurocae.inference.scan_maps import ClassMeans, ScanMaps
from neurocae.networks.assembly import Classifier
from neurocae.support.code_version import preprocessing_digest
from neurocae.support.errors import ScanRejectedError, UserError
from neurocae.support.progress import say
from neurocae.training.device import deterministic_torch, find_device
from neurocae.training.weights import Trained
lazy from neurocae.cohort.importers.tool_images import input_in_mni
lazy from neurocae.inference import scan_listing

type Paths = Iterable[Path | str] | Path | str


@dataclass(frozen=True)
class ScoredScan:
    """A model's result for one scan."""

    listed: ListedScan
    row: dict[str, Any]
    scan: Normalised | None = None
    """None where no image could be made."""
    saliency: Callable[[str], np.ndarray] | None = None
    """Computes the saliency map by a given method. None for a rejected scan."""

    @property
    def values(self) -> Mapping[str, float | str]:
        """The covariates and confounds that it was scored with, by `column_key`."""
        return self.listed.values


class Model:
    """An ensemble of fold networks, loaded from a model folder."""

    def __init__(self, folder: Path, *, device: str = "auto") -> None:
        self.description = Description.load(folder)
        self.reference = DriftReference.load(folder)
        self.signatures = Signatures.load(folder)
        self.controls = Controls.load(folder)
        self._class_means = ClassMeans(folder)
        self._device = find_device(device)
        try:
            # Building a network draws its first weights, from the calling program's generator.
            with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                members = [
                    Trained.load(folder / n, self._device) for n in self.description.networks
                ]
        except (SafetensorError, FileNotFoundError) as error:
            raise UserError(f"{folder} is damaged ({error}). Copy the model again.") from None
        self._networks = [member.network.requires_grad_(False) for member in members]
        self.maps = ScanMaps(self._networks, self._class_means, self.description)
        self.inputs = InputColumns(self.description, [it.spec for it in self._networks])
        self.lineage = reduce(or_, (member.lineage for member in members))
        self._training_scans = TrainingScans(self.lineage, self.signatures)
        if self.description.preprocessing_code != preprocessing_digest():
            say(
                f"This model was made by neurocae {self.description.code_version}, whose "
                "preprocessing code or libraries differ, so its results may differ too. "
                "`mlflow models serve` runs the code that is stored with a registered model."
            )

    def predict(
        self,
        paths: Paths,
        *,
        columns: Given | None = None,
        orientation: str | None = None,
        saliency: Path | str | None = None,
        methods: Iterable[str] | str = (),
    ) -> pd.DataFrame:
        """Score scans, folders of scans and cohort tables.

        Returns a row for each scan: `path, status, reason, prediction, p_<class>…, subject,
        session, trained_on`. An `ok` row has a reason only as a warning about its score.
        `columns` has the model's covariates and confounds for the scans whose table lacks them:
        by name, one value for all scans or a list with one for each.
        `orientation` overrides the headers of the scans for which no table gives one.
        `saliency` is a folder for each usable scan's map by each of the `methods`; for its personal
        map where none is named. A last column, `saliency`, then has the start of the files' names.
        """
        given = {} if columns is None else columns
        advice = "Give a cohort table with such columns, or pass columns={NAME: VALUE}."
        scans = self.inputs.read(
            self._list(
                paths, orientation, inputs=self.inputs.names, given=self.inputs.select(given)
            ),
            given,
            advice=advice,
        )
        return self.predict_listed(scans, saliency=saliency, methods=methods)

    def predict_listed(
        self,
        scans: Iterable[ListedScan],
        *,
        saliency: Path | str | None = None,
        methods: Iterable[str] | str = (),
        write_page: Callable[[ScoredScan], Path] | None = None,
    ) -> pd.DataFrame:
        """Score scans from `list_scans` and then `inputs.read`, as `predict` does.

        With `write_page`, a last column, `report`, has the path of each scan's page.
        """
        self.description.require_target()
        if methods and not saliency:
            raise UserError("A saliency method needs a folder for its maps. Add --saliency DIR.")
        methods = self.maps.checked(methods) if saliency else []
        rows, done = [], []
        for listed in scans:
            scored = self.score(listed)
            rows.append(row := scored.row | {"saliency": ""})
            done.append(listed)
            if saliency and scored.scan and scored.saliency:
                out, draw = Path(saliency), scored.saliency
                start = self.maps.write(out, methods, listed.path, scored.scan, draw)
                row["saliency"] = printable(str(start))
            if write_page:
                row["report"] = printable(str(write_page(scored)))
        table = self.table(rows)
        for column, wanted in (("saliency", saliency), ("report", write_page)):
            if wanted:
                table[column] = [row[column] for row in rows]
        table = flag_other_visits(table, [listed.subject_id for listed in done])
        for listed, row, reason in zip(done, rows, table["reason"], strict=True):
            if write_page and reason != row["reason"]:
                scored = self.score(listed)  # Again, as keeping every image would fill the memory.
                write_page(replace(scored, row=scored.row | {"reason": reason}))
        return table

    def score(self, listed: ListedScan, *, name_subjects: bool = True) -> ScoredScan:
        """Score one scan. With `name_subjects`, the reason names a matching training subject."""
        row, (scan, reason) = listed.columns(), self._prepare(listed)
        classes = self.description.classes
        if reason or not scan:
            row |= {"status": "rejected", "reason": reason, "trained_on": ""}
            return ScoredScan(listed, row | {"prediction": "" if classes else np.nan}, scan)
        result = self.result(scan.volume, listed.values)
        known = self._training_scans.recognise(scan, listed, name_subjects=name_subjects)
        warnings = [known.reason, self._doubts(scan, "score"), self.inputs.warning(listed.values)]
        row |= {"status": "ok", "reason": " ".join(filter(None, warnings))}
        row |= result | {"trained_on": known.trained_on}
        predicted = classes.index(result["prediction"]) if classes else 0
        saliency = cache(partial(self.maps.draw, scan, self._tensor(scan.volume), predicted))
        return ScoredScan(listed, row, scan, saliency)

    def table(self, rows: list[dict[str, object]]) -> pd.DataFrame:
        """Assemble the rows of `score` into a results table."""
        scores = {f"p_{name}": float for name in self.description.classes}
        # New columns go last, as programs may take the others by position.
        columns = ["path", "status", "reason", "prediction", *scores]
        columns += ["subject", "session", "trained_on"]
        return pd.DataFrame(rows, columns=columns).astype(scores or {"prediction": float})

    def embed(self, paths: Paths, *, orientation: str | None = None) -> pd.DataFrame:
        """Give the encoder's features of the scans that `predict` would take.

        Returns a row for each scan: `path, status, reason, subject, session, feature_0…`.
        """
        return self.embed_listed(self._list(paths, orientation))

    def embed_listed(self, scans: Iterable[ListedScan]) -> pd.DataFrame:
        """Give the features of scans that `list_scans` has found. A rejected scan's are NaN."""
        rows, found = [], {}
        for at, listed in enumerate(scans):
            scan, reason = self._prepare(listed)
            status = "rejected"
            if scan and not reason:
                status, reason = "ok", self._doubts(scan, "features")
                found[at] = self._features(scan.volume)
            rows.append(listed.columns() | {"status": status, "reason": reason})
        if not found:  # The table keeps its columns.
            found[0] = self._features(np.zeros(self._networks[0].spec.grid)) * np.nan
        return feature_table(rows, found)

    def _features(self, volume: np.ndarray) -> np.ndarray:
        # One network's: each fold learnt channels of its own, so their mean would mean nothing.
        with deterministic_torch(self._device):
            return pooled(self._networks[0].encode(self._tensor(volume)))

    def _prepare(self, listed: ListedScan) -> tuple[Normalised | None, str]:
        """Preprocess the scan as in training. Give any image, and any reason for rejecting it."""
        if listed.rejection:
            return None, listed.rejection
        settings = self.description.settings.preprocess
        try:
            with deterministic_torch(self._device):
                scan = normalise(listed.path, settings, orientation=listed.orientation or None)
        except ScanRejectedError as rejection:
            return None, str(rejection)
        if scan.reason and not listed.accepted:
            return scan, scan.reason
        return scan, self.rejection_reason(scan.volume, skull_stripped=scan.skull_stripped)

    def _doubts(self, scan: Normalised, of: str) -> str:
        overruled = (
            scan.reason and f"Accepted in the table's qc column, despite this: {scan.reason}"
        )
        drift = self.reference.warning(as_stored(scan.volume), scan.measures, of)
        return f"{overruled} {drift}".strip()

    def rejection_reason(self, volume: np.ndarray, *, skull_stripped: bool) -> str:
        """Return why this model cannot score a scan that passed quality control, or ""."""
        grid = self._networks[0].spec.grid
        if volume.shape != grid:
            sizes = ["×".join(map(str, shape)) for shape in (volume.shape, grid)]
            return (
                f"The scan's grid is {sizes[0]}, but the model was trained without registration "
                f"on a grid of {sizes[1]}. Prepare the scan as the training scans were."
            )
        if skull_stripped not in self.description.skull_stripped:
            return (
                "The scan is skull-stripped, but the model was trained on whole heads."
                if skull_stripped
                else "The scan is a whole head, but the model was trained on skull-stripped scans."
            )
        # Without registration, nothing else has checked that the image shows a brain.
        if self.description.settings.preprocess.registration != "none":
            return ""
        if not self.reference.resembles(volume):
            return (
                "The image does not resemble the training scans. Check that it is a T1 scan, "
                "prepared and aligned as they were."
            )
        return self._mean_scan.rejection_reason(volume)

    @cached_property
    def _mean_scan(self) -> MeanScan:
        mean = self._class_means.require().mean(dim=0).numpy()
        return MeanScan(mean, np.array(self._networks[0].spec.spacing))

    def result(self, volume: np.ndarray, values: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Score a preprocessed scan: `prediction` and, from a classifier, each `p_<class>`.

        `values` has the task's `inputs`, as in a cohort's row: numbers as floats, others as text.
        """
        task, calibration = self.description.target, self.description.calibration
        row = pd.DataFrame([{column: (values or {})[column] for column in task.inputs}], index=[0])
        with deterministic_torch(self._device):
            scans, networks = self._tensor(volume), cast(list[Classifier], self._networks)
            outputs = torch.stack([it.predict(scans, row) for it in networks]).mean(dim=0)
        if calibration is None:
            return {"prediction": outputs.item()}
        probabilities = calibration.probabilities(outputs.cpu().numpy())
        predicted = task.classes[calibration.decide(probabilities)[0]]
        return {"prediction": predicted} | probability_columns(probabilities[0], task.classes)

    def _tensor(self, volume: np.ndarray) -> torch.Tensor:
        voxels = torch.from_numpy(np.ascontiguousarray(as_stored(volume)))
        return voxels[None, None].to(self._device)

    def _list(self, paths: Paths, orientation: str | None, **wanted: Any) -> list[ListedScan]:
        sources = [paths] if isinstance(paths, str | os.PathLike) else paths
        mni = input_in_mni(self.description.settings.preprocess)
        return scan_listing.list_scans(
            list(map(Path, sources)),
            orientation=orientation,
            wanted=scan_listing.Wanted(mni=mni, **wanted),
        )
