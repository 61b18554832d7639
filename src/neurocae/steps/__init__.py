"""One file for each step. `execution/step_table.py` lists them."""
