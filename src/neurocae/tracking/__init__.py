"""The only code that imports mlflow: runs, the model flavour and the registry."""
