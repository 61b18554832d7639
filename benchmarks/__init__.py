"""Timings against the usual tools. Run each as `python -m benchmarks.NAME`."""
