"""What a study must look like in the end, whatever befell it."""

from pathlib import Path

from mlflow import MlflowClient

from neurocae.execution import layout
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.tracking.connection import tracking_uri


def client():
    return MlflowClient(tracking_uri(), tracking_uri())


def runs():
    experiment = client().get_experiment_by_name("neurocae")
    return client().search_runs([experiment.experiment_id]) if experiment else []


def statuses():
    return {run.info.status for run in runs()}


def versions():
    return client().search_model_versions()


def outcome(out=Path("out")):
    """The predictions, the files, and all that MLflow has, apart from IDs and times."""
    logged = [
        (
            run.info.run_name,
            run.info.status,
            run.data.params,
            sorted(run.data.metrics),
            [(p.step, p.value) for p in client().get_metric_history(run.info.run_id, "train_loss")],
        )
        for run in runs()
    ]
    files = (file for file in out.rglob("*") if file.is_file() and "folder-" not in file.name)
    return {
        "predictions": (out / "predictions.csv").read_text(),
        "files": sorted(file.relative_to(out).as_posix() for file in files),
        "litter": sorted(Path().rglob(".partial-*")),
        "runs": sorted(logged, key=lambda run: run[0]),
        "versions": sorted(
            (v.name, int(v.version), v.tags["neurocae.weights"]) for v in versions()
        ),
        "aliases": {
            model.name: {alias: int(version) for alias, version in model.aliases.items()}
            for model in client().search_registered_models()
        },
    }


def fits(out=Path("out")):
    """The finished fits, each with the time at which its weights were written."""
    folder = RunFolder(out)
    jobs = Study(folder).jobs if (out / layout.SCANS).exists() else []
    weights = (out / j.name / layout.WEIGHTS for j in jobs if j.is_fit and folder.finished(j))
    return {file: file.stat().st_mtime_ns for file in weights}
