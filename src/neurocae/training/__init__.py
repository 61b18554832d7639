"""The one training loop, and what it needs: data, augmentation, checkpoints, lineage."""
