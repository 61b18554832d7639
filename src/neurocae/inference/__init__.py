"""The model folder, and prediction from raw scans."""
