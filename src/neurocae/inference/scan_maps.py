"""The saliency maps of single scans, for `predict`."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import cast, get_args

import nibabel as nib
import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from torch import Tensor

from neurocae.config.network_table import network_entry
from neurocae.config.schema import SaliencyMethod
from neurocae.explain.attribution import NoSpatialMapsError
from neurocae.explain.methods import (
    Explainer,
    as_map,
    as_signed_map,
    personal_map,
    smoothed,
    summed,
)
from neurocae.explain.regions import rank_regions
from neurocae.imaging.normalise import Normalised
from neurocae.inference import model_files
from neurocae.inference.controls import contrast
from neurocae.inference.listed_scan import printable
from neurocae.inference.model_files import Description
from neurocae.networks.assembly import Network
from neurocae.networks.traits import tells_sides_apart
from neurocae.support.errors import UserError
from neurocae.support.files import atomic_file
from neurocae.support.hashing import digest
from neurocae.support.progress import say
from neurocae.support.table_io import write_csv
from neurocae.training.device import deterministic_torch
from neurocae.training.weights import read_tensors, write_tensors

# A class's map evens out the coarseness of its scans' maps. One scan's has to be fine by itself.
_EFFORT = 4
PERSONAL = "personal"
# Programs find both the default map and the gradient's as *-saliency-native.nii.gz.
_FILE_NAMES = {PERSONAL: "saliency", "gradient": "gradient-saliency"}


def save_class_means(model_folder: Path, means: Tensor) -> None:
    write_tensors(model_folder / model_files.CLASS_MEANS, {"means": means}, {})


class ClassMeans:
    """The mean training scan of each class, which saliency methods use as baselines.

    They are read with the model, as a registered model's folder is a temporary download.
    """

    def __init__(self, model_folder: Path) -> None:
        self._path = model_folder / model_files.CLASS_MEANS
        self._means: Tensor | None = None
        with suppress(FileNotFoundError, SafetensorError):  # Scoring does not need them.
            self._means = read_tensors(self._path)[0]["means"]

    def require(self) -> Tensor:
        if self._means is None:
            raise UserError(
                f"{self._path} is missing or damaged, and every method but the gradient needs it, "
                "as do unregistered scans. Copy or train the model again."
            )
        return self._means


class ScanMaps:
    """Computes and writes the saliency maps of single scans, for one model."""

    def __init__(
        self, networks: Sequence[Network], class_means: ClassMeans, description: Description
    ) -> None:
        self._networks, self._class_means, self._description = networks, class_means, description
        self._sides = tells_sides_apart(description.architecture, description.settings)
        # A number has no side that is known to be the healthy one, so its map shows both.
        self._signed = not description.classes
        self.controls, self._most_severe = contrast(description.classes)

    def checked(self, methods: Iterable[str] | str) -> list[str]:
        """Validate the requested methods before any scan is read. The default is `personal`."""
        methods = _known_methods([methods] if isinstance(methods, str) else methods) or [PERSONAL]
        if methods != ["gradient"]:
            self._class_means.require()
        return methods

    def disease(self, predicted: int) -> int:
        """Return the class that a personal map explains.

        For a predicted control it is the most severe class, so that a healthy person's map means
        what a patient's does.
        """
        return self._most_severe if predicted == self.controls else predicted

    def draw(self, scan: Normalised, voxels: Tensor, predicted: int, method: str) -> np.ndarray:
        """Compute one scan's smoothed saliency map.

        A regression's is signed: positive where the scan raises the prediction above that for the
        mean training scan. Its `predicted` is 0.
        """
        spacing = tuple(nib.affines.voxel_sizes(scan.affine))
        # Gradients are needed even where the calling program has turned them off.
        with deterministic_torch(voxels.device), torch.inference_mode(False), torch.enable_grad():
            total = self._attribute(method, voxels.clone(), predicted, spacing)
        return (as_signed_map if self._signed else as_map)(smoothed(total, spacing))

    def regions(self, values: np.ndarray, scan: Normalised) -> pd.DataFrame | None:
        """Rank the atlas regions by saliency, or return None for an unregistered scan."""
        return rank_regions(values, scan.affine, sides=self._sides) if scan.transform else None

    def file_stem(self, path: Path, scan: Normalised | None) -> str:
        """Name a scan's output files.

        The name has a hash, as scans in different folders often have one name, and one scan may be
        scored by several models.
        """
        source = (
            [scan.content_hash, scan.stored_affine.tolist()] if scan else [printable(str(path))]
        )
        return f"{path.name.split('.')[0]}-{digest(*source, self._model_hash)[:8]}"

    def write(
        self,
        out: Path,
        methods: Sequence[str],
        path: Path,
        scan: Normalised,
        draw: Callable[[str], np.ndarray],
    ) -> Path:
        """Write the scan's map by each method, and return the files' common prefix."""
        prefix = out / self.file_stem(path, scan)
        for method in methods:
            try:
                values = draw(method)
            except NoSpatialMapsError as error:
                say(f"{path}: no {method} map. {error}")
                continue
            stem = Path(f"{prefix}-{_FILE_NAMES.get(method, method)}")
            self._save(values, scan, stem)
            effect = "moves the prediction" if self._signed else "raises that score"
            empty = "" if values.any() else f" is empty: nothing in the scan {effect}"
            say(f"{path}: saliency in {stem}-*{empty}")
        return prefix

    @cached_property
    def _model_hash(self) -> str:
        return _model_digest(self._networks, self._description)

    def _attribute(
        self, method: str, voxels: Tensor, predicted: int, spacing: Sequence[float]
    ) -> np.ndarray:
        """Sum the attributions of the whole ensemble, before smoothing."""
        means = None if method == "gradient" else self._class_means.require().to(voxels.device)
        if means is not None and self._signed:  # Those of the upper and the lower half.
            means = means.mean(dim=0).expand_as(means)
        tissues = network_entry(self._networks[0].spec.architecture).reads_intensities
        if method == PERSONAL:
            assert means is not None
            explain = partial(
                personal_map,
                disease=self.disease(predicted),
                control=self.controls,
                spacing=spacing,
                reads_tissues=tissues,
            )
            each = [explain(net, voxels[0], means[self.controls]) for net in self._networks]
            return torch.cat(each).sum(dim=0).cpu().numpy()
        method = cast(SaliencyMethod, method)
        total = torch.zeros_like(voxels)
        for seed, network in enumerate(self._networks):
            member = Explainer(network, means, spacing, _EFFORT, tissues)
            total += member.attribute(method, voxels, predicted, seed=seed)
        return summed(method, total)

    def _save(self, values: np.ndarray, scan: Normalised, stem: Path) -> None:
        images = {"native": scan.to_native(values)}
        if (regions := self.regions(values, scan)) is not None:
            images["mni"] = nib.Nifti1Image(values, scan.affine)
            write_csv(Path(f"{stem}-regions.csv"), regions)
        for space, image in images.items():
            with atomic_file(Path(f"{stem}-{space}.nii.gz")) as temporary:
                image.to_filename(temporary)


def _known_methods(names: Iterable[str]) -> list[str]:
    chosen, known = list(dict.fromkeys(names)), (*get_args(SaliencyMethod), PERSONAL)
    for name in chosen:
        if name not in known:
            raise UserError(f"There is no saliency method {name!r}. Use {', '.join(known)}.")
    return chosen


def _model_digest(networks: Sequence[Network], description: Description) -> str:
    """Hash the weights and description: a folder and its registered version hash alike."""
    weights = hashlib.sha256()
    for network in networks:
        for tensor in network.state_dict().values():
            weights.update(tensor.cpu().numpy().tobytes())
    return digest(weights.hexdigest(), description.model_dump(mode="json"))
