"""Measurements on real heads, which NEUROCAE_TEST_DATA names. See docs/accuracy.md."""
