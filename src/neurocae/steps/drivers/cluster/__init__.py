"""The pipeline driver: what each task does in a pod of its own.

A task's output is the part of the run folder that it wrote. A later task lays its inputs over each
other in a scratch folder, and takes the scans that it needs from the shared cache.
"""

UNCHANGED = "unchanged"
