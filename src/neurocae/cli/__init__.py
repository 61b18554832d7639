"""Arguments in, text out. Heavy imports are lazy, so that `--help` is quick."""
