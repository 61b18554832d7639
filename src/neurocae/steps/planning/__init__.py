"""For `plan`: from settings and splits to jobs, and how long those will take."""
