"""The saliency maps of single scans, for `predict`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast, get_args

import nibabel as nib
import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor

from neurocae.config.schema import SaliencyMethod
from neurocae.explain.grad_cam import NoSpatialMapsError
from neurocae.explain.methods import Explainer, as_map, smoothed, summed
from neurocae.explain.regions import rank_regions
from neurocae.imaging.normalise import Normalised
from neurocae.inference import files
from neurocae.inference.description import Description
from neurocae.networks.assembly import Network
from neurocae.networks.traits import reads_intensities, tells_sides_apart
from neurocae.support.errors import UserError
from neurocae.support.files import atomic_file
from neurocae.support.progress import say
from neurocae.support.spreadsheets import write_csv
from neurocae.training.weights import read_tensors, write_tensors

# A class's map evens out the coarseness of its scans' maps. One scan's has to be fine by itself.
_EFFORT = 4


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
                f"{self._path} is missing or damaged, and every method but the gradient needs it. "
                "Copy or train the model again, or use the gradient."
            )
        return self._means


class ScanMaps:
    def __init__(
        self,
        out: Path | str | None,
        methods: Iterable[str] | str,
        networks: Sequence[Network],
        class_means: ClassMeans,
        description: Description,
    ) -> None:
        """Refuses what cannot be done, before any scan is read."""
        names = _known([methods] if isinstance(methods, str) else methods)
        if names and not out:
            raise UserError("A saliency method needs a folder for its maps. Add --saliency DIR.")
        self._out, self._methods = Path(out or ""), names or ["gradient"]
        self._networks = networks
        self._sides = tells_sides_apart(description.architecture, description.settings)
        self._means = class_means.require() if set(names) - {"gradient"} else None

    def write(self, path: Path, scan: Normalised, voxels: Tensor, target: int) -> None:
        # With the image's hash, as scans in different folders often have one name.
        name = f"{path.name.split('.')[0]}-{scan.content_hash[:8]}"
        spacing = tuple(nib.affines.voxel_sizes(scan.affine))
        means = None if self._means is None else self._means.to(voxels.device)
        tissues = reads_intensities(self._networks[0].blueprint.architecture)
        members = [
            Explainer(network, means, spacing, _EFFORT, tissues) for network in self._networks
        ]
        for method in self._methods:
            total = torch.zeros_like(voxels)
            try:
                for seed, member in enumerate(members):
                    total += member.attribute(method, voxels, target, seed=seed)
            except NoSpatialMapsError as error:
                say(f"{path}: no {method} map. {error}")
                continue
            stem = self._out / f"{name}-{'saliency' if method == 'gradient' else method}"
            values = as_map(smoothed(summed(method, total), spacing))
            self._save(values, scan, stem)
            empty = " is empty: nothing speaks for the predicted class" * (not values.any())
            say(f"{path}: saliency in {stem}-*{empty}")

    def _save(self, values: np.ndarray, scan: Normalised, stem: Path) -> None:
        images = {"native": scan.to_native(values)}
        if scan.transform:
            images["mni"] = nib.Nifti1Image(values, scan.affine)
            regions = rank_regions(values, scan.affine, sides=self._sides)
            write_csv(Path(f"{stem}-regions.csv"), regions)
        for space, image in images.items():
            with atomic_file(Path(f"{stem}-{space}.nii.gz")) as temporary:
                image.to_filename(temporary)


def _known(names: Iterable[str]) -> list[SaliencyMethod]:
    chosen, known = list(dict.fromkeys(names)), get_args(SaliencyMethod)
    for name in chosen:
        if name not in known:
            raise UserError(f"There is no saliency method {name!r}. Use {', '.join(known)}.")
    return cast(list[SaliencyMethod], chosen)
