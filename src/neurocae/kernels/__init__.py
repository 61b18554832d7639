"""Operators for the CPU in Numba, where torch's own are slow. See docs/training-speed.md."""
