"""One file per step, the job runner that they share, and the in-process driver."""
