"""One architecture per file; `catalogue` is the table of their names."""
