"""The Kubeflow pipelines, and `python -m pipelines`."""
