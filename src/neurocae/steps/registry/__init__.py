"""What happens to a finished model: publishing, the gate's cases, rollback and reproducing."""
