"""The DVC driver: `dvc.yaml`, for a study folder and for this project's own checkout."""

from typing import Any

import yaml

from neurocae.config.listing import initial_params
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.job import FITS, STEPS
from neurocae.steps.jobs.run_folder import receipt_name

COHORT = "data/cohort.csv"

_HEADER = """\
# Written by neurocae. The plan lists each step's job keys, which cover its data, settings and code;
# so a stage watches its own list, and runs only when it has something to redo.
# The plan always runs, as DVC sees no upgrade of neurocae, no weights file and no network of yours.
# Outputs persist because a step replaces its own, and keeps the fits that are still good.
"""
_OUTPUTS = {
    "preprocess": ["preprocessed"],
    "plan": ["plan", layout.SPLITS],
    **{step: [step] for step in FITS},
    "evaluate": ["evaluation", layout.PREDICTIONS, layout.METRICS],
    "saliency": ["saliency"],
    "report": [layout.REPORT, layout.TIMINGS, "figures", "tables"],
    "register": ["models"],
}


def dvc_yaml(*, checkout: bool = False) -> str:
    """The checkout's has a stage that simulates its data, and watches the source code."""
    stages: dict[str, Any] = {}
    if checkout:
        stages["simulate"] = {
            "cmd": "neurocae simulate data",
            "deps": [f"src/neurocae/cohort/{name}.py" for name in ("phantom", "simulate")],
            "outs": ["data"],
        }
    preset, code = (" --preset demo", ["src/neurocae"]) if checkout else ("", [])
    for before, step in zip([None, *STEPS], STEPS, strict=False):
        stage: dict[str, Any] = {
            "cmd": f"neurocae {step} {COHORT} --out out{preset}",
            "deps": [f"out/{_OUTPUTS[before][0]}" if before else "data"],
        }
        if step == "preprocess":
            stage["deps"] += code
            stage["params"] = ["preprocess"]
        elif step == "plan":
            stage |= {"params": [{"params.yaml": None}], "always_changed": True}
        else:
            earlier = [] if before == "plan" else stage["deps"]
            stage["deps"] = [f"out/{layout.job_keys(step)}", *earlier]
        receipts = f"receipts/{step}" if step in FITS else receipt_name(step)
        stage["outs"] = [{f"out/{name}": {"persist": True}} for name in [*_OUTPUTS[step], receipts]]
        stages[step] = stage

    folds = {"template": "scatter", "x": "fold", "y": "auc", "title": "AUC of each model and fold"}
    content = {
        "stages": stages,
        "metrics": [f"out/{layout.SUMMARY}"],
        "plots": ["out/figures", {f"out/{layout.FOLDS}": folds}],
    }
    return _HEADER + yaml.safe_dump(content, sort_keys=False)


def checkout_params() -> str:
    """The defaults, so that commands typed in the checkout are as anywhere else."""
    note = "# The defaults. The commented-out keys are left to `--preset demo` in dvc.yaml.\n"
    return note + initial_params(commented_out=["cv.folds", "preprocess.shape", "saliency.scans"])
