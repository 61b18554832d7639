"""What is done with a finished model: the gate, rollback, reproducing, external validation."""
