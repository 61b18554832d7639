"""From a branch's name to a plan."""

from kfp.dsl import HTML, Dataset, Input, Output

from components import component


@component
def resolve(
    repository: str,
    revision: str,
    cohort: str,
    overrides: list[str],
    cache: str,
    images: str,
    skip_if_done: bool,
) -> str:
    """Pin the revision, and fingerprint data, settings and image."""
    from neurocae.drivers.cluster import preparing

    return preparing.resolve(
        repository, revision, cohort, overrides, cache, images=images, skip_if_done=skip_if_done
    )


@component
def fetch(request: str, most_shards: int, manifest: Output[Dataset]) -> list[int]:
    """Read the cohort table, and list the scans that the cache lacks."""
    from neurocae.drivers.cluster import preparing

    return preparing.fetch(request, most_shards, manifest.path)


@component
def preprocess(manifest: Input[Dataset], shard: int, done: Output[Dataset]) -> None:
    """Normalise one shard's scans into the cache."""
    from neurocae.drivers.cluster import preparing

    preparing.preprocess_shard(manifest.path, shard, done.path)


@component
def check_quality(
    manifest: Input[Dataset],
    shards: Input[list[Dataset]],
    verdicts: Output[Dataset],
    page: Output[HTML],
) -> None:
    """Write qc.csv, and the page of overlays."""
    from neurocae.drivers.cluster import preparing

    preparing.judge_scans(manifest.path, [part.path for part in shards], verdicts.path, page.path)


@component
def plan(verdicts: Input[Dataset], study: Output[Dataset]) -> list[int]:
    """Split the subjects and list the jobs."""
    from neurocae.drivers.cluster import preparing

    return preparing.make_plan(verdicts.path, study.path)
