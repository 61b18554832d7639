"""Who is in the study: tables, importers, tasks, splits and the simulator."""
