"""What every step stands on: jobs, the run folder with its receipts, and the runner."""
