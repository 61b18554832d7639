"""Names in a model folder, beside the networks' weights."""

DESCRIPTION = "model.json"
REFERENCE = "reference.json"
OUT_OF_FOLD = "out-of-fold.csv"
HOLDOUT = "holdout.csv"
MEAN_SCAN = "mean-scan.safetensors"
CARD = "card.html"
