"""The cohort: its table, importers, tasks, splits and simulator."""
