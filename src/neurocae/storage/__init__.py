"""The only code that imports dvc or boto3."""
