"""The pipeline driver: what each task does in a pod of its own.

A task's output is the part of the run folder that it wrote. A later task lays its inputs over each
other in a scratch folder, and takes the scans that it needs from the remote cache.
"""

UNCHANGED = "unchanged"

MOST_LOOP_ITEMS = 32
"""The backend collects every item's artifacts into one parameter, whose size is bounded."""

S3_VARIABLES = {
    "AWS_ACCESS_KEY_ID": "NEUROCAE_S3_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY": "NEUROCAE_S3_SECRET_ACCESS_KEY",
    "AWS_ENDPOINT_URL": "NEUROCAE_S3_ENDPOINT_URL",
    "AWS_DEFAULT_REGION": "NEUROCAE_S3_REGION",
}
"""What each of boto3's variables is called in a pod. Kubeflow's launcher runs in the same
container, and would take any `AWS_*` for its own artifact store."""
