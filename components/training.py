"""The three stages of one fold."""

from kfp.dsl import Dataset, Input, Model, Output

from components import component


@component
def pretrain(study: Input[Dataset], fold: int, gpus: int, networks: Output[Model]) -> None:
    """Train the fold's autoencoders."""
    from neurocae.steps.drivers.cluster.running import run_step

    run_step("pretrain", [study.path], networks.path, fold=fold, gpus=gpus)


@component
def finetune(
    study: Input[Dataset], fold: int, gpus: int, autoencoders: Input[Model], networks: Output[Model]
) -> None:
    """Train the fold's classifiers."""
    from neurocae.steps.drivers.cluster.running import run_step

    run_step("finetune", [study.path, autoencoders.path], networks.path, fold=fold, gpus=gpus)


@component
def transfer(
    study: Input[Dataset], fold: int, gpus: int, sources: Input[Model], networks: Output[Model]
) -> None:
    """Train the fold's classifiers that start from another task's."""
    from neurocae.steps.drivers.cluster.running import run_step

    run_step("transfer", [study.path, sources.path], networks.path, fold=fold, gpus=gpus)
