"""The saliency maps of single scans, for `predict`."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast, get_args

import nibabel as nib
import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor

from neurocae.cohort.tables.values import DIAGNOSES
from neurocae.config.schema import SaliencyMethod
from neurocae.explain.grad_cam import NoSpatialMapsError
from neurocae.explain.methods import Explainer, as_map, smoothed, summed
from neurocae.explain.personal import personal_map
from neurocae.explain.regions import rank_regions
from neurocae.imaging.normalised import Normalised
from neurocae.inference import files
from neurocae.inference.description import Description
from neurocae.networks.assembly import Network
from neurocae.networks.traits import reads_intensities, tells_sides_apart
from neurocae.support.errors import UserError
from neurocae.support.files import atomic_file
from neurocae.support.hashing import digest
from neurocae.support.progress import say
from neurocae.support.spreadsheets import write_csv
from neurocae.training.weights import read_tensors, write_tensors

# A class's map evens out the coarseness of its scans' maps. One scan's has to be fine by itself.
_EFFORT = 4
_PERSONAL = "personal"
# Programs find both the default map and the gradient's as *-saliency-native.nii.gz.
_FILE_NAMES = {_PERSONAL: "saliency", "gradient": "gradient-saliency"}


def save_class_means(model_folder: Path, means: Tensor) -> None:
    write_tensors(model_folder / files.CLASS_MEANS, {"means": means}, {})


class ClassMeans:
    """Read with the model, as a registered model's folder is a download that does not last."""

    def __init__(self, model_folder: Path) -> None:
        self._path = model_folder / files.CLASS_MEANS
        self._means: Tensor | None = None
        with suppress(FileNotFoundError, SafetensorError):  # Scores do without them.
            self._means = read_tensors(self._path)[0]["means"]

    def require(self) -> Tensor:
        if self._means is None:
            raise UserError(
                f"{self._path} is missing or damaged, and every method but the gradient needs it, "
                "as do unregistered scans. Copy or train the model again."
            )
        return self._means


class ScanMaps:
    def __init__(
        self,
        out: Path | str,
        methods: Iterable[str] | str,
        networks: Sequence[Network],
        class_means: ClassMeans,
        description: Description,
    ) -> None:
        """Refuses what cannot be done, before any scan is read."""
        self._out = Path(out)
        self._methods = _known([methods] if isinstance(methods, str) else methods) or [_PERSONAL]
        self._networks = networks
        self._model = _model_digest(networks, description)
        self._sides = tells_sides_apart(description.architecture, description.settings)
        self._means = class_means.require() if self._methods != ["gradient"] else None
        classes = description.classes
        by_severity = sorted(range(len(classes)), key=lambda at: DIAGNOSES.index(classes[at]))
        self._controls, self._most_ill = by_severity[0], by_severity[-1]

    def write(self, path: Path, scan: Normalised, voxels: Tensor, predicted: int) -> Path:
        """Gives what the files' paths start with."""
        # Scans in different folders often have one name, and one scan has a map from each model.
        source = digest(scan.content_hash, scan.stored_affine.tolist(), self._model)
        start = self._out / f"{path.name.split('.')[0]}-{source[:8]}"
        spacing = tuple(nib.affines.voxel_sizes(scan.affine))
        for method in self._methods:
            try:
                total = self._attribute(method, voxels, predicted, spacing)
            except NoSpatialMapsError as error:
                say(f"{path}: no {method} map. {error}")
                continue
            stem = Path(f"{start}-{_FILE_NAMES.get(method, method)}")
            values = as_map(smoothed(total, spacing))
            self._save(values, scan, stem)
            empty = "" if values.any() else " is empty: nothing in the scan raises that score"
            say(f"{path}: saliency in {stem}-*{empty}")
        return start

    def _attribute(
        self, method: str, voxels: Tensor, predicted: int, spacing: Sequence[float]
    ) -> np.ndarray:
        """The whole ensemble's values, before smoothing."""
        means = None if self._means is None else self._means.to(voxels.device)
        tissues = reads_intensities(self._networks[0].blueprint.architecture)
        if method == _PERSONAL:
            assert means is not None
            # A healthy person's map means what a patient's does, so that a small lesion shows too.
            disease = self._most_ill if predicted == self._controls else predicted
            explain = partial(
                personal_map,
                disease=disease,
                control=self._controls,
                spacing=spacing,
                reads_tissues=tissues,
            )
            each = [explain(net, voxels[0], means[self._controls]) for net in self._networks]
            return torch.cat(each).sum(dim=0).cpu().numpy()
        method = cast(SaliencyMethod, method)
        total = torch.zeros_like(voxels)
        for seed, network in enumerate(self._networks):
            member = Explainer(network, means, spacing, _EFFORT, tissues)
            total += member.attribute(method, voxels, predicted, seed=seed)
        return summed(method, total)

    def _save(self, values: np.ndarray, scan: Normalised, stem: Path) -> None:
        images = {"native": scan.to_native(values)}
        if scan.transform:
            images["mni"] = nib.Nifti1Image(values, scan.affine)
            regions = rank_regions(values, scan.affine, sides=self._sides)
            write_csv(Path(f"{stem}-regions.csv"), regions)
        for space, image in images.items():
            with atomic_file(Path(f"{stem}-{space}.nii.gz")) as temporary:
                image.to_filename(temporary)


def _known(names: Iterable[str]) -> list[str]:
    chosen, known = list(dict.fromkeys(names)), (*get_args(SaliencyMethod), _PERSONAL)
    for name in chosen:
        if name not in known:
            raise UserError(f"There is no saliency method {name!r}. Use {', '.join(known)}.")
    return chosen


def _model_digest(networks: Sequence[Network], description: Description) -> str:
    """The same for a model's folder and its registered version, and for no other model."""
    weights = hashlib.sha256()
    for network in networks:
        for tensor in network.state_dict().values():
            weights.update(tensor.cpu().numpy().tobytes())
    return digest(weights.hexdigest(), description.model_dump(mode="json"))
