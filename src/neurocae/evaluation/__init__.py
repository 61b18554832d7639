"""Metrics, their intervals, and the reference models that a network has to beat."""
