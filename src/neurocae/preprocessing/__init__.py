"""A cohort's scans: where they are, the cache of normalised ones, and which are usable."""
