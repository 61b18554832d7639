"""Runs that register at the same moment, on a real MLflow server."""

import threading
from concurrent.futures import ThreadPoolExecutor

from mlflow import MlflowClient

from neurocae.tracking.registry import Registry
from neurocae.tracking.runs import Run


def test_each_gets_a_version_and_the_later_is_the_challenger(registered, trained, monkeypatch):
    folder, runs = trained("good").folder, [Run.create(registered.name) for _ in range(2)]
    together, first_has_chosen, second_is_done = (
        threading.Barrier(2),
        *(threading.Event() for _ in "ab"),
    )
    create, add, set_alias = (
        MlflowClient.create_registered_model,
        Registry._add_version,
        MlflowClient.set_registered_model_alias,
    )

    def create_together(*arguments, **options):
        together.wait(60)
        return create(*arguments, **options)

    def add_in_order(registry, name, folder, description, run, trial):
        assert run is runs[0] or first_has_chosen.wait(60)
        return add(registry, name, folder, description, run, trial)

    def set_late(client, name, alias, version):
        """The earlier version's request arrives last."""
        if version == "1":
            first_has_chosen.set()
            assert second_is_done.wait(60)
        set_alias(client, name, alias, version)

    def register(run):
        version = Registry().register(registered.model, folder, run)
        second_is_done.set()
        return version

    monkeypatch.setattr(MlflowClient, "create_registered_model", create_together)
    monkeypatch.setattr(Registry, "_add_version", add_in_order)
    monkeypatch.setattr(MlflowClient, "set_registered_model_alias", set_late)
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(register, runs)) == ["1", "2"]
    assert Registry().aliases(registered.model) == {"challenger": "2"}
