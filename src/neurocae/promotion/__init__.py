"""The gate's rule, as a pure function of scores."""
