"""A whole model: raw scan in, probability out."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError

from neurocae.config.schema import axis_codes
from neurocae.evaluation.predictions import probability_columns
from neurocae.imaging.normalise import Normalised, normalise
from neurocae.imaging.stored import as_stored
from neurocae.inference.description import Description, preprocessing_code
from neurocae.inference.drift import Reference
from neurocae.inference.scan_maps import ClassMeans, ScanMaps
from neurocae.inference.signatures import Signatures
from neurocae.support.errors import ScanRejectedError, UserError
from neurocae.support.progress import say
from neurocae.training.device import choose_device
from neurocae.training.weights import Trained


class Model:
    def __init__(self, folder: Path, *, device: str = "auto") -> None:
        self.description = Description.load(folder)
        self.reference = Reference.load(folder)
        self.signatures = Signatures.load(folder)
        self._class_means = ClassMeans(folder)
        self._device = choose_device(device)
        try:
            members = [Trained.load(folder / n, self._device) for n in self.description.networks]
        except (SafetensorError, FileNotFoundError) as error:
            raise UserError(f"{folder} is damaged ({error}). Copy the model again.") from None
        self._networks = [member.network.requires_grad_(False) for member in members]
        self.lineage = reduce(or_, (member.lineage for member in members))
        if self.description.preprocessing_code != preprocessing_code():
            say(
                f"This model was made by neurocae {self.description.code_version}, whose "
                "preprocessing code differs from this one's, so its probabilities may differ too. "
                "`mlflow models serve` runs the code that is stored with a registered model."
            )

    def predict(
        self,
        paths: Iterable[Path | str] | Path | str,
        *,
        orientation: str | None = None,
        saliency: Path | str | None = None,
        methods: Iterable[str] | str = (),
    ) -> pd.DataFrame:
        """A row for each scan: `path, status, reason, prediction, p_<class>…`.

        An `ok` row has a reason only where its scan lies far outside the training scans.
        `saliency` is a folder for each usable scan's map of the predicted class, by each of the
        `methods`; by the gradient where none is named.
        """
        try:
            orientation = orientation and axis_codes(orientation)
        except ValueError as error:
            raise UserError(f"The orientation cannot be {orientation!r}: {error}.") from None
        classes, calibration = self.description.classes, self.description.calibration
        if isinstance(paths, str | Path):
            paths = [paths]
        maps = ScanMaps(saliency, methods, self._networks, self._class_means, self.description)
        rows = []
        for path in paths:
            name = str(path).encode(errors="backslashreplace").decode()  # It may not be UTF-8.
            row: dict[str, object] = {"path": name, "status": "ok", "reason": ""}
            try:
                scan = self.prepare(Path(path), orientation=orientation)
            except ScanRejectedError as rejection:
                rows.append(
                    row | {"status": "rejected", "reason": str(rejection), "prediction": ""}
                )
                continue
            probabilities = self.probabilities(scan.volume)
            predicted = int(calibration.decide(probabilities)[0])
            row["reason"] = self.reference.warning(as_stored(scan.volume), scan.measures)
            row["prediction"] = classes[predicted]
            rows.append(row | probability_columns(probabilities[0], classes))
            if saliency:
                maps.write(Path(path), scan, self._tensor(scan.volume), predicted)
        return self.table(rows)

    def table(self, rows: list[dict[str, object]]) -> pd.DataFrame:
        scores = {f"p_{name}": float for name in self.description.classes}
        columns = ["path", "status", "reason", "prediction", *scores]
        return pd.DataFrame(rows, columns=columns).astype(scores)

    def prepare(self, path: Path, *, orientation: str | None = None) -> Normalised:
        """Preprocess a scan as in training; raise ScanRejectedError unless it can be scored."""
        scan = normalise(path, self.description.settings.preprocess, orientation=orientation)
        if reason := scan.reason or self.objection(scan.volume, skull_stripped=scan.skull_stripped):
            raise ScanRejectedError(reason)
        return scan

    def objection(self, volume: np.ndarray, *, skull_stripped: bool) -> str:
        """Why this model cannot score a scan that passed quality control, or nothing."""
        grid = self._networks[0].blueprint.grid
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
        unchecked = self.description.settings.preprocess.registration == "none"
        if unchecked and not self.reference.resembles(volume):
            return (
                "The image does not resemble the training scans. Check that it is a T1 scan, "
                "prepared and aligned as they were."
            )
        return ""

    def probabilities(self, volume: np.ndarray) -> np.ndarray:
        """One row of calibrated probabilities for a preprocessed scan."""
        logits = self._mean_logits(self._tensor(volume))
        return self.description.calibration.probabilities(logits.cpu().numpy())

    def _tensor(self, volume: np.ndarray) -> torch.Tensor:
        voxels = torch.from_numpy(np.ascontiguousarray(as_stored(volume)))
        return voxels[None, None].to(self._device)

    def _mean_logits(self, scans: torch.Tensor) -> torch.Tensor:
        return torch.stack([network(scans) for network in self._networks]).mean(dim=0)
