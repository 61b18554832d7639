"""A whole model: raw scan in, probability out."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError

from neurocae.config.schema import axis_codes
from neurocae.evaluation.predictions import probability_columns
from neurocae.explain.gradients import absolute_gradient, smooth_and_normalise
from neurocae.imaging.normalise import Normalised, normalise
from neurocae.imaging.stored import as_stored
from neurocae.inference.description import Description
from neurocae.support.errors import ScanRejectedError, UserError
from neurocae.support.files import atomic_file
from neurocae.training.device import choose_device
from neurocae.training.weights import Trained


class Model:
    def __init__(self, folder: Path, *, device: str = "auto") -> None:
        self.description = Description.load(folder)
        self._device = choose_device(device)
        try:
            members = [Trained.load(folder / n, self._device) for n in self.description.networks]
        except (SafetensorError, FileNotFoundError) as error:
            raise UserError(f"{folder} is damaged ({error}). Copy the model again.") from None
        self._networks = [member.network.requires_grad_(False) for member in members]
        self.lineage = reduce(or_, (member.lineage for member in members))

    def predict(
        self,
        paths: Iterable[Path | str],
        *,
        orientation: str | None = None,
        saliency: Path | None = None,
    ) -> pd.DataFrame:
        """A row for each scan: `path, status, reason, prediction, p_<class>…`.

        `saliency` is a folder for each usable scan's map of the predicted class.
        """
        try:
            orientation = orientation and axis_codes(orientation)
        except ValueError as error:
            raise UserError(f"The orientation cannot be {orientation!r}: {error}.") from None
        classes, calibration = self.description.classes, self.description.calibration
        rows = []
        for number, path in enumerate(paths, start=1):
            row: dict[str, object] = {"path": str(path), "status": "ok", "reason": ""}
            try:
                scan = self.prepare(Path(path), orientation=orientation)
            except ScanRejectedError as rejection:
                rows.append(
                    row | {"status": "rejected", "reason": str(rejection), "prediction": ""}
                )
                continue
            probabilities = self.probabilities(scan.volume)
            predicted = int(calibration.decide(probabilities)[0])
            row["prediction"] = classes[predicted]
            rows.append(row | probability_columns(probabilities[0], classes))
            if saliency:
                # Numbered, as scans in different folders often have one name.
                name = f"{number}-{Path(path).name.split('.')[0]}"
                self._write_saliency(scan, predicted, saliency, name)
        columns = ["path", "status", "reason", "prediction", *(f"p_{name}" for name in classes)]
        return pd.DataFrame(rows, columns=columns)

    def prepare(self, path: Path, *, orientation: str | None = None) -> Normalised:
        """Preprocess a scan as in training; raise ScanRejectedError unless it can be scored."""
        scan = normalise(path, self.description.settings.preprocess, orientation=orientation)
        grid = self._networks[0].blueprint.grid
        if scan.reason:
            raise ScanRejectedError(scan.reason)
        if scan.volume.shape != grid:
            sizes = ["×".join(map(str, shape)) for shape in (scan.volume.shape, grid)]
            raise ScanRejectedError(
                f"The scan's grid is {sizes[0]}, but the model was trained without registration "
                f"on a grid of {sizes[1]}. Prepare the scan as the training scans were."
            )
        if scan.skull_stripped not in self.description.skull_stripped:
            raise ScanRejectedError(
                "The scan is skull-stripped, but the model was trained on whole heads."
                if scan.skull_stripped
                else "The scan is a whole head, but the model was trained on skull-stripped scans."
            )
        return scan

    def probabilities(self, volume: np.ndarray) -> np.ndarray:
        """One row of calibrated probabilities for a preprocessed scan."""
        logits = self._mean_logits(self._tensor(volume))
        return self.description.calibration.probabilities(logits.cpu().numpy())

    def _tensor(self, volume: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(as_stored(volume)))[None, None].to(
            self._device
        )

    def _mean_logits(self, scans: torch.Tensor) -> torch.Tensor:
        return torch.stack([network(scans) for network in self._networks]).mean(dim=0)

    def _write_saliency(self, scan: Normalised, target: int, folder: Path, name: str) -> None:
        gradient = absolute_gradient(self._mean_logits, self._tensor(scan.volume), target)
        values = smooth_and_normalise(gradient, tuple(nib.affines.voxel_sizes(scan.affine)))
        on_grid = nib.Nifti1Image(values, scan.affine)
        images = {"native": on_grid}
        if scan.transform:
            images = {"mni": on_grid, "native": scan.transform.to_native(values)}
        for space, image in images.items():
            with atomic_file(folder / f"{name}-saliency-{space}.nii.gz") as temporary:
                image.to_filename(temporary)
