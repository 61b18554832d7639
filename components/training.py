"""The three stages of a group of folds, which is one fold unless there are many repeats."""

from kfp.dsl import Dataset, Input, Model, Output

from components import component


@component
def pretrain(study: Input[Dataset], group: int, gpus: int, networks: Output[Model]) -> None:
    """Train the group's autoencoders."""
    from neurocae.drivers.cluster.running import run_step

    run_step("pretrain", [study.path], networks.path, group=group, gpus=gpus)


@component
def finetune(
    study: Input[Dataset],
    group: int,
    gpus: int,
    autoencoders: Input[Model],
    networks: Output[Model],
) -> None:
    """Train the group's classifiers."""
    from neurocae.drivers.cluster.running import run_step

    run_step("finetune", [study.path, autoencoders.path], networks.path, group=group, gpus=gpus)


@component
def transfer(
    study: Input[Dataset], group: int, gpus: int, sources: Input[Model], networks: Output[Model]
) -> None:
    """Train the group's classifiers that start from another task's."""
    from neurocae.drivers.cluster.running import run_step

    run_step("transfer", [study.path, sources.path], networks.path, group=group, gpus=gpus)
