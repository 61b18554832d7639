"""Processing of one scan: reading, registration, brain mask, tissues, volumes and quality.

Start at `normalise.py`. To add a quality check, see `quality.py`.
"""
