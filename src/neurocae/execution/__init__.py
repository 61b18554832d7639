"""The table of steps, planning, job keys, the runner and the run folder."""
