"""Names in a model folder, beside the networks' weights."""

DESCRIPTION = "model.json"
REFERENCE = "reference.json"
OUT_OF_FOLD = "out-of-fold.csv"
HOLDOUT = "holdout.csv"
CLASS_MEANS = "class-means.safetensors"
SIGNATURES = "signatures.safetensors"
CARD = "card.html"
