"""A file for each step. The folders hold what the steps share, and the drivers that run them."""
