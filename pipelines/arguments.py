"""Turn command-line options into a platform and a pipeline's arguments, and validate them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neurocae.config import load_settings
from neurocae.config.loading import load
from neurocae.storage.git import refuse_git_credentials
from neurocae.storage.remote_cache import refuse_s3_credentials
from neurocae.support.errors import UserError
from pipelines.definitions import Pipeline
from pipelines.platform import Platform


def read_platform(
    file: Path | None, image: str | None, overrides: Sequence[str]
) -> tuple[Platform, list[str]]:
    """Load the platform. Also return the overrides that are study settings, not its own."""
    own = [
        text for text in overrides if text.partition("=")[0].split(".")[0] in Platform.model_fields
    ]
    others = [text for text in overrides if text not in own]
    # These two are checked in the pod, as they may need the targets of the study's params.yaml.
    load_settings(overrides=[text for text in others if not text.startswith(("targets", "tasks="))])
    return load(Platform, base={"image": image} if image else {}, file=file, overrides=own), others


def pipeline_arguments(
    pipeline: Pipeline,
    *,
    repository: str,
    revision: str,
    cohort: str,
    cache: str | None,
    model: str | None,
    overrides: list[str],
    on_cluster: bool,
) -> dict[str, Any]:
    """Validate the options, and return the pipeline's run parameters."""
    refuse_git_credentials(repository)
    refuse_s3_credentials(cache or "")
    if not on_cluster and Path(repository).exists():
        repository = str(Path(repository).resolve())
    arguments = {"repository": repository, "revision": revision, "cohort": cohort}

    if pipeline is Pipeline.PREDICT:
        if not model or overrides:
            raise UserError("predict takes --model models:/NAME@ALIAS, and no study settings.")
        return arguments | {"model": model}
    if on_cluster and not (cache or "").startswith("s3://"):
        raise UserError(f"{pipeline} needs --cache s3://BUCKET/PREFIX, for its pods to share.")
    if cache and "://" not in cache:
        cache = str(Path(cache).resolve())
    return arguments | {"cache": cache, "overrides": overrides}


def require_pinned_images(platform: Platform) -> None:
    for image in (platform.image, platform.training_image):
        if "@sha256:" not in image:
            raise UserError(
                f"A schedule needs images pinned by digest (NAME@sha256:…), and {image} is not: "
                "a tag can move between one task of a run and the next."
            )
