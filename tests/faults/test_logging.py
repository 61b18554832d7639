"""MLflow fails between the requests of one call."""

import pytest
from mlflow.exceptions import MlflowException
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from neurocae.support.errors import ServiceError
from neurocae.tracking.runs import Run


def test_a_tag_vouches_only_for_metrics_that_were_stored(workdir, monkeypatch):
    run, log_batch = Run.create("study"), SqlAlchemyStore.log_batch

    def without_the_last(store, run_id, metrics, **others):
        if any(metric.key == "m1000" for metric in metrics):
            raise MlflowException("gone")
        log_batch(store, run_id, metrics, **others)

    monkeypatch.setattr(SqlAlchemyStore, "log_batch", without_the_last)
    with pytest.raises(ServiceError, match="gone"):
        run.log(metrics={f"m{number}": 0 for number in range(1001)}, tags={"done": "yes"})
    assert "done" not in Run.find(run.id).tags
