"""Metrics, confidence intervals, statistical tests and the baseline models."""
