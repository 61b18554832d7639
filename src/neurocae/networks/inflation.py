"""Loading pretrained 2D or 3D weights into a 3D encoder. 2D kernels are inflated."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from neurocae.support.errors import ServiceError, UserError, some_of

_CLASSIFIERS = ("head.", "classif.")
_COUNTER = "num_batches_tracked"


def load_encoder(encoder: nn.Module, source: Path | str) -> None:
    """Load all weights or none, from a safetensors file or a Hugging Face repository."""
    wanted = encoder.state_dict()
    given = {
        name: inflate(tensor.float(), wanted[name]) if name in wanted else tensor
        for name, tensor in _read(source).items()
        if not name.startswith(_CLASSIFIERS) and not name.endswith(_COUNTER)
    }
    given |= {name: tensor for name, tensor in wanted.items() if name.endswith(_COUNTER)}
    shared = wanted.keys() & given.keys()
    faults = {
        "Missing": wanted.keys() - shared,
        "Unknown": given.keys() - shared,
        "Of another shape": {name for name in shared if given[name].shape != wanted[name].shape},
        "Not finite": {name for name in shared if not given[name].isfinite().all()},
    }
    if found := [
        f"{fault}: {some_of(names, limit=3)}." for fault, names in faults.items() if names
    ]:
        raise UserError(
            f"{source} does not fit this network, so nothing was loaded. {' '.join(found)} "
            "Give weights of the same architecture and width, named as timm names them."
        )
    encoder.load_state_dict(given)


def inflate(given: Tensor, wanted: Tensor) -> Tensor:
    """Make a 3D kernel that treats a grey volume, constant in depth, as `given` does a slice."""
    if wanted.ndim != 5 or given.ndim < 4:
        return given
    if given.shape[1] == 3 and wanted.shape[1] == 1:
        given = given.sum(dim=1, keepdim=True)
    if given.ndim == 4:
        depth = wanted.shape[-1]
        given = (given / depth).unsqueeze(-1).expand(*given.shape, depth)
    return given


def _read(source: Path | str) -> dict[str, Tensor]:
    file = source if isinstance(source, Path) else _download(source)
    try:
        return load_file(file)
    except (SafetensorError, OSError) as error:
        raise UserError(
            f"{file} cannot be read as safetensors ({error}). Fetch it again, or convert it."
        ) from None


def _download(repository: str) -> Path:
    import huggingface_hub  # Late: only a fit that asks for ImageNet weights needs it.

    try:
        return Path(huggingface_hub.hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # Its errors have no common base, and change with its HTTP client.
        raise ServiceError(
            f"{repository} could not be fetched from the Hugging Face hub ({type(error).__name__})."
            " Download its model.safetensors elsewhere, and name that file under `weights`."
        ) from error
