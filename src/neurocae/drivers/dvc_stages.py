"""The DVC driver: `dvc.yaml`, for a study folder and for this project's own checkout."""

from typing import Any

import yaml

from neurocae.config.listing import initial_params
from neurocae.execution import layout
from neurocae.execution.run_folder import manifest_name
from neurocae.execution.step_table import STEPS, Step

COHORT = "data/cohort.csv"

_HEADER = """\
# Written by neurocae. The plan lists each step's job keys, which cover its data, settings and code;
# so a stage watches its own list, and runs only when it has something to redo.
# The plan always runs, as DVC sees no upgrade of neurocae, no weights file and no network of yours.
# Outputs persist because a step replaces its own, and keeps the fits that are still good.
"""


def dvc_yaml(*, checkout: bool = False) -> str:
    """The text of `dvc.yaml`. With `checkout`, it also simulates data and watches the source."""
    stages: dict[str, Any] = {}
    if checkout:
        stages["simulate"] = {
            "cmd": "neurocae simulate data",
            "deps": [f"src/neurocae/cohort/{name}.py" for name in ("phantom", "simulate")],
            "outs": ["data"],
        }
    preset, code = (" --preset demo", ["src/neurocae"]) if checkout else ("", [])
    previous = None
    for name, step in STEPS.items():
        stage: dict[str, Any] = {"cmd": f"neurocae {name} {COHORT} --out out{preset}"}
        if previous is None:
            stage |= {"deps": ["data", *code], "params": ["preprocess"]}
        elif name == "plan":
            stage["deps"] = [f"out/{previous.outputs[0]}"]
            stage |= {"params": [{"params.yaml": None}], "always_changed": True}
        else:
            earlier = [] if previous.name == "plan" else [f"out/{previous.outputs[0]}"]
            stage["deps"] = [f"out/{layout.job_keys(name)}", *earlier]
        stage["outs"] = [{f"out/{output}": {"persist": True}} for output in dvc_outputs(step)]
        stages[name], previous = stage, step

    folds = {"template": "scatter", "x": "fold", "y": "auc", "title": "AUC of each model and fold"}
    content = {
        "stages": stages,
        "metrics": [f"out/{layout.SUMMARY}"],
        "plots": ["out/figures", {f"out/{layout.FOLDS}": folds}],
    }
    return _HEADER + yaml.safe_dump(content, sort_keys=False)


def dvc_outputs(step: Step) -> list[str]:
    """A step's outputs with its jobs' manifests, by their names in the run folder."""
    manifests = f"receipts/{step.name}" if step.per_fold else manifest_name(step.name)
    return [*step.outputs, manifests]


def checkout_params() -> str:
    """The defaults, so that commands typed in the checkout are as anywhere else."""
    note = "# The defaults. The commented-out keys are left to `--preset demo` in dvc.yaml.\n"
    return note + initial_params(commented_out=["cv.folds", "preprocess.shape", "saliency.scans"])
