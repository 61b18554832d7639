"""For `preprocess`: where raw scans are, the cache of normalised ones, and the verdicts on them."""
