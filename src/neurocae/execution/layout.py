"""Names in the run folder that more than one step knows."""

SCAN_MANIFEST = "preprocessed/manifest.json"
QC_TABLE = "preprocessed/qc.csv"
QC_PAGE = "preprocessed/qc.html"
VOLUMES = "preprocessed/volumes.csv"
PLAN = "plan/plan.json"
SCANS = "plan/scans.json"
SETTINGS = "plan/params.yaml"
START = "plan/start"
"""A copy of what the fits need of the `start_from` model."""
START_INDEX = "start.json"
SPLITS = "splits.csv"
EXCLUDED = "plan/excluded.csv"
PREDICTIONS = "predictions.csv"
METRICS = "metrics.json"
EVALUATION = "evaluation"
SELECTION = "evaluation/selection.json"
SUMMARY = "evaluation/summary.json"
CLASSES = "evaluation/classes.csv"
FOLDS = "evaluation/folds.csv"
AUTOENCODERS = "saliency/autoencoders"
REPORT = "report.html"
TIMINGS = "timings.csv"
FILE_HASHES = "cache/file-hashes.json"

# In a fit's folder.
WEIGHTS = "weights.safetensors"
LOGITS = "logits.json"


def job_keys(step: str) -> str:
    return f"plan/keys/{step}.txt"


def model(task: str) -> str:
    return f"models/{task}"


def saliency(task: str) -> str:
    return f"saliency/{task}"
