"""What every layer needs: errors, files, hashes, progress and the machine's size."""
